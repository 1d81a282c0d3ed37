//! Checks that a type that the user wrote is the C++ type itself, with its sign, its constness and its pointee.
//!
//! Both types come in, and assertions for rustc go out.

use super::convention::{self, Comparison};
use crate::{names, user_type};
use cuda_image::__private::manifest::HostType;
use cuda_image::Type;
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use syn::Result;
use syn::spanned::Spanned;

pub fn check(comparison: &mut Comparison<'_>, written: &syn::Type, expected: &HostType) -> Result<()> {
    let runtime = comparison.checker.runtime;
    let any = quote!(#runtime::__private::abi::Any);
    let pattern = match expected {
        HostType::Value(Type::Named { .. }) => None,
        HostType::Value(ty) => Some(pattern(runtime, ty)),
        HostType::Stream => Some(quote!(*mut #any)),
        // Every crate has its own types for these.
        HostType::Status | HostType::Callback(_) => return comparison.check(written, expected),
    };
    let checker = &mut comparison.checker;
    if let Some(pattern) = pattern {
        let requirement = match expected {
            HostType::Stream => "so this must be a `*mut` pointer".to_owned(),
            _ => format!("so this must be `{}`", convention::spell(expected)),
        };
        let fits_trait =
            checker.fits_trait(&quote!(#runtime::__private::abi::Exactly<#pattern>), &requirement, ", not `{Self}`");
        checker.assertions.extend(quote! {
            const _: () = {
                #fits_trait
                const fn fits<__T: __Fits>() {}
                fits::<#written>()
            };
        });
    }
    if let HostType::Value(ty) = expected
        && let Type::Named { .. } = ty.leaf()
        && let Some(leaf) = written_leaf(written, ty)
    {
        if checker.fields_of(ty.leaf()).is_some()
            && (user_type::is_primitive(leaf) || user_type::is_named(leaf, &["c_void"]))
        {
            return Err(checker.error(leaf, "so this must be a struct"));
        }
        checker.check_layout(leaf.span(), &leaf.to_token_stream(), ty.leaf());
    }
    Ok(())
}

/// The type that `Exactly` knows a C type by.
fn pattern(runtime: &TokenStream, ty: &Type) -> TokenStream {
    match ty {
        Type::Void => quote!(::core::ffi::c_void),
        Type::Scalar(scalar) => names::scalar(runtime, *scalar),
        Type::ConstPointer(pointee) => {
            let pointee = pattern(runtime, pointee);
            quote!(*const #pointee)
        }
        Type::MutPointer(pointee) => {
            let pointee = pattern(runtime, pointee);
            quote!(*mut #pointee)
        }
        Type::Array(element, len) => {
            let element = pattern(runtime, element);
            let len = Literal::u64_unsuffixed(*len);
            quote!([#element; #len])
        }
        _ => quote!(#runtime::__private::abi::Any),
    }
}

/// What the user has written under the pointers and arrays that `expected` has, unless an alias hides it.
fn written_leaf<'t>(written: &'t syn::Type, expected: &Type) -> Option<&'t syn::Type> {
    let written = user_type::ungrouped(written);
    match (expected, written) {
        (Type::ConstPointer(pointee) | Type::MutPointer(pointee), _) => {
            written_leaf(user_type::as_pointer(written)?.pointee, pointee)
        }
        (Type::Array(element, _), syn::Type::Array(array)) => written_leaf(&array.elem, element),
        (Type::Array(..), _) => None,
        _ => Some(written),
    }
}
