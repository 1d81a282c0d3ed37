//! Reads the lists in `each(...)` and `except(...)`.

use proc_macro2::Span;
use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Ident, Lit, LitStr, Result, Token, bracketed, parenthesized, token};

/// One key or several, with the values that they have together.
#[derive(Clone)]
pub struct Axis {
    pub keys: Vec<Ident>,
    /// Each has a value for every key. There is none if the key stands alone, and takes its values from the compiled code.
    pub rows: Vec<Vec<Value>>,
}

#[derive(Clone)]
pub struct Value {
    pub kind: Kind,
    /// How it is written in a name, if the user has said so with `as`.
    pub spelling: Option<String>,
    pub span: Span,
}

#[derive(Clone)]
pub enum Kind {
    Type(Box<syn::Type>),
    Integer(i128),
    Bool(bool),
    Text(String),
}

impl Value {
    /// As Rust writes it. Two values are the same if this is.
    pub fn label(&self) -> String {
        match &self.kind {
            Kind::Type(ty) => ty.to_token_stream().to_string().replace(' ', ""),
            Kind::Integer(number) => number.to_string(),
            Kind::Bool(flag) => flag.to_string(),
            Kind::Text(text) => format!("{text:?}"),
        }
    }
}

/// The axes between the parentheses that `input` starts with.
pub fn parse_axes(input: ParseStream<'_>) -> Result<Vec<Axis>> {
    let axes: Vec<Axis> = in_parentheses(input)?;
    if axes.is_empty() {
        return Err(input.error("expected a key and its values, like `T = [f32, f64]`"));
    }
    Ok(axes)
}

fn in_parentheses<T: Parse>(input: ParseStream<'_>) -> Result<Vec<T>> {
    let inside;
    parenthesized!(inside in input);
    Ok(Punctuated::<T, Token![,]>::parse_terminated(&inside)?.into_iter().collect())
}

impl Parse for Axis {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let is_tuple = input.peek(token::Paren);
        let keys: Vec<Ident> = if is_tuple { in_parentheses(input)? } else { vec![input.parse()?] };
        if !is_tuple && (input.is_empty() || input.peek(Token![,])) {
            return Ok(Self { keys, rows: Vec::new() });
        }
        input.parse::<Token![=]>()?;
        let list;
        let brackets = bracketed!(list in input);
        let mut rows = Vec::new();
        while !list.is_empty() {
            let span = list.span();
            let row: Vec<Value> = if is_tuple { in_parentheses(&list)? } else { vec![list.parse()?] };
            if row.len() != keys.len() {
                return Err(Error::new(span, format!("expected {} values, one for each key", keys.len())));
            }
            let labels = |row: &[Value]| Vec::from_iter(row.iter().map(Value::label));
            if rows.iter().any(|earlier: &Vec<Value>| labels(earlier) == labels(&row)) {
                return Err(Error::new(span, "this is listed twice; remove one"));
            }
            rows.push(row);
            if !list.is_empty() {
                list.parse::<Token![,]>()?;
            }
        }
        if rows.is_empty() || keys.is_empty() {
            return Err(Error::new(brackets.span.span(), "the list is empty; give it at least one value"));
        }
        Ok(Self { keys, rows })
    }
}

impl Parse for Value {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let span = input.span();
        let kind = if input.peek(Lit) {
            match input.parse()? {
                Lit::Int(number) => Kind::Integer(number.base10_parse()?),
                Lit::Bool(flag) => Kind::Bool(flag.value),
                Lit::Str(text) => Kind::Text(text.value()),
                other => return Err(Error::new(other.span(), "a key is a type, an integer, a `bool` or a string")),
            }
        } else {
            Kind::Type(Box::new(input.parse()?))
        };
        let has_spelling = input.parse::<Option<Token![as]>>()?.is_some();
        let spelling = if has_spelling { Some(input.parse::<LitStr>()?.value()) } else { None };
        Ok(Self { kind, spelling, span })
    }
}
