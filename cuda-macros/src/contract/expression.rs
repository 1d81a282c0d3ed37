//! Turns an expression of a contract into checked arithmetic on `i128`.

use crate::family::{Family, KeyType};
use crate::names::local;
use crate::parameter::Parameter;
use crate::user_type;
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, ExprBinary, ExprCall, ExprMethodCall, Ident, Lit, Result, UnOp};

const GRAMMAR: &str = "a contract is made of parameters, fields, constants, `len()`, `aligned(x, 16)`, `size_of::<T>()`, `+ - * / %`, `min`, \
                       `max`, `div_ceil`, comparisons and logic";

/// An expression, ready to be evaluated and reported.
pub struct Checked {
    /// It has the type `Option<bool>` or `Option<i128>`.
    pub code: TokenStream,
    pub text: String,
    /// A slice with the name and the value of all that it reads.
    pub readings: TokenStream,
    /// The statements that come first, and find the addresses that it reads.
    pub addresses: TokenStream,
}

/// What the names in an expression stand for.
pub struct Names<'a> {
    pub runtime: &'a TokenStream,
    pub parameters: &'a [Parameter<'a>],
    pub family: &'a Family,
}

/// A part of an expression. Its code may use `?`.
struct Term {
    code: TokenStream,
    text: String,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    /// An `i128`.
    Number,
    Condition,
    /// Something that is read, whose type only rustc knows.
    Operand,
}

struct Translator<'a> {
    names: &'a Names<'a>,
    /// The operands so far, each once.
    operands: Vec<Term>,
    addresses: TokenStream,
}

impl Names<'_> {
    pub fn condition(&self, expression: &Expr) -> Result<Checked> {
        self.translate(|translator| translator.condition(expression))
    }

    pub fn number(&self, expression: &Expr) -> Result<Checked> {
        self.translate(|translator| translator.number(expression))
    }

    fn translate(&self, whole: impl FnOnce(&mut Translator<'_>) -> Result<Term>) -> Result<Checked> {
        let mut translator = Translator { names: self, operands: Vec::new(), addresses: TokenStream::new() };
        let Term { code, text, .. } = whole(&mut translator)?;
        let readings = translator.operands.iter().map(|Term { code, text, .. }| quote!((#text, &{ #code })));
        Ok(Checked {
            code: quote!((|| ::core::option::Option::Some(#code))()),
            text,
            readings: quote!(&[#(#readings),*]),
            addresses: translator.addresses,
        })
    }

    fn parameter(&self, name: &Ident) -> Option<&Parameter<'_>> {
        self.parameters.iter().find(|parameter| parameter.name == name)
    }
}

impl Translator<'_> {
    fn condition(&mut self, expression: &Expr) -> Result<Term> {
        let Term { code, text, kind } = self.term(expression)?;
        let code = match kind {
            Kind::Condition => code,
            Kind::Operand => quote!(::core::convert::identity::<::core::primitive::bool>(#code)),
            Kind::Number => return Err(Error::new_spanned(expression, "this is a number; compare it with another")),
        };
        Ok(Term { code, text, kind: Kind::Condition })
    }

    fn number(&mut self, expression: &Expr) -> Result<Term> {
        let runtime = self.names.runtime;
        let Term { code, text, kind } = self.term(expression)?;
        let code = match kind {
            Kind::Number => code,
            Kind::Operand | Kind::Condition => quote!(#runtime::__private::Operand::value(#code)?),
        };
        Ok(Term { code, text, kind: Kind::Number })
    }

    fn term(&mut self, expression: &Expr) -> Result<Term> {
        let unknown = || Error::new_spanned(expression, GRAMMAR);
        match expression {
            Expr::Group(group) => self.term(&group.expr),
            Expr::Paren(inner) => self.term(&inner.expr).map(|term| Term { text: format!("({})", term.text), ..term }),
            Expr::Lit(literal) => match &literal.lit {
                Lit::Int(number) => {
                    let value = Literal::i128_suffixed(number.base10_parse()?);
                    Ok(Term { code: quote!((#value)), text: number.to_string(), kind: Kind::Number })
                }
                Lit::Bool(flag) => {
                    Ok(Term { code: quote!(#flag), text: flag.value.to_string(), kind: Kind::Condition })
                }
                _ => Err(unknown()),
            },
            Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)) => {
                let Term { code, text, kind } = self.condition(&unary.expr)?;
                Ok(Term { code: quote!((!#code)), text: format!("!{text}"), kind })
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
                let Term { code, text, kind } = self.number(&unary.expr)?;
                Ok(Term { code: quote!(#code.checked_neg()?), text: format!("-{text}"), kind })
            }
            Expr::Binary(binary) => self.binary(binary),
            Expr::MethodCall(call) => self.method(call),
            Expr::Call(call) => {
                let Expr::Path(function) = &*call.func else { return Err(unknown()) };
                if function.path.is_ident("aligned") {
                    return self.aligned(call);
                }
                let last = function.path.segments.last().filter(|last| last.ident == "size_of" && call.args.is_empty());
                let last = last.ok_or_else(unknown)?;
                Ok(self.operand(quote!(::core::mem::#last()), plain_text(expression)))
            }
            Expr::Cast(_) => Err(Error::new_spanned(expression, "a contract computes in `i128`; remove the cast")),
            _ => self.place(expression),
        }
    }

    fn binary(&mut self, ExprBinary { left, op, right, .. }: &ExprBinary) -> Result<Term> {
        let is_logic = matches!(op, BinOp::And(_) | BinOp::Or(_));
        let side = if is_logic { Self::condition } else { Self::number };
        let Term { code: left, text: left_text, .. } = side(self, left)?;
        let Term { code: right, text: right_text, .. } = side(self, right)?;
        let text = format!("{left_text} {} {right_text}", op.to_token_stream());
        let method = match op {
            BinOp::Add(_) => quote!(checked_add),
            BinOp::Sub(_) => quote!(checked_sub),
            BinOp::Mul(_) => quote!(checked_mul),
            BinOp::Div(_) => quote!(checked_div),
            BinOp::Rem(_) => quote!(checked_rem),
            BinOp::And(_)
            | BinOp::Or(_)
            | BinOp::Eq(_)
            | BinOp::Ne(_)
            | BinOp::Lt(_)
            | BinOp::Le(_)
            | BinOp::Gt(_)
            | BinOp::Ge(_) => {
                return Ok(Term { code: quote!(((#left) #op (#right))), text, kind: Kind::Condition });
            }
            _ => return Err(Error::new_spanned(op, GRAMMAR)),
        };
        Ok(Term { code: quote!(#left.#method(#right)?), text, kind: Kind::Number })
    }

    fn method(&mut self, call: &ExprMethodCall) -> Result<Term> {
        let runtime = self.names.runtime;
        let method = &call.method;
        let function = match (method.to_string().as_str(), call.args.len()) {
            ("len", 0) => return self.len(&call.receiver),
            ("min" | "max", 1) => quote!((|one, other| ::core::option::Option::Some(::core::cmp::#method(one, other)))),
            ("div_ceil", 1) => quote!(#runtime::__private::div_ceil),
            _ => return Err(Error::new(method.span(), GRAMMAR)),
        };
        let Term { code: receiver, text: receiver_text, kind } = self.number(&call.receiver)?;
        let Term { code: argument, text: argument_text, .. } = self.number(&call.args[0])?;
        let text = format!("{receiver_text}.{method}({argument_text})");
        Ok(Term { code: quote!(#function(#receiver, #argument)?), text, kind })
    }

    /// The parameter that the expression names, if that takes a buffer.
    fn buffer(&self, expression: &Expr) -> Option<Ident> {
        let parameter = self.names.parameter(lone_name(expression)?)?;
        user_type::as_pointer(user_type::ungrouped(parameter.ty)).map(|_| parameter.name.clone())
    }

    fn aligned(&mut self, call: &ExprCall) -> Result<Term> {
        let runtime = self.names.runtime;
        let [buffer, bytes] = Vec::from_iter(&call.args)[..] else {
            return Err(Error::new_spanned(
                call,
                "`aligned` takes a buffer and a number of bytes, like `aligned(x, 16)`",
            ));
        };
        let Some(name) = self.buffer(buffer) else {
            return Err(Error::new_spanned(buffer, "only a parameter that takes a buffer can be `aligned`"));
        };
        let (text, stream) = (name.unraw().to_string(), local("stream"));
        let address = local(&format!("address_of_{text}"));
        self.addresses.extend(quote!(let #address = #runtime::__private::address(&mut #name, #stream, #text)?;));
        self.operand(quote!(#address), text);
        let Term { code: bytes, text: bytes_text, .. } = self.number(bytes)?;
        let code = quote!(#runtime::__private::is_aligned(#address, #bytes)?);
        Ok(Term { code, text: format!("aligned({name}, {bytes_text})"), kind: Kind::Condition })
    }

    fn len(&mut self, receiver: &Expr) -> Result<Term> {
        let runtime = self.names.runtime;
        let Some(name) = self.buffer(receiver) else {
            return Err(Error::new_spanned(receiver, "only a parameter that takes a buffer has a `len()`"));
        };
        Ok(self.operand(quote!(#runtime::BufferArg::__len(&#name)), format!("{name}.len()")))
    }

    /// A parameter, a key or a constant, or a field or an element of one.
    fn place(&mut self, expression: &Expr) -> Result<Term> {
        let root = root_of(expression)?;
        let text = plain_text(expression);
        let name = lone_name(root);
        let parameter = name.and_then(|name| self.names.parameter(name));
        let key = self.names.family.run_time_keys().enumerate().find(|(_, (key, _))| Some(*key) == name);
        let refuse = |message: &str| Err(Error::new_spanned(expression, message));
        let code = match (parameter, key) {
            (Some(_), Some(_)) => return refuse("this names both a parameter and a key; rename one"),
            (Some(parameter), None) if user_type::as_pointer(user_type::ungrouped(parameter.ty)).is_some() => {
                return refuse("a contract cannot read a buffer, but only its `len()`");
            }
            (Some(_), None) => expression.to_token_stream(),
            (None, Some(_)) if lone_name(expression).is_none() => return refuse("a key has no fields"),
            (None, Some((_, (_, KeyType::Str)))) => {
                return refuse("a contract computes with integers, and this key is a string");
            }
            (None, Some((position, (_, KeyType::Bool)))) => quote!((self.handle.key(#position) != 0)),
            (None, Some((position, _))) => quote!(self.handle.key(#position)),
            // The block refuses whatever could change between two calls.
            (None, None) => quote_spanned!(expression.span()=> (const { #expression })),
        };
        Ok(self.operand(code, text))
    }

    fn operand(&mut self, code: TokenStream, text: String) -> Term {
        if self.operands.iter().all(|known| known.text != text) {
            self.operands.push(Term { code: code.clone(), text: text.clone(), kind: Kind::Operand });
        }
        Term { code, text, kind: Kind::Operand }
    }
}

/// The path that an expression like `params.shape[0]` starts with.
fn root_of(expression: &Expr) -> Result<&Expr> {
    match expression {
        Expr::Path(_) => Ok(expression),
        Expr::Group(group) => root_of(&group.expr),
        Expr::Field(field) => root_of(&field.base),
        Expr::Index(element) if matches!(*element.index, Expr::Lit(_)) => root_of(&element.expr),
        _ => Err(Error::new_spanned(expression, GRAMMAR)),
    }
}

fn lone_name(expression: &Expr) -> Option<&Ident> {
    match expression {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        Expr::Group(group) => lone_name(&group.expr),
        _ => None,
    }
}

/// Without the spaces that are printed between tokens.
fn plain_text(expression: &Expr) -> String {
    let spaced = expression.to_token_stream().to_string();
    Vec::from_iter(spaced.split(" as ").map(|part| part.replace(' ', ""))).join(" as ")
}
