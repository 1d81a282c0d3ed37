//! Expands a declaration of kernels: checks each member against the bundle, and generates the handle.

use super::checks::{Checks, Compiled, Subject};
use super::declaration::Declaration;
use super::selection::{self, Flavour};
use crate::bundle::{Bundle, owner};
use crate::check::Forms;
use crate::family::Member;
use crate::names::local;
use crate::{contract, handle, user_type};
use cuda_image::__private::find_kernel;
use cuda_image::__private::manifest::{Kernel, Manifest};
use proc_macro2::{Literal, TokenStream};
use quote::quote;
use syn::{Error, LitStr, Result, ReturnType};

/// A kernel of the manifest. A member that has an error gets none, and still a handle, so that its uses add no further errors.
#[derive(Clone, Copy)]
struct Found<'a> {
    index: usize,
    kernel: &'a Kernel,
}

pub fn expand(declaration: &Declaration<'_>, bundle_name: &LitStr) -> Result<TokenStream> {
    if let ReturnType::Type(_, ty) = &declaration.item.sig.output {
        return Err(Error::new_spanned(ty, "a kernel returns nothing; remove the return type"));
    }
    let bundle = Bundle::find(&bundle_name.value(), bundle_name.span())?;
    let mut checks = Checks::new(
        declaration,
        Forms::new(&declaration.options.runtime, &owner(&bundle.name), &bundle.manifest.types, &bundle.mapping),
    );
    let found = resolve(declaration, &bundle, &mut checks);
    let has_tensor_map = declaration.parameters.iter().any(|one| user_type::as_tensor_map(one.ty).is_some());
    let is_plain = declaration.family.keys.is_empty() && declaration.options.contract.is_none() && !has_tensor_map;
    let mut tokens = if is_plain {
        plain_handle(declaration, &bundle, found[0])
    } else {
        family_handle(declaration, &bundle, &found)?
    };
    tokens.extend(checks.into_items());
    Ok(tokens)
}

/// Finds each member in the bundle, and checks the declaration against it.
fn resolve<'a>(declaration: &Declaration<'_>, bundle: &'a Bundle, checks: &mut Checks<'_>) -> Vec<Option<Found<'a>>> {
    let members = &declaration.family.members;
    if bundle.is_absent() {
        return vec![None; members.len()];
    }
    let manifest = &*bundle.manifest;
    let searched = owner(&bundle.name);
    let found = declaration.find_members(
        |error| checks.report(Subject::Members, error),
        |name| {
            let kernels = manifest.kernels.iter().map(|kernel| &kernel.info);
            let index = find_kernel(kernels, name, &searched).map_err(|error| error.to_string())?;
            Ok(Found { index, kernel: &manifest.kernels[index] })
        },
    );
    for (member, found) in members.iter().zip(&found) {
        if let Some(Found { kernel, .. }) = found {
            check(declaration, member, kernel, manifest, checks);
        }
    }
    found
}

fn check(
    declaration: &Declaration<'_>,
    member: &Member,
    kernel: &Kernel,
    manifest: &Manifest,
    checks: &mut Checks<'_>,
) {
    let info = &kernel.info;
    let note = format!("the kernel is `{}`", info.signature());
    let compiled = Compiled { name: info.name(), note };
    let params: Vec<_> = info.params().iter().map(|param| (param.name(), param.ty())).collect();
    checks.parameters(member, &compiled, &params);

    if declaration.options.contract.is_none() || params.len() != declaration.parameters.len() {
        return;
    }
    for (index, (parameter, (name, ty))) in declaration.parameters.iter().zip(params).enumerate() {
        if let Ok(written) = declaration.family.substitute(member, parameter.ty)
            && let Some(objection) = contract::objection(&written, ty, &manifest.types)
        {
            let message =
                format!("a contract cannot have the parameter `{name}`, which {objection}\n{}", compiled.note);
            checks.report(Subject::Parameter(index), Error::new_spanned(parameter.ty, message));
        }
    }
}

/// The fields of a `KernelTarget`.
fn index_and_symbol(found: Option<Found<'_>>) -> (Literal, &str) {
    let (index, symbol) = found.map_or((0, ""), |Found { index, kernel }| (index, kernel.info.symbol()));
    (Literal::usize_unsuffixed(index), symbol)
}

fn describe(found: Option<Found<'_>>, manifest: &Manifest) -> String {
    found.map_or(String::new(), |Found { kernel, .. }| {
        format!("\n{}{}", handle::comment(kernel), handle::describe(kernel, manifest))
    })
}

/// The same handle as `include_fatbin!` generates.
fn plain_handle(declaration: &Declaration<'_>, bundle: &Bundle, found: Option<Found<'_>>) -> TokenStream {
    let Declaration { options, item, parameters, .. } = declaration;
    let runtime = &options.runtime;
    let (attributes, visibility, name) = (&item.attrs, &item.vis, &item.sig.ident);
    let parameters = parameters
        .iter()
        .map(|parameter| handle::parameter(runtime, parameter.name, &user_type::parameter_type(runtime, parameter.ty)));
    let doc = describe(found, &bundle.manifest);
    let (index, symbol) = index_and_symbol(found);
    let bundle = bundle.expression(runtime);
    quote! {
        #runtime::__kernel! {
            #(#attributes)*
            #[doc = #doc]
            #visibility #name(#(#parameters)*) #bundle, unsafe #index #symbol
            #[allow(dead_code, non_camel_case_types, non_snake_case, clippy::too_many_arguments)]
        }
    }
}

fn family_handle(declaration: &Declaration<'_>, bundle: &Bundle, found: &[Option<Found<'_>>]) -> Result<TokenStream> {
    let Declaration { options, item, parameters, family, .. } = declaration;
    let runtime = &options.runtime;
    let private = quote!(#runtime::__private);
    let [target, member] = ["target", "member"].map(local);
    let targets = found.iter().map(|found| {
        let (index, symbol) = index_and_symbol(*found);
        quote!(#private::KernelTarget { index: #index, symbol: #symbol })
    });
    let doc = match found {
        [only] => describe(*only, &bundle.manifest),
        _ => {
            let comment = found[0].map_or(String::new(), |Found { kernel, .. }| handle::comment(kernel));
            format!("\n{comment}This family has these kernels:\n{}", declaration.describe_members())
        }
    };

    let name = &item.sig.ident;
    let (impl_generics, type_generics, where_clause) = item.sig.generics.split_for_impl();
    let bundle = bundle.expression(runtime);
    let mut items = quote! {
        static __BUNDLE: &#runtime::Bundle = #bundle;

        impl #impl_generics ::core::ops::Deref for #name #type_generics #where_clause {
            type Target = #runtime::Function;

            #[inline]
            fn deref(&self) -> &#runtime::Function {
                self.handle.function()
            }
        }
    };
    let mut methods = launch(declaration);
    if let Some(contract) = &options.contract {
        methods.extend(contract.method(runtime, parameters, family)?);
        items.extend(contract.vouching(runtime));
    }
    let flavour = Flavour {
        doc,
        handle_type: quote!(#private::KernelHandle<Self>),
        target_type: quote!(#private::KernelTarget),
        targets: targets.collect(),
        place_declaration: quote!(#target: impl #runtime::LoadTarget,),
        place_argument: quote!(#target,),
        new_handle: quote!(unsafe { #private::KernelHandle::new(__BUNDLE, #target, #member) }),
        methods,
        items,
    };
    Ok(selection::handle(declaration, &flavour))
}

fn launch(Declaration { options, parameters, .. }: &Declaration<'_>) -> TokenStream {
    let runtime = &options.runtime;
    let [stream, config, slots] = ["stream", "config", "slots"].map(local);
    let (declarations, slot_list): (Vec<_>, Vec<_>) = parameters.iter().map(|one| one.for_launch(runtime)).unzip();
    quote! {
            /// Queues the kernel on `stream`.
            ///
            /// # Safety
            ///
            /// With these arguments and this configuration, the kernel must stay within its buffers and be free of data races. If
            /// the launch is captured into a graph, its buffers and a module that was loaded at run time must outlive every replay.
            #[track_caller]
    pub unsafe fn launch(
                &self,
                #stream: &(impl #runtime::Stream + ?::core::marker::Sized),
                #config: impl ::core::convert::Into<#runtime::LaunchConfig>,
                #(#declarations),*
            ) -> #runtime::Result<()> {
                let #slots = [#(#slot_list),*];
                unsafe { #runtime::__private::launch(self.handle.function(), #stream, #config.into(), #slots) }
            }
        }
}
