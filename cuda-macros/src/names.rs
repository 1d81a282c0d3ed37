//! Turns C++ names into Rust identifiers.
//!
//! A name may be a Rust keyword, or hold a character that Rust does not allow.

use cuda_image::__private::content_id;
use cuda_image::__private::manifest::Field;
use cuda_image::Scalar;
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use std::collections::HashSet;

/// The keywords of every edition. Each can be a raw identifier. They are sorted, for a binary search.
const KEYWORDS: [&str; 48] = [
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "do", "dyn", "else", "enum",
    "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let", "loop", "macro", "match", "mod", "move",
    "mut", "override", "priv", "pub", "ref", "return", "static", "struct", "trait", "true", "try", "type", "typeof",
    "unsafe", "unsized", "use", "virtual", "where", "while", "yield",
];

/// What no field or parameter can be called.
const UNUSABLE: [&str; 5] = ["self", "Self", "super", "crate", "_"];

/// In bytes.
const LONGEST_NAME: usize = 100;
/// In characters.
const KEPT_OF_LONG_NAME: usize = 40;

/// A variable of generated code, which no name of the user's can reach or hide.
pub fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The name as an identifier. Whatever cannot be in one, such as `$`, becomes `_`.
pub fn ident(name: &str) -> Ident {
    if KEYWORDS.binary_search(&name).is_ok() {
        return Ident::new_raw(name, Span::call_site());
    }
    // Nearly every name is plain ASCII, and so is spared the parser, which is slow.
    if is_ascii_identifier(name) {
        return Ident::new(name, Span::call_site());
    }

    let mut text = String::new();
    for character in name.chars() {
        text.push(if can_continue_identifier(character) { character } else { '_' });
    }
    // The text may still be empty, or start with a digit.
    syn::parse_str(&text).unwrap_or_else(|_| Ident::new(&format!("_{text}_"), Span::call_site()))
}

/// Whether an item with this name is defined under a shorter one.
pub fn is_long(name: &str) -> bool {
    name.len() > LONGEST_NAME
}

/// The identifier that an item or a module is defined under. That of a long name is its start and a hash of it all.
///
/// rustdoc makes a file of each name, so it needs short ones. Crates depend on them, so the rule may never change.
pub fn item_ident(name: &str) -> Ident {
    if !is_long(name) {
        return ident(name);
    }
    let start: String = name.chars().take(KEPT_OF_LONG_NAME).collect();
    ident(&format!("{}_{:08x}", start.trim_end_matches('_'), content_id(name.as_bytes()) as u32))
}

/// The item that keeps a long name usable, if `name` is one.
pub fn keep_long_name(name: &str) -> TokenStream {
    if !is_long(name) {
        return TokenStream::new();
    }
    let (short, long) = (item_ident(name), ident(name));
    quote!(#[doc(hidden)] #[allow(unused_imports)] pub use self::#short as #long;)
}

fn is_ascii_identifier(name: &str) -> bool {
    let Some(first) = name.as_bytes().first() else { return false };
    !first.is_ascii_digit() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn can_continue_identifier(character: char) -> bool {
    syn::parse_str::<Ident>(&format!("a{character}a")).is_ok()
}

/// The last segment of an item's path, which is its own name.
pub fn item_name(path: &[String]) -> &str {
    path.last().map_or("", String::as_str)
}

/// The other segments of an item's path, which are the modules around it.
pub fn parent_modules(path: &[String]) -> &[String] {
    match path {
        [modules @ .., _name] => modules,
        [] => &[],
    }
}

/// Hands out the names of one list of fields or parameters.
///
/// A name that is taken gets a trailing `_`, so the result depends on the order of the calls.
pub struct Namer<'a> {
    reserved: &'a [&'a str],
    taken: HashSet<String>,
}

impl<'a> Namer<'a> {
    pub fn new(reserved: &'a [&'a str]) -> Self {
        Self { reserved, taken: HashSet::new() }
    }

    pub fn name(&mut self, cpp_name: &str) -> Ident {
        let mut name = cpp_name.replace('$', "_");
        while !self.try_take(&name) {
            name.push('_');
        }
        ident(&name)
    }

    pub fn name_fields(&mut self, fields: &[Field]) -> Vec<Ident> {
        fields.iter().map(|field| self.name(&field.name)).collect()
    }

    /// Takes `name` if it is free, and says whether it was.
    fn try_take(&mut self, name: &str) -> bool {
        if UNUSABLE.contains(&name) || self.reserved.contains(&name) {
            return false;
        }
        self.taken.insert(name.to_owned())
    }
}

/// The Rust name of each field of a struct.
pub fn field_names(fields: &[Field]) -> Vec<Ident> {
    Namer::new(&[]).name_fields(fields)
}

/// Whether this is one of the floats that Rust lacks, so that `cuda_rt` supplies its type.
pub fn is_small_float(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::F16 | Scalar::Bf16 | Scalar::F8E4M3 | Scalar::F8E5M2)
}

/// The name of a scalar's Rust type.
pub fn scalar(runtime: &TokenStream, scalar: Scalar) -> TokenStream {
    let name = Ident::new(scalar.name(), Span::call_site());
    if is_small_float(scalar) { quote!(#runtime::#name) } else { quote!(#name) }
}

/// Like [`scalar`], by a path that no name of the user's can hide.
pub fn full_scalar(runtime: &TokenStream, ty: Scalar) -> TokenStream {
    let name = scalar(runtime, ty);
    if is_small_float(ty) { name } else { quote!(::core::primitive::#name) }
}

#[test]
fn any_name_becomes_an_identifier() {
    assert!(KEYWORDS.is_sorted());
    let mut namer = Namer::new(&["stream"]);
    let names = ["match", "self", "stream", "a$b", "a_b", "größe", "x²", "1", "a\"); b"];
    let idents = names.map(|name| namer.name(name).to_string());
    assert_eq!(idents, ["r#match", "self_", "stream_", "a_b", "a_b_", "größe", "x_", "_1_", "a____b"]);
}

#[test]
fn the_short_form_of_a_long_name_never_changes() {
    let long = format!("{}Params", "Wrapper_".repeat(13));
    assert_eq!(item_ident(&long), "Wrapper_Wrapper_Wrapper_Wrapper_Wrapper_f73b91bb");
    assert_eq!(item_ident(&long[..100]), long[..100]);
}
