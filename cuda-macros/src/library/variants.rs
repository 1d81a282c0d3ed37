//! Spells out a declaration whose parameters or symbol depend on a `cfg`.
//!
//! A macro gets such attributes before rustc has decided them.

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, FnArg, ForeignItemFn, Meta, Result, Token, parse_quote};

/// The most forms of one declaration. Each condition doubles them.
const MAX_VARIANTS: usize = 256;

#[derive(Clone)]
pub struct Variant {
    /// What goes in `cfg(...)`. All must hold.
    pub conditions: Vec<TokenStream>,
    pub declared: ForeignItemFn,
}

/// A condition, and the declaration if it holds and if it does not.
struct Choice {
    condition: TokenStream,
    with: ForeignItemFn,
    without: ForeignItemFn,
}

/// What is in each `cfg(...)` among the attributes.
pub fn conditions(attributes: &[Attribute]) -> Vec<TokenStream> {
    attributes.iter().filter_map(|attribute| arguments_of(attribute, "cfg")).collect()
}

pub fn of(declared: &ForeignItemFn) -> Result<Vec<Variant>> {
    let mut pending = vec![Variant { conditions: conditions(&declared.attrs), declared: declared.clone() }];
    let mut variants = Vec::new();
    while let Some(Variant { conditions, declared }) = pending.pop() {
        if variants.len() == MAX_VARIANTS {
            let message = "it has too many `cfg`s to be checked; declare it once for each case";
            return Err(Error::new(declared.sig.ident.span(), message));
        }
        match conditional_symbol(&declared).or_else(|| conditional_parameter(&declared)) {
            None => variants.push(Variant { conditions, declared }),
            Some(Choice { condition, with, without }) => {
                let and = |condition: TokenStream| [conditions.clone(), vec![condition]].concat();
                pending.push(Variant { conditions: and(quote!(not(#condition))), declared: without });
                pending.push(Variant { conditions: and(condition), declared: with });
            }
        }
    }
    Ok(variants)
}

fn arguments_of(attribute: &Attribute, name: &str) -> Option<TokenStream> {
    let list = attribute.meta.require_list().ok()?;
    list.path.is_ident(name).then(|| list.tokens.clone())
}

fn conditional_symbol(declared: &ForeignItemFn) -> Option<Choice> {
    declared.attrs.iter().enumerate().find_map(|(index, attribute)| {
        arguments_of(attribute, "cfg_attr")?;
        let parts = attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok()?;
        let condition = parts.first()?;
        let link_name = parts.iter().skip(1).find(|part| part.path().is_ident("link_name"))?;
        let mut choice = Choice { condition: quote!(#condition), with: declared.clone(), without: declared.clone() };
        choice.with.attrs[index] = parse_quote!(#[#link_name]);
        choice.without.attrs.remove(index);
        Some(choice)
    })
}

fn conditional_parameter(declared: &ForeignItemFn) -> Option<Choice> {
    declared.sig.inputs.iter().enumerate().find_map(|(index, input)| {
        let FnArg::Typed(parameter) = input else { return None };
        let conditions = conditions(&parameter.attrs);
        if conditions.is_empty() {
            return None;
        }
        let mut choice =
            Choice { condition: quote!(all(#(#conditions),*)), with: declared.clone(), without: declared.clone() };
        let attrs = parameter.attrs.iter().filter(|attribute| !attribute.path().is_ident("cfg")).cloned().collect();
        choice.with.sig.inputs[index] = FnArg::Typed(syn::PatType { attrs, ..parameter.clone() });
        let others = declared.sig.inputs.iter().enumerate().filter(|(other, _)| *other != index);
        choice.without.sig.inputs = others.map(|(_, input)| input.clone()).collect();
        Some(choice)
    })
}
