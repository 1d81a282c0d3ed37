//! Describes which bytes are valid values of the types in a bundle's module.
//!
//! A generated type is valid with any bytes, except in its `bool`s. An import may have further invalid values, as a Rust
//! enum does, and passes them on to each struct and variable that holds it.

mod import;

pub use import::{describe_import, validity_constant};

use crate::scope::Scope;
use cuda_image::__private::manifest::{Body, Field};
use cuda_image::{Scalar, Type};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use std::collections::BTreeSet;

/// The name of the constant that holds an import's `Values`.
fn values_constant(import_index: usize) -> Ident {
    format_ident!("__IMPORT{import_index}_VALUES")
}

/// The name of the constant that says whether zeros are a valid value of an import.
fn zero_constant(import_index: usize) -> Ident {
    format_ident!("__IMPORT{import_index}_ZERO_IS_VALID")
}

/// An expression of `cuda_rt`'s type `Values`, which describes the valid values of `ty`.
pub fn of_type(scope: Scope<'_>, ty: &Type) -> TokenStream {
    let runtime = scope.runtime;
    match ty {
        Type::Scalar(Scalar::Bool) => quote!(#runtime::__private::Values::Bool),
        Type::Array(element, len) if may_be_invalid(element) => {
            let stride = Literal::u64_unsuffixed(element.size());
            let len = Literal::u64_unsuffixed(*len);
            let element = of_type(scope, element);
            quote!(#runtime::__private::Values::Array { element: &#element, stride: #stride, len: #len })
        }
        Type::Named { name, .. } => match scope.imports.get(name.as_str()) {
            Some(&import_index) => {
                let root = scope.root();
                let constant = values_constant(import_index);
                quote!(#root #constant)
            }
            None => {
                let rust_type = scope.rust_type(ty);
                quote!(<#rust_type as #runtime::DeviceType>::__VALUES)
            }
        },
        _ => quote!(#runtime::__private::Values::Any),
    }
}

/// An expression of the type `Values`, for a generated struct with these fields.
pub fn of_fields(scope: Scope<'_>, fields: &[Field]) -> TokenStream {
    let runtime = scope.runtime;
    let mut entries = Vec::new();
    for field in fields {
        if may_be_invalid(&field.ty) {
            let offset = Literal::u64_unsuffixed(field.offset);
            let values = of_type(scope, &field.ty);
            entries.push(quote!((#offset, #values)));
        }
    }
    quote!(#runtime::__private::Values::Fields(&[#(#entries),*]))
}

fn may_be_invalid(ty: &Type) -> bool {
    matches!(innermost_element(ty), Type::Scalar(Scalar::Bool) | Type::Named { .. })
}

/// The element of an array with any number of dimensions, or `ty` itself if it is no array.
pub fn innermost_element(ty: &Type) -> &Type {
    match ty {
        Type::Array(element, _) => innermost_element(element),
        other => other,
    }
}

/// Adds to `held` the index of each import that a value of `ty` holds. A pointer does not hold its pointee.
pub fn add_held_imports(scope: Scope<'_>, ty: &Type, held: &mut BTreeSet<usize>) {
    if scope.imports.is_empty() {
        return;
    }
    let Type::Named { name, .. } = innermost_element(ty) else { return };
    if let Some(&import_index) = scope.imports.get(name.as_str()) {
        held.insert(import_index);
    } else if let Some(definition) = scope.types.get(name.as_str())
        && let Body::Record { fields, .. } = &definition.body
    {
        for field in fields {
            add_held_imports(scope, &field.ty, held);
        }
    }
}

/// The `where` clause under which zeros are a valid value of a struct that holds these imports.
pub fn zero_is_valid(scope: Scope<'_>, held_imports: &BTreeSet<usize>) -> TokenStream {
    let runtime = scope.runtime;
    let root = scope.root();
    let constants = held_imports.iter().copied().map(zero_constant);
    // With a lifetime, a bound that does not hold is no error until the implementation is needed.
    quote! {
        where #(for<'__any> #runtime::__private::Condition<{ #root #constants }>: #runtime::__private::ZeroIsValid),*
    }
}
