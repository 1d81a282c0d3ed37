//! Reads the types that a user writes in a `#[cuda_kernel]` declaration.
//!
//! A macro cannot resolve names, so a type is recognised by the last segment of its path.

use crate::handle::{Accepts, ParameterType};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{GenericArgument, PathArguments, PointerMutability, Type, TypePath};

/// Rust's own numbers, and `bool`.
const PRIMITIVES: &[&str] =
    &["bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "i128", "u128", "isize", "usize", "f32", "f64"];

/// The types of `cuda_rt`, other than pointers, that an argument of another type can be passed for.
const CONVERTIBLE: &[&str] = &["F16", "Bf16", "F8E4M3", "F8E5M2", "Untyped"];

/// A reference, a raw pointer, a `ConstPtr` or a `MutPtr`.
pub struct Pointer<'a> {
    /// For a reference to a slice, this is the slice's element.
    pub pointee: &'a Type,
    pub is_mutable: bool,
}

pub fn as_pointer(ty: &Type) -> Option<Pointer<'_>> {
    match ty {
        Type::Reference(reference) => {
            let pointee = match ungrouped(&reference.elem) {
                Type::Slice(slice) => &slice.elem,
                other => other,
            };
            Some(Pointer { pointee, is_mutable: reference.mutability.is_some() })
        }
        Type::Ptr(pointer) => {
            let is_mutable = matches!(pointer.mutability, PointerMutability::Mut(_));
            Some(Pointer { pointee: &pointer.elem, is_mutable })
        }
        Type::Path(path) => as_device_pointer(path),
        _ => None,
    }
}

/// Recognises `ConstPtr<T>` and `MutPtr<T>`.
fn as_device_pointer(path: &TypePath) -> Option<Pointer<'_>> {
    let last = path.path.segments.last()?;
    let is_mutable = last.ident == "MutPtr";
    if !is_mutable && last.ident != "ConstPtr" {
        return None;
    }
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    let GenericArgument::Type(pointee) = arguments.args.first()? else { return None };
    Some(Pointer { pointee, is_mutable })
}

/// `TensorMap<&[T], RANK>`, or the same with `mut`.
pub struct TensorMap<'a> {
    /// The pointer.
    pub buffer: &'a Type,
    pub element: &'a Type,
    pub rank: &'a GenericArgument,
}

pub fn as_tensor_map(ty: &Type) -> Option<TensorMap<'_>> {
    let Type::Path(path) = ungrouped(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == "TensorMap")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    let [GenericArgument::Type(buffer), rank] = Vec::from_iter(&arguments.args)[..] else { return None };
    Some(TensorMap { buffer, element: as_pointer(ungrouped(buffer))?.pointee, rank })
}

/// Strips parentheses, and the invisible group around a type that came through `macro_rules!`.
pub fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        other => other,
    }
}

/// Whether [`parameter_type`] gives another type for this one.
pub fn is_translated(ty: &Type) -> bool {
    match ungrouped(ty) {
        Type::Array(array) => is_translated(&array.elem),
        other => as_pointer(other).is_some() || is_named(other, &["c_void"]),
    }
}

pub fn is_primitive(ty: &Type) -> bool {
    is_named(ty, PRIMITIVES)
}

/// Whether `ty` is a number or `void` under any raw pointers, so that it is known to implement `Layout`.
pub fn is_basic(ty: &Type) -> bool {
    match ungrouped(ty) {
        Type::Ptr(pointer) => is_basic(&pointer.elem),
        other => is_primitive(other) || is_named(other, &["c_void"]) || is_void(other),
    }
}

/// Recognises the path that [`parameter_type`] gives for `c_void`. A lone `Void` may be a type of the user's.
fn is_void(ty: &Type) -> bool {
    is_named(ty, &["Void"]) && matches!(ty, Type::Path(path) if path.path.segments.len() > 1)
}

/// Whether `ty` is a path that ends in one of `names`.
pub fn is_named(ty: &Type, names: &[&str]) -> bool {
    let Type::Path(path) = ty else { return false };
    let Some(last) = path.path.segments.last() else { return false };
    names.iter().any(|name| last.ident == name)
}

/// The parameter type that the user's type stands for.
pub fn parameter_type(runtime: &TokenStream, ty: &Type) -> ParameterType {
    let ty = ungrouped(ty);
    if let Some(pointer) = as_pointer(ty) {
        let pointee = parameter_type(runtime, pointer.pointee).tokens;
        let tokens =
            if pointer.is_mutable { quote!(#runtime::MutPtr<#pointee>) } else { quote!(#runtime::ConstPtr<#pointee>) };
        return ParameterType { tokens, accepts: Accepts::AnyArg };
    }
    if let Type::Array(array) = ty {
        let element = parameter_type(runtime, &array.elem).tokens;
        let len = &array.len;
        return ParameterType { tokens: quote!([#element; #len]), accepts: Accepts::OnlyItself };
    }
    if is_named(ty, &["c_void"]) {
        return ParameterType { tokens: quote!(#runtime::Void), accepts: Accepts::OnlyItself };
    }
    let accepts = if is_named(ty, CONVERTIBLE) { Accepts::AnyArg } else { Accepts::OnlyItself };
    ParameterType { tokens: ty.to_token_stream(), accepts }
}
