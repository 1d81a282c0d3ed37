//! Works out the members of a family.
//!
//! A declaration without `each` is a family of one member and no key.

mod axis;
mod found;
mod name;

pub use axis::{Axis, Kind, Value, parse_axes};
pub use found::Compiled;

use crate::user_type;
use proc_macro2::{Group, Literal, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Error, GenericParam, Generics, Ident, Result};

/// The most members that a family may have.
const MAX_MEMBERS: usize = 4096;

pub struct Family {
    /// The generic parameters come first, in their order.
    pub keys: Vec<Key>,
    pub members: Vec<Member>,
}

pub struct Key {
    pub name: Ident,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    TypeParameter,
    ConstParameter,
    RunTime(KeyType),
}

/// The type that `select` takes a key as.
#[derive(Clone, Copy, PartialEq)]
pub enum KeyType {
    Usize,
    I64,
    Bool,
    Str,
}

/// A value for each of the family's keys.
#[derive(Clone)]
pub struct Member {
    pub values: Vec<Value>,
}

impl Family {
    /// `each` is as it is written, and `axes` have the values of all its keys.
    pub fn new(each: &[Axis], axes: Vec<Axis>, exceptions: &[Vec<Axis>], generics: &Generics) -> Result<Self> {
        let listed = Product::of(&axes)?;
        let mut order = Vec::new();
        for parameter in &generics.params {
            let (name, role) = match parameter {
                GenericParam::Type(parameter) => (&parameter.ident, Role::TypeParameter),
                GenericParam::Const(parameter) => (&parameter.ident, Role::ConstParameter),
                GenericParam::Lifetime(_) => return Err(Error::new_spanned(parameter, "a kernel takes no lifetime")),
            };
            let message =
                format!("a kernel is not generic, but a family is; list its members with `each({name} = [...])`");
            order.push((listed.position(name).ok_or_else(|| Error::new(name.span(), message))?, role));
        }
        for position in each.iter().flat_map(|axis| &axis.keys).filter_map(|key| listed.position(key)) {
            if order.iter().all(|(generic, _)| *generic != position) {
                let values = Vec::from_iter(listed.rows.iter().map(|row| &row[position]));
                order.push((position, Role::RunTime(key_type(&values))));
            }
        }

        let keys = order.iter().map(|&(position, role)| Key { name: listed.keys[position].clone(), role }).collect();
        let in_order = |row: &Vec<Value>| Member { values: order.iter().map(|(at, _)| row[*at].clone()).collect() };
        let mut family = Self { keys, members: listed.rows.iter().map(in_order).collect() };
        for member in &family.members {
            family.keys.iter().zip(&member.values).try_for_each(|(key, value)| key.check(value))?;
        }
        for exception in exceptions {
            family.remove(exception)?;
        }
        Ok(family)
    }

    fn remove(&mut self, exception: &[Axis]) -> Result<()> {
        if let Some(alone) = exception.iter().find(|axis| axis.rows.is_empty()) {
            return Err(Error::new(alone.keys[0].span(), "say which values to leave out, like `T = [f64]`"));
        }
        let removed = Product::of(exception)?;
        let position = |name: &Ident| {
            let found = self.keys.iter().position(|key| key.name == *name);
            found.ok_or_else(|| Error::new(name.span(), format!("`each` has no key `{name}`")))
        };
        let positions = removed.keys.iter().map(position).collect::<Result<Vec<_>>>()?;
        let has = |member: &Member, row: &[Value]| {
            positions.iter().zip(row).all(|(&at, value)| member.values[at].label() == value.label())
        };
        if let Some(row) = removed.rows.iter().find(|row| !self.members.iter().any(|member| has(member, row))) {
            return Err(Error::new(row[0].span, "this removes no member; write its values as `each` does"));
        }
        self.members.retain(|member| !removed.rows.iter().any(|row| has(member, row)));
        if self.members.is_empty() {
            return Err(Error::new(removed.keys[0].span(), "this leaves the family no member"));
        }
        Ok(())
    }

    /// The number of keys that are generic parameters.
    pub fn generic_count(&self) -> usize {
        self.keys.iter().filter(|key| !matches!(key.role, Role::RunTime(_))).count()
    }

    /// The keys that `select` takes, with their types.
    pub fn run_time_keys(&self) -> impl Iterator<Item = (&Ident, KeyType)> {
        self.keys.iter().filter_map(|key| match key.role {
            Role::RunTime(ty) => Some((&key.name, ty)),
            Role::TypeParameter | Role::ConstParameter => None,
        })
    }

    /// The type with the member's values in the place of the generic parameters. Errors in them point at the parameter.
    pub fn substitute(&self, member: &Member, ty: &syn::Type) -> Result<syn::Type> {
        syn::parse2(self.substitute_tokens(member, ty.to_token_stream())?)
    }

    fn substitute_tokens(&self, member: &Member, tokens: TokenStream) -> Result<TokenStream> {
        let generics = &self.keys[..self.generic_count()];
        let mut substituted = TokenStream::new();
        let tokens = Vec::from_iter(tokens);
        let is_colon = |at: Option<usize>| matches!(at.and_then(|at| tokens.get(at)), Some(TokenTree::Punct(mark)) if mark.as_char() == ':');
        for (at, token) in tokens.iter().enumerate() {
            let is_key = |key: &Key| matches!(token, TokenTree::Ident(name) if key.name == *name);
            match (token, generics.iter().position(is_key).filter(|_| !is_colon(at.checked_sub(1)))) {
                (TokenTree::Group(group), _) => {
                    let mut inner = Group::new(group.delimiter(), self.substitute_tokens(member, group.stream())?);
                    inner.set_span(group.span());
                    inner.to_tokens(&mut substituted);
                }
                (name, Some(_)) if is_colon(Some(at + 1)) => {
                    return Err(Error::new(
                        name.span(),
                        format!("name the trait here, like `<{name} as Trait>::Item`"),
                    ));
                }
                (name, Some(position)) => {
                    for mut part in member.values[position].tokens() {
                        part.set_span(part.span().located_at(name.span()));
                        part.to_tokens(&mut substituted);
                    }
                }
                (_, None) => token.to_tokens(&mut substituted),
            }
        }
        Ok(substituted)
    }
}

impl Value {
    /// As a generic argument or a pattern.
    pub fn tokens(&self) -> TokenStream {
        match &self.kind {
            Kind::Type(ty) => ty.to_token_stream(),
            Kind::Integer(number) => Literal::i128_unsuffixed(*number).into_token_stream(),
            Kind::Bool(flag) => quote!(#flag),
            Kind::Text(text) => quote!(#text),
        }
    }
}

impl Key {
    fn check(&self, value: &Value) -> Result<()> {
        let name = &self.name;
        let message = match (self.role, &value.kind) {
            // The handle would take it by value, as whatever the host has.
            (Role::TypeParameter, Kind::Type(ty)) if user_type::is_translated(ty) => {
                format!(
                    "a pointer or `c_void` cannot be a value of `{name}`; write the pointer in the parameter, like `&[{name}]`"
                )
            }
            (Role::TypeParameter, Kind::Type(_))
            | (Role::ConstParameter, Kind::Integer(_) | Kind::Bool(_))
            | (Role::RunTime(KeyType::Bool), Kind::Bool(_))
            | (Role::RunTime(KeyType::Str), Kind::Text(_)) => return Ok(()),
            (Role::RunTime(KeyType::Usize | KeyType::I64), Kind::Integer(number)) => match i64::try_from(*number) {
                Ok(_) => return Ok(()),
                Err(_) => "a key must fit in an `i64`".to_owned(),
            },
            (Role::TypeParameter, _) => format!("`{name}` is a type parameter, so this must be a type"),
            (Role::ConstParameter, _) => {
                format!("`{name}` is a const parameter, so this must be a literal integer or `bool`")
            }
            (Role::RunTime(_), Kind::Type(_)) => {
                format!("a type cannot be chosen at run time; make `{name}` a generic parameter, or write a literal")
            }
            (Role::RunTime(_), _) => format!("the values of `{name}` must all be integers, all `bool`s or all strings"),
        };
        Err(Error::new(value.span, message))
    }
}

/// The type that the first value has. The others are checked against it.
fn key_type(values: &[&Value]) -> KeyType {
    match values[0].kind {
        Kind::Bool(_) => KeyType::Bool,
        Kind::Text(_) => KeyType::Str,
        _ if values.iter().any(|value| matches!(value.kind, Kind::Integer(..0))) => KeyType::I64,
        _ => KeyType::Usize,
    }
}

/// Every combination of the rows of some axes.
struct Product {
    keys: Vec<Ident>,
    rows: Vec<Vec<Value>>,
}

impl Product {
    fn of(axes: &[Axis]) -> Result<Self> {
        let mut product = Self { keys: Vec::new(), rows: vec![Vec::new()] };
        for axis in axes {
            for key in &axis.keys {
                if product.position(key).is_some() {
                    return Err(Error::new(key.span(), format!("the key `{key}` is listed twice")));
                }
                product.keys.push(key.clone());
            }
            if product.rows.len() * axis.rows.len() > MAX_MEMBERS {
                let message = format!("a family has at most {MAX_MEMBERS} members; declare several");
                return Err(Error::new(axis.keys[0].span(), message));
            }
            let extend = |start: &Vec<Value>| Vec::from_iter(axis.rows.iter().map(|row| [&start[..], row].concat()));
            product.rows = product.rows.iter().flat_map(extend).collect();
        }
        Ok(product)
    }

    fn position(&self, name: &Ident) -> Option<usize> {
        self.keys.iter().position(|key| key == name)
    }
}
