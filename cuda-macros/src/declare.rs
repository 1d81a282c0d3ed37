//! Expands `#[cuda_kernel]`, with which a user declares one kernel by hand.
//!
//! The attribute's options and a function without a body come in. Out go a handle with the function's name and
//! parameters, and the errors and assertions that compare those parameters with the compiled kernel's.

use crate::bundle::Bundle;
use crate::check::Checker;
use crate::{handle, user_type};
use cuda_image::__private::find_kernel;
use cuda_image::__private::manifest::{Kernel, Manifest};
use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Error, FnArg, ForeignItemFn, Ident, LitStr, Pat, Result, ReturnType, Signature};

/// What is between the attribute's parentheses.
struct Options {
    bundle: LitStr,
    /// The kernel's C++ name, if it is not the function's.
    name: Option<LitStr>,
    runtime: TokenStream,
    check_fields: bool,
}

/// A parameter as the user declared it.
struct Parameter<'a> {
    name: &'a Ident,
    ty: &'a syn::Type,
}

/// The parts of the expansion that depend on the compiled kernel. The default stands for a kernel that is not known.
#[derive(Default)]
struct Resolved<'a> {
    /// The kernel's position in the manifest.
    index: usize,
    symbol: &'a str,
    /// What follows the user's own documentation.
    doc: String,
    /// Errors, and assertions for rustc.
    checks: TokenStream,
}

pub fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let options = parse_options(options)?;
    let ForeignItemFn { attrs: attributes, vis: visibility, sig: signature, .. } = syn::parse2(item)
        .map_err(|error| Error::new(error.span(), "expected a function without a body, like `fn k(x: &[f32]);`"))?;
    let parameters = parse_parameters(&signature)?;
    let bundle = Bundle::find(&options.bundle.value(), options.bundle.span())?;
    let Resolved { index, symbol, doc, checks } = resolve(&options, &bundle, &signature, &parameters);

    let runtime = &options.runtime;
    let mut launch_parameters = Vec::new();
    for parameter in &parameters {
        let ty = user_type::parameter_type(runtime, parameter.ty);
        launch_parameters.push(handle::parameter(runtime, parameter.name, &ty));
    }
    let name = &signature.ident;
    let index = Literal::usize_unsuffixed(index);
    let bundle = bundle.expression(runtime);
    Ok(quote! {
        #runtime::__kernel! {
            #(#attributes)*
            #[doc = #doc]
            #visibility #name(#(#launch_parameters)*) #bundle, unsafe #index #symbol
            #[allow(dead_code, non_camel_case_types, non_snake_case, clippy::too_many_arguments)]
        }
        #checks
    })
}

fn parse_options(tokens: TokenStream) -> Result<Options> {
    let mut bundle = None;
    let mut name = None;
    let mut runtime = quote!(::cuda_rt);
    let mut check_fields = false;
    let parser = syn::meta::parser(|meta| {
        let option = meta.path.to_token_stream().to_string();
        match option.as_str() {
            "bundle" => bundle = Some(meta.value()?.parse()?),
            "name" => name = Some(meta.value()?.parse()?),
            "crate" => runtime = meta.value()?.parse::<syn::Path>()?.into_token_stream(),
            "check_fields" => check_fields = true,
            _ => return Err(meta.error("unknown option; use `bundle`, `name`, `check_fields` or `crate`")),
        }
        Ok(())
    });
    parser.parse2(tokens)?;

    let Some(bundle) = bundle else {
        return Err(Error::new(Span::call_site(), "say which bundle has the kernel: `bundle = \"...\"`"));
    };
    Ok(Options { bundle, name, runtime, check_fields })
}

/// The function's parameters, if its signature is one that a kernel can have.
fn parse_parameters(signature: &Signature) -> Result<Vec<Parameter<'_>>> {
    if !signature.generics.params.is_empty() {
        let message = "a kernel is not generic; declare each instance with `name`";
        return Err(Error::new_spanned(&signature.generics, message));
    }
    if let ReturnType::Type(_, ty) = &signature.output {
        return Err(Error::new_spanned(ty, "a kernel returns nothing; remove the return type"));
    }
    signature.inputs.iter().map(parse_parameter).collect()
}

fn parse_parameter(input: &FnArg) -> Result<Parameter<'_>> {
    let FnArg::Typed(typed) = input else {
        return Err(Error::new_spanned(input, "a kernel has no `self`"));
    };
    match &*typed.pat {
        Pat::Ident(pattern) => Ok(Parameter { name: &pattern.ident, ty: &typed.ty }),
        other => Err(Error::new_spanned(other, "a kernel's parameter needs a plain name")),
    }
}

/// Finds the declared kernel in the bundle, and checks the declaration against it.
///
/// An error goes into the result's `checks`. The handle is still made, so that its uses add no further errors.
fn resolve<'a>(
    options: &Options,
    bundle: &'a Bundle,
    signature: &Signature,
    parameters: &[Parameter<'_>],
) -> Resolved<'a> {
    if bundle.is_absent() {
        return Resolved::default();
    }
    let index = match kernel_index(options, bundle, &signature.ident) {
        Ok(index) => index,
        Err(error) => return Resolved { checks: error.into_compile_error(), ..Resolved::default() },
    };
    let kernel = &bundle.manifest.kernels[index];
    Resolved {
        index,
        symbol: kernel.info.symbol(),
        doc: format!("\n{}", handle::describe(kernel, &bundle.manifest)),
        checks: check_parameters(options, &bundle.manifest, kernel, signature, parameters),
    }
}

/// The position in the manifest of the kernel that the option `name`, or else the function's name, refers to.
fn kernel_index(options: &Options, bundle: &Bundle, function_name: &Ident) -> Result<usize> {
    let (name, span) = match &options.name {
        Some(name) => (name.value(), name.span()),
        None => (function_name.unraw().to_string(), function_name.span()),
    };
    let kernels = bundle.manifest.kernels.iter().map(|kernel| &kernel.info);
    let searched = format!("the bundle `{}`", bundle.name);
    find_kernel(kernels, &name, &searched).map_err(|error| Error::new(span, error))
}

/// For each parameter, an error or the assertions for rustc.
fn check_parameters(
    options: &Options,
    manifest: &Manifest,
    kernel: &Kernel,
    signature: &Signature,
    declared: &[Parameter<'_>],
) -> TokenStream {
    let compiled = kernel.info.params();
    let note = format!("the kernel is `{}`", kernel.info.signature());
    if declared.len() != compiled.len() {
        let span = match declared.get(compiled.len()) {
            Some(first_extra) => first_extra.name.span(),
            None => signature.paren_token.span.span(),
        };
        let name = kernel.info.name();
        let message = format!("`{name}` has {} parameters, not {}\n{note}", compiled.len(), declared.len());
        return Error::new(span, message).into_compile_error();
    }

    let mut checks = Vec::new();
    for (parameter, expected) in declared.iter().zip(compiled) {
        let mut checker = Checker {
            runtime: &options.runtime,
            types: &manifest.types,
            check_fields: options.check_fields,
            subject: format!("the parameter `{}` is `{}`", expected.name(), expected.ty()),
            note: note.clone(),
            assertions: TokenStream::new(),
        };
        match checker.check(parameter.ty, expected.ty()) {
            Ok(()) => checks.push(checker.assertions),
            Err(error) => checks.push(error.into_compile_error()),
        }
    }
    TokenStream::from_iter(checks)
}
