//! Rust's spelling of C++ names and types.

use cuda_image::__private::manifest::TypeDef;
use cuda_image::{Scalar, Type};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;
use std::collections::{HashMap, HashSet};

/// The keywords of every edition. Each can be a raw identifier.
const KEYWORDS: [&str; 48] = [
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "do", "dyn", "else", "enum",
    "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let", "loop", "macro", "match", "mod", "move",
    "mut", "override", "priv", "pub", "ref", "return", "static", "struct", "trait", "true", "try", "type", "typeof",
    "unsafe", "unsized", "use", "virtual", "where", "while", "yield",
];

/// What no field or parameter can be called.
const UNUSABLE: [&str; 5] = ["self", "Self", "super", "crate", "_"];

/// The name as an identifier. Whatever cannot be in one, such as `$`, becomes `_`.
pub fn ident(name: &str) -> Ident {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    match name {
        _ if KEYWORDS.binary_search(&name).is_ok() => Ident::new_raw(name, Span::call_site()),
        _ if is_plain && !name.starts_with(|c: char| c.is_ascii_digit()) && !name.is_empty() => {
            Ident::new(name, Span::call_site())
        }
        _ => {
            let fits = |c: char| syn::parse_str::<Ident>(&format!("a{c}a")).is_ok();
            let text: String = name.chars().map(|c| if fits(c) { c } else { '_' }).collect();
            syn::parse_str(&text).unwrap_or_else(|_| Ident::new(&format!("_{text}_"), Span::call_site()))
        }
    }
}

/// Hands out the names of one list of fields or parameters. One that is taken gets a trailing `_`.
pub struct Namer<'a> {
    reserved: &'a [&'a str],
    taken: HashSet<String>,
}

impl<'a> Namer<'a> {
    pub fn new(reserved: &'a [&'a str]) -> Self {
        Self { reserved, taken: HashSet::new() }
    }

    pub fn name(&mut self, name: &str) -> Ident {
        let mut name = name.replace('$', "_");
        while UNUSABLE.contains(&&*name) || self.reserved.contains(&&*name) || !self.taken.insert(name.clone()) {
            name.push('_');
        }
        ident(&name)
    }
}

/// Spells types from within one module of a bundle.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub rt: &'a TokenStream,
    /// By C++ name.
    pub types: &'a HashMap<&'a str, &'a TypeDef>,
    /// The number of the import that replaces a generated type, by C++ name.
    pub imports: &'a HashMap<&'a str, usize>,
    /// How far below the bundle's own module it is.
    pub depth: usize,
}

impl Scope<'_> {
    /// The path to the bundle's own module, with its last `::`.
    pub fn root(self) -> TokenStream {
        let supers = (0..self.depth).map(|_| quote!(super::));
        quote!(self:: #(#supers)*)
    }

    pub fn ty(self, ty: &Type) -> TokenStream {
        let (rt, inner) = (self.rt, |inner| self.ty(inner));
        match ty {
            Type::Scalar(scalar) => self::scalar(rt, *scalar),
            Type::ConstPointer(pointee) => {
                let pointee = inner(pointee);
                quote!(#rt::ConstPtr<#pointee>)
            }
            Type::MutPointer(pointee) => {
                let pointee = inner(pointee);
                quote!(#rt::MutPtr<#pointee>)
            }
            Type::Array(element, len) => {
                let (element, len) = (inner(element), Literal::u64_unsuffixed(*len));
                quote!([#element; #len])
            }
            Type::Named { name, .. } if self.types.contains_key(name.as_str()) => {
                let (root, path) = (self.root(), self.types[name.as_str()].path.iter().map(|part| ident(part)));
                quote!(#root #(#path)::*)
            }
            Type::Void => quote!(#rt::Void),
            _ => {
                let size = Literal::u64_unsuffixed(ty.size());
                quote!(#rt::Untyped<#size>)
            }
        }
    }
}

/// Whether Rust has no such number, so that `cuda_rt` supplies it.
pub fn is_ours(scalar: Scalar) -> bool {
    scalar.name().starts_with(char::is_uppercase)
}

pub fn scalar(rt: &TokenStream, scalar: Scalar) -> TokenStream {
    let name = Ident::new(scalar.name(), Span::call_site());
    if is_ours(scalar) { quote!(#rt::#name) } else { quote!(#name) }
}

#[test]
fn any_name_becomes_an_identifier() {
    assert!(KEYWORDS.is_sorted());
    let mut namer = Namer::new(&["stream"]);
    let names = ["match", "self", "stream", "a$b", "a_b", "größe", "x²", "1", "a\"); b"];
    let idents = names.map(|name| namer.name(name).to_string());
    assert_eq!(idents, ["r#match", "self_", "stream_", "a_b", "a_b_", "größe", "x_", "_1_", "a____b"]);
}
