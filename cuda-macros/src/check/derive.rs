//! Expands `#[derive(Layout)]`, with which a user's type describes itself to the checks.

use super::walk::{description, unexpected};
use crate::names::local;
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Data, DataEnum, DeriveInput, Error, Field, Fields, Member, Result, parse_quote};

pub fn expand(mut input: DeriveInput) -> Result<TokenStream> {
    let runtime = runtime_of(&input)?;
    let layout = quote!(#runtime::__private::layout);
    for parameter in input.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(#runtime::Layout));
    }
    let name = &input.ident;
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    let own_type = quote!(#name #type_generics);

    let text = name.unraw().to_string();
    let form = |kind: TokenStream| quote!(#layout::Form::of::<#own_type>(#text, #kind));
    let form = match &input.data {
        Data::Struct(item) => form(record(&layout, &input, &own_type, &item.fields)),
        Data::Union(item) => form(record(&layout, &input, &own_type, &Fields::Named(item.fields.clone()))),
        Data::Enum(item) => {
            let variants = variants(item)?;
            let texts = Vec::from_iter(variants.iter().map(|variant| variant.unraw().to_string()));
            let form = form(quote!(#layout::Kind::Enum(const {
                &[#(#layout::Enumerator { name: #texts, short_name: #texts, value: #name::#variants as i128 }),*]
            })));
            quote!(#form.with_zero(false #(|| #name::#variants as i128 == 0)*))
        }
    };
    // Only a static can be part of a cycle, and it cannot be generic.
    let link = match input.generics.params.is_empty() {
        true => quote!({ static __FORM: #layout::Form<'static> = #form; #layout::Link::to(&__FORM) }),
        false => quote!(#layout::Link::to(const { &#form })),
    };
    let allowances = super::allowances();
    Ok(quote! {
        #[automatically_derived]
        #allowances
        unsafe impl #impl_generics #runtime::Layout for #own_type #where_clause {
            const __LINK: #layout::Link<'static> = {
                #[allow(unused_imports)]
                use #layout::choices::*;
                #link
            };
        }
    })
}

/// The path of `cuda_rt`, which `#[layout(crate = path)]` may give.
fn runtime_of(input: &DeriveInput) -> Result<TokenStream> {
    let mut runtime = quote!(::cuda_rt);
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("layout")) {
        attribute.parse_nested_meta(|meta| {
            if !meta.path.is_ident("crate") {
                return Err(meta.error("unknown option; use `crate`"));
            }
            runtime = meta.value()?.parse::<syn::Path>()?.into_token_stream();
            Ok(())
        })?;
    }
    Ok(runtime)
}

/// An expression for the `Kind` of a struct or a union.
fn record(layout: &TokenStream, input: &DeriveInput, own_type: &TokenStream, fields: &Fields) -> TokenStream {
    let is_generic = !input.generics.params.is_empty();
    let field = |(field, member): (&Field, Member)| {
        let name = match &member {
            Member::Named(name) => name.unraw().to_string(),
            Member::Unnamed(index) => index.index.to_string(),
        };
        let value = local("__value");
        let probe = quote!(#layout::Probe::<#own_type>::NEW.project(|#value| unsafe { &raw const #value.#member }));
        let link = if field.attrs.iter().any(super::is_unchecked) {
            quote!(#probe.accepted())
        } else if is_generic && mentions(field.ty.to_token_stream(), &input.ident) {
            quote!(#probe.unknown())
        } else {
            let description = description(layout, &probe, &unexpected(layout));
            quote!(#description.link())
        };
        quote!(#layout::Field { name: #name, offset: ::core::mem::offset_of!(#own_type, #member), link: #link })
    };
    let fields = fields.iter().zip(fields.members()).map(field);

    let tokens = cuda_image::__private::content_id(input.to_token_stream().to_string().as_bytes()).to_string();
    let place = quote!(::core::concat!(::core::module_path!(), ::core::line!(), " ", ::core::column!(), " ", #tokens));
    let identity = match is_generic {
        true => quote!(::core::option::Option::None),
        false => quote!(::core::option::Option::Some(#layout::identity(#place))),
    };
    let transparent = crate::names::ident("transparent");
    let is_transparent = input
        .attrs
        .iter()
        .any(|attribute| attribute.path().is_ident("repr") && mentions(attribute.meta.to_token_stream(), &transparent));
    quote!(#layout::Kind::Record(#layout::Record {
        identity: #identity,
        fields: const { &[#(#fields),*] },
        gaps: #layout::Gaps::Padding,
        is_transparent: #is_transparent,
    }))
}

/// Whether `name` or `Self` is among the tokens.
fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(word) => word == *name || word == "Self",
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}

fn variants(item: &DataEnum) -> Result<Vec<&Ident>> {
    if let Some(variant) = item.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit)) {
        return Err(Error::new_spanned(
            variant,
            "C++ has no enum whose variants hold data; use a struct of a tag and a union",
        ));
    }
    Ok(item.variants.iter().map(|variant| &variant.ident).collect())
}
