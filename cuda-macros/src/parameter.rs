//! Reads the parameters of a `#[cuda_kernel]` declaration.

use crate::handle::{Accepts, ParameterType};
use crate::user_type::TensorMap;
use crate::{check, user_type};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, FnArg, Ident, Pat, Result};

/// A parameter as the user declared it.
pub struct Parameter<'a> {
    pub name: &'a Ident,
    pub ty: &'a syn::Type,
    pub is_unchecked: bool,
}

impl<'a> Parameter<'a> {
    pub fn parse(input: &'a FnArg) -> Result<Self> {
        let FnArg::Typed(typed) = input else {
            return Err(Error::new_spanned(input, "a kernel has no `self`"));
        };
        match &*typed.pat {
            Pat::Ident(pattern) => Ok(Self {
                name: &pattern.ident,
                ty: &typed.ty,
                is_unchecked: typed.attrs.iter().any(check::is_unchecked),
            }),
            other => Err(Error::new_spanned(other, "a kernel's parameter needs a plain name")),
        }
    }

    /// What a kernel's `launch` declares for it, and the expression for its slot.
    pub fn for_launch(&self, runtime: &TokenStream) -> (TokenStream, TokenStream) {
        let name = self.name;
        if let Some(TensorMap { buffer, element, rank }) = user_type::as_tensor_map(self.ty) {
            let pointer = user_type::parameter_type(runtime, buffer).tokens;
            let tensor = quote!(#runtime::__private::AnyTensor::new::<#element, _, _>(&mut #name));
            return (
                quote!(mut #name: #runtime::TensorMap<impl #runtime::Buffer + #runtime::Arg<#pointer>, #rank>),
                // In braces, a temporary lives as long as the slots do.
                quote!(#runtime::__private::Slot::Tensor { 0: &mut #tensor }),
            );
        }
        let ParameterType { tokens: ty, accepts } = user_type::parameter_type(runtime, self.ty);
        let declaration = match accepts {
            Accepts::OnlyItself => quote!(mut #name: #ty),
            Accepts::AnyArg => quote!(mut #name: impl #runtime::Arg<#ty>),
        };
        (declaration, quote!(#runtime::Arg::<#ty>::__slot(&mut #name)))
    }
}
