//! `#[cuda_kernel]`.

use crate::bundle::Bundle;
use crate::check::{Checker, parameter_type};
use crate::handle;
use cuda_image::__private::find_kernel;
use cuda_image::__private::manifest::Kernel;
use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Error, FnArg, ForeignItemFn, Ident, LitStr, Pat, Result, ReturnType, Signature};

struct Options {
    bundle: LitStr,
    name: Option<LitStr>,
    rt: TokenStream,
    check_fields: bool,
}

fn options(tokens: TokenStream) -> Result<Options> {
    let (mut bundle, mut name, mut rt, mut check_fields) = (None, None, quote!(::cuda_rt), false);
    let parser = syn::meta::parser(|meta| {
        match meta.path.to_token_stream().to_string().as_str() {
            "bundle" => bundle = Some(meta.value()?.parse()?),
            "name" => name = Some(meta.value()?.parse()?),
            "crate" => rt = meta.value()?.parse::<syn::Path>()?.into_token_stream(),
            "check_fields" => check_fields = true,
            _ => return Err(meta.error("unknown option; use `bundle`, `name`, `check_fields` or `crate`")),
        }
        Ok(())
    });
    parser.parse2(tokens)?;
    let bundle =
        bundle.ok_or_else(|| Error::new(Span::call_site(), "say which bundle has the kernel: `bundle = \"...\"`"))?;
    Ok(Options { bundle, name, rt, check_fields })
}

fn parameters(signature: &Signature) -> Result<Vec<(&Ident, &syn::Type)>> {
    if !signature.generics.params.is_empty() {
        return Err(Error::new_spanned(
            &signature.generics,
            "a kernel is not generic; declare each instance with `name`",
        ));
    }
    if let ReturnType::Type(_, ty) = &signature.output {
        return Err(Error::new_spanned(ty, "a kernel returns nothing; remove the return type"));
    }
    signature.inputs.iter().map(parameter).collect()
}

fn parameter(input: &FnArg) -> Result<(&Ident, &syn::Type)> {
    let FnArg::Typed(typed) = input else { return Err(Error::new_spanned(input, "a kernel has no `self`")) };
    match &*typed.pat {
        Pat::Ident(name) => Ok((&name.ident, &typed.ty)),
        other => Err(Error::new_spanned(other, "a kernel's parameter needs a plain name")),
    }
}

pub fn expand(tokens: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let options = options(tokens)?;
    let function: ForeignItemFn = syn::parse2(item)
        .map_err(|error| Error::new(error.span(), "expected a function without a body, like `fn k(x: &[f32]);`"))?;
    let (ForeignItemFn { attrs, vis, sig, .. }, rt) = (&function, &options.rt);
    let (params, bundle) = (parameters(sig)?, Bundle::find(&options.bundle.value(), options.bundle.span())?);

    let (mut index, mut symbol, mut doc, mut checks) = (0, "", String::new(), TokenStream::new());
    if !bundle.is_absent() {
        let own = || (sig.ident.unraw().to_string(), sig.ident.span());
        let (name, span) = options.name.as_ref().map_or_else(own, |name| (name.value(), name.span()));
        let kernels = &bundle.manifest.kernels;
        let found =
            find_kernel(kernels.iter().map(|kernel| &kernel.info), &name, &format!("the bundle `{}`", bundle.name));
        // The handle is made despite an error, so that its uses do not add errors of their own.
        match found {
            Ok(found) => {
                (index, symbol) = (found, kernels[found].info.symbol());
                doc = format!("\n{}", handle::describe(&kernels[found], &bundle.manifest));
                checks = check(&options, &bundle, &kernels[found], sig, &params);
            }
            Err(error) => checks = Error::new(span, error).into_compile_error(),
        }
    }

    let params = params.iter().map(|(name, ty)| {
        let (ty, is_flexible) = parameter_type(rt, ty);
        handle::parameter(rt, name, &ty, is_flexible)
    });
    let (name, index, bundle) = (&sig.ident, Literal::usize_unsuffixed(index), bundle.expression(rt));
    Ok(quote! {
        #rt::__kernel! {
            #(#attrs)* #[doc = #doc] #vis #name(#(#params)*) #bundle, unsafe #index #symbol
            #[allow(dead_code, non_camel_case_types, non_snake_case, clippy::too_many_arguments)]
        }
        #checks
    })
}

/// Every error, and the assertions for rustc.
fn check(
    options: &Options,
    bundle: &Bundle,
    kernel: &Kernel,
    sig: &Signature,
    params: &[(&Ident, &syn::Type)],
) -> TokenStream {
    let (info, note) = (&kernel.info, format!("the kernel is `{}`", kernel.info.signature()));
    if params.len() != info.params().len() {
        let span = params.get(info.params().len()).map_or(sig.paren_token.span.span(), |(extra, _)| extra.span());
        let message = format!("`{}` has {} parameters, not {}\n{note}", info.name(), info.params().len(), params.len());
        return Error::new(span, message).into_compile_error();
    }
    let check_one = |((_, ty), param): (&(&Ident, &syn::Type), &cuda_image::Param)| {
        let mut checker = Checker {
            rt: &options.rt,
            types: &bundle.manifest.types,
            check_fields: options.check_fields,
            subject: format!("the parameter `{}` is `{}`", param.name(), param.ty()),
            note: note.clone(),
            assertions: TokenStream::new(),
        };
        checker.check(ty, param.ty()).map_or_else(Error::into_compile_error, |()| checker.assertions)
    };
    params.iter().zip(info.params()).map(check_one).collect()
}
