//! C++ types as the demangler prints them.
//!
//! [`parse_type`] takes text such as `float const*` and gives a [`Type`]. [`split_outside_brackets`] takes a list of
//! types, or a qualified name, and gives its parts.

use super::{Scalar, Type};
use crate::MAX_TYPE_DEPTH;

/// Splits at each `separator` that is outside all brackets, and trims the parts.
pub fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let mut parts = Vec::new();
    let mut depth = 0;
    let mut part_start = 0;
    for (index, character) in text.char_indices() {
        match character {
            '<' | '(' | '[' | '{' => depth += 1,
            '>' | ')' | ']' | '}' => depth -= 1,
            _ => {
                let within_last_separator = index < part_start;
                if depth == 0 && !within_last_separator && text[index..].starts_with(separator) {
                    parts.push(text[part_start..index].trim());
                    part_start = index + separator.len();
                }
            }
        }
    }
    parts.push(text[part_start..].trim());
    parts
}

/// A type as the demangler prints it, such as `float const*` or `int (*) [64]`.
///
/// `long` is 64 bits wide. Any other name becomes a [`Type::Named`] of size 0, since a symbol has no layouts.
pub fn parse_type(text: &str) -> Type {
    parse_within(text, MAX_TYPE_DEPTH).ty
}

/// A type and its own `const`, which matters only once a pointer points to it.
struct QualifiedType {
    ty: Type,
    is_const: bool,
}

impl QualifiedType {
    fn unqualified(ty: Type) -> Self {
        Self { ty, is_const: false }
    }

    fn into_pointer(self) -> Self {
        Self::unqualified(self.ty.pointer(self.is_const))
    }
}

/// Parses from the right, where the outermost part of a type is written. What nests too deeply becomes `void`.
fn parse_within(text: &str, depth_left: usize) -> QualifiedType {
    let text = text.trim();
    let Some(depth_left) = depth_left.checked_sub(1) else {
        return QualifiedType::unqualified(Type::Void);
    };
    if let Some(rest) = text.strip_suffix(" const") {
        let ty = parse_within(rest, depth_left).ty;
        return QualifiedType { ty, is_const: true };
    }
    if let Some(rest) = text.strip_suffix(" volatile").or(text.strip_suffix(" restrict")) {
        return parse_within(rest, depth_left);
    }
    if let Some(pointee) = text.strip_suffix(['*', '&']) {
        return parse_within(pointee, depth_left).into_pointer();
    }
    if split_last_length(text).is_some() {
        return parse_array(text, depth_left);
    }
    QualifiedType::unqualified(parse_leaf(text))
}

/// Parses an array such as `int [2][3]`, or a pointer to one such as `int (*) [2][3]`.
fn parse_array(text: &str, depth_left: usize) -> QualifiedType {
    let mut element = text;
    let mut lengths_innermost_first = Vec::new();
    while let Some((rest, length)) = split_last_length(element) {
        match length.parse() {
            Ok(length) if lengths_innermost_first.len() < depth_left => lengths_innermost_first.push(length),
            _ => return QualifiedType::unqualified(Type::Void),
        }
        element = rest.trim_end();
    }

    let before_pointer = element.strip_suffix("(*)").or(element.strip_suffix("(&)"));
    let element = before_pointer.unwrap_or(element);
    let mut array = parse_within(element, depth_left - lengths_innermost_first.len());
    for length in lengths_innermost_first {
        array.ty = Type::Array(Box::new(array.ty), length);
    }
    if before_pointer.is_some() { array.into_pointer() } else { array }
}

/// Splits `int [2][3]` into `int [2]` and `3`.
fn split_last_length(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix(']')?.rsplit_once('[')
}

/// A type that is neither a pointer nor an array.
fn parse_leaf(name: &str) -> Type {
    Type::Scalar(match name {
        "void" => return Type::Void,
        "bool" => Scalar::Bool,
        "char" | "signed char" => Scalar::I8,
        "unsigned char" | "char8_t" => Scalar::U8,
        "short" => Scalar::I16,
        "unsigned short" | "char16_t" => Scalar::U16,
        "int" | "wchar_t" => Scalar::I32,
        "unsigned int" | "char32_t" => Scalar::U32,
        "long" | "long long" => Scalar::I64,
        "unsigned long" | "unsigned long long" => Scalar::U64,
        "__int128" => Scalar::I128,
        "unsigned __int128" => Scalar::U128,
        "float" => Scalar::F32,
        "double" => Scalar::F64,
        "__half" => Scalar::F16,
        "__nv_bfloat16" => Scalar::Bf16,
        "__nv_fp8_e4m3" => Scalar::F8E4M3,
        "__nv_fp8_e5m2" => Scalar::F8E5M2,
        _ => return Type::named(name, 0, 1),
    })
}
