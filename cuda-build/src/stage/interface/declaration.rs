//! Parses one C declaration, such as a parameter, a field or a typedef.

use super::tokens::{PREFIX, bracketed, integer};
use crate::syntax::c::is_word;
use cuda_image::__private::{demangle, parse_type};
use cuda_image::{MAX_TYPE_DEPTH, Scalar, Type};
use std::collections::HashMap;

/// The words that do not change a layout.
const IGNORED: &[&str] = &[
    "typedef",
    "static",
    "extern",
    "volatile",
    "register",
    "__restrict__",
    "__restrict",
    "__device__",
    "__constant__",
    "__managed__",
    "__var_used__",
    "__grid_constant__",
    "__extension__",
];

#[derive(Clone)]
pub struct Declaration {
    /// As the front end writes it, with [escapes](super::escapes). Empty if there is none.
    pub name: String,
    /// A struct, union or enum is a [`Type::Named`] of size 0, whose name is its tag: the mangled name that tells it
    /// from every other type, even one that prints alike.
    pub ty: Type,
    pub constant: bool,
}

/// What is needed to read types.
pub struct Scope {
    pub typedefs: HashMap<String, Declaration>,
    /// Whether `long` has 32 bits, as with MSVC.
    pub short_long: bool,
}

/// The part of a declaration before its declarator, such as `const unsigned int`.
struct Specifiers<'t, 'a> {
    ty: Type,
    constant: bool,
    /// The tokens that follow.
    declarator: &'t [&'a str],
}

/// What a declarator puts around the type of the specifiers.
enum Layer {
    Pointer { constant: bool },
    Array(u64),
    Function,
}

fn depth(ty: &Type) -> usize {
    match ty {
        Type::ConstPointer(inner) | Type::MutPointer(inner) | Type::Array(inner, _) => 1 + depth(inner),
        _ => 0,
    }
}

/// Skips attributes and the words that do not change a layout, and notes `const`.
fn skip_qualifiers<'t, 'a>(mut tokens: &'t [&'a str], constant: &mut bool) -> Option<&'t [&'a str]> {
    loop {
        tokens = match tokens {
            ["__attribute__" | "__declspec" | "__align__", rest @ ..] => bracketed(rest)?.after,
            ["const", rest @ ..] => {
                *constant = true;
                rest
            }
            [word, rest @ ..] if IGNORED.contains(word) => rest,
            _ => return Some(tokens),
        };
    }
}

/// The type with this tag. NVIDIA's small floats are structs to C++, and numbers to us.
fn tagged(tag: &str) -> Type {
    match tag {
        "__half" | "__nv_bfloat16" | "__nv_fp8_e4m3" | "__nv_fp8_e5m2" => parse_type(tag),
        _ => Type::named(tag, 0, 1),
    }
}

impl Scope {
    /// The declaration, or `None` if any of it is not understood.
    pub fn parse(&self, tokens: &[&str]) -> Option<Declaration> {
        let Specifiers { mut ty, mut constant, declarator } = self.specifiers(tokens)?;
        let mut layers = Vec::new();
        let depth_left = MAX_TYPE_DEPTH.checked_sub(depth(&ty))?;
        let name = read_declarator(declarator, &mut layers, depth_left)?;
        if depth(&ty) + layers.len() > MAX_TYPE_DEPTH {
            return None;
        }
        for layer in layers {
            match layer {
                Layer::Pointer { constant: is_const_pointer } => {
                    ty = ty.pointer(constant);
                    constant = is_const_pointer;
                }
                Layer::Array(len) => ty = Type::Array(Box::new(ty), len),
                Layer::Function => {
                    ty = Type::Void;
                    constant = true;
                }
            }
        }
        Some(Declaration { name: name.to_owned(), ty, constant })
    }

    fn specifiers<'t, 'a>(&self, tokens: &'t [&'a str]) -> Option<Specifiers<'t, 'a>> {
        let mut constant = false;
        let (ty, rest) = match skip_qualifiers(tokens, &mut constant)? {
            ["struct" | "union" | "enum", tag, rest @ ..] if is_word(tag) => (tagged(tag), rest),
            ["__nv_bool" | "bool" | "_Bool", rest @ ..] => (Type::Scalar(Scalar::Bool), rest),
            [name, rest @ ..] if self.typedefs.contains_key(*name) => {
                constant |= self.typedefs[*name].constant;
                (self.typedefs[*name].ty.clone(), rest)
            }
            ["wchar_t", rest @ ..] => (Type::Scalar(if self.short_long { Scalar::U16 } else { Scalar::I32 }), rest),
            [name @ ("void" | "float" | "double" | "char16_t" | "char32_t" | "char8_t"), rest @ ..] => {
                (parse_type(name), rest)
            }
            tokens => {
                let len = tokens.iter().take_while(|word| is_integer_keyword(word)).count();
                let (words, rest) = tokens.split_at(len);
                if words.is_empty() || rest.first() == Some(&"double") {
                    return None;
                }
                (self.integer_type(words), rest)
            }
        };
        let declarator = skip_qualifiers(rest, &mut constant)?;
        Some(Specifiers { ty, constant, declarator })
    }

    /// The type that keywords such as `unsigned long long` stand for.
    fn integer_type(&self, words: &[&str]) -> Type {
        let longs = words.iter().filter(|word| **word == "long").count();
        let base = if words.contains(&"char") {
            "char"
        } else if words.contains(&"short") {
            "short"
        } else if longs == 0 || (longs == 1 && self.short_long) {
            "int"
        } else {
            "long"
        };
        let sign = if words.contains(&"unsigned") { "unsigned " } else { "" };
        parse_type(&format!("{sign}{base}"))
    }

    pub fn add_typedef(&mut self, mut typedef: Declaration) {
        let is_ours = typedef.name.contains(PREFIX);
        let name = if is_ours { String::new() } else { demangle(&typedef.name).name };
        typedef.ty = match (name.trim_start_matches("std::"), &typedef.ty) {
            ("size_t" | "uintptr_t", Type::Scalar(Scalar::U64)) => Type::Scalar(Scalar::Usize),
            ("ptrdiff_t" | "ssize_t" | "intptr_t", Type::Scalar(Scalar::I64)) => Type::Scalar(Scalar::Isize),
            _ if may_be_respelled(&name) => typedef.ty.fixed_width(),
            _ => typedef.ty,
        };
        self.typedefs.insert(typedef.name.clone(), typedef);
    }
}

fn is_integer_keyword(word: &str) -> bool {
    matches!(word, "signed" | "unsigned" | "char" | "short" | "int" | "long")
}

/// Whether this template instance could have been spelled with `size_t` as well as with `uint64_t`. The compiler keeps
/// whichever it met first, which must not show in the API.
pub fn may_be_respelled(name: &str) -> bool {
    name.split_once('<').is_some_and(|(_, arguments)| arguments.contains("long"))
}

/// Appends the layers around the base type, innermost first, and returns the name.
fn read_declarator<'a>(mut tokens: &[&'a str], layers: &mut Vec<Layer>, depth_left: usize) -> Option<&'a str> {
    while let ["*", rest @ ..] = tokens {
        let mut constant = false;
        tokens = skip_qualifiers(rest, &mut constant)?;
        layers.push(Layer::Pointer { constant });
    }

    let mut name = "";
    let mut nested = None;
    match tokens {
        ["__val_param", "(", wrapped, ")", rest @ ..] => {
            name = wrapped;
            tokens = rest;
        }
        ["(", "*", ..] => {
            let group = bracketed(tokens)?;
            nested = Some(group.inside);
            tokens = group.after;
        }
        [word, rest @ ..] if is_word(word) && *word != "__attribute__" => {
            name = word;
            tokens = rest;
        }
        _ => {}
    }

    let first_suffix = layers.len();
    while let [open @ ("[" | "("), ..] = tokens {
        let suffix = bracketed(tokens)?;
        tokens = suffix.after;
        if *open == "(" {
            layers.push(Layer::Function);
        } else {
            let len = integer(suffix.inside)?.try_into().ok()?;
            layers.push(Layer::Array(len));
        }
    }
    layers[first_suffix..].reverse();

    if !skip_qualifiers(tokens, &mut false)?.is_empty() {
        return None;
    }
    match nested {
        Some(nested) => read_declarator(nested, layers, depth_left.checked_sub(1)?),
        None => Some(name),
    }
}
