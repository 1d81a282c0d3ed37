//! Expands `#[gpu_test]`.

use crate::names::local;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Attribute, Error, FnArg, Result, Signature, Type, Visibility};

pub fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let mut runtime = quote!(::cuda_rt);
    let parser = syn::meta::parser(|meta| {
        if !meta.path.is_ident("crate") {
            return Err(meta.error("unknown option; the only one is `crate`"));
        }
        runtime = meta.value()?.parse::<syn::Path>()?.into_token_stream();
        Ok(())
    });
    parser.parse2(options)?;
    let parts = |input: ParseStream<'_>| {
        let attributes = input.call(Attribute::parse_outer)?;
        input.parse::<Visibility>()?;
        Ok((attributes, input.parse::<Signature>()?, input.parse::<TokenStream>()?))
    };
    let (attributes, signature, body) = parts.parse2(item)?;
    if let Some(attribute) = attributes.iter().find(|attribute| attribute.path().is_ident("should_panic")) {
        let message = "this would pass for want of a GPU; assert that the call gives an error instead";
        return Err(Error::new_spanned(attribute, message));
    }

    let (name, input) = (&signature.ident, local("input"));
    let call = match Vec::from_iter(&signature.inputs)[..] {
        [] => quote!(#runtime::__private::gpu_test(__PATH, |()| #name())),
        [FnArg::Typed(only)] => {
            let (ty, borrow) = match &*only.ty {
                Type::Reference(reference) => (&*reference.elem, quote!(&)),
                ty => (ty, quote!()),
            };
            let is_shared = crate::user_type::is_named(ty, &["CudaStream", "CudaContext"]) && !borrow.is_empty();
            let ty = if is_shared { quote!(::std::sync::Arc<#ty>) } else { ty.to_token_stream() };
            let function = quote_spanned!(ty.span()=> __private::gpu_test::<#ty, _>);
            quote!(#runtime::#function(__PATH, |#input| #name(#borrow #input)))
        }
        [.., last] => return Err(Error::new_spanned(last, "a GPU test takes one stream or one context, or nothing")),
    };
    Ok(quote! {
        #[::core::prelude::v1::test]
        #(#attributes)*
        fn #name() {
            const __PATH: &str = ::core::concat!(::core::module_path!(), "::", ::core::stringify!(#name));
            #signature #body
            #call
        }
    })
}
