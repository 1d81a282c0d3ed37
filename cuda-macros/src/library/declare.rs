//! Expands `#[cuda_library]`, which checks an `extern` block that the user wrote.

use super::find::{Found, find, owner};
use super::signature::{self, Declared};
use super::variants::{self, Variant};
use crate::check::{Forms, Rigor, is_unchecked, take_unchecked};
use cuda_image::__private::did_you_mean;
use cuda_image::__private::manifest::{HostFunction, HostSymbol, Library, LibraryState, Presence};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use std::collections::{BTreeMap, HashSet};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{
    Attribute, Error, Expr, FnArg, ForeignItem, ForeignItemFn, ItemForeignMod, Lit, LitStr, Meta, Result, Token,
    parse_quote,
};

/// The ABIs that are C's on every target for which a library is described.
const C_ABIS: [&str; 6] = ["C", "C-unwind", "system", "system-unwind", "cdecl", "cdecl-unwind"];

/// What is between the attribute's parentheses.
struct Options {
    library: LitStr,
    rigor: Rigor,
    runtime: TokenStream,
}

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut block: ItemForeignMod = match syn::parse2(item.clone()) {
        Ok(block) => block,
        Err(error) => {
            return TokenStream::from_iter([
                item,
                Error::new(error.span(), "expected an `extern \"C\"` block").into_compile_error(),
            ]);
        }
    };
    // The block is kept whatever is wrong, so that its uses add no further errors.
    let checks = check_block(options, &mut block).unwrap_or_else(Error::into_compile_error);
    take_unchecked(&mut block.attrs);
    block.items.iter_mut().for_each(remove_marks);
    // A loose block differs from what `include_library!` declares, in ways that the checks have found harmless.
    quote!(#[allow(clashing_extern_declarations)] #block #checks)
}

fn attributes_of(item: &mut ForeignItem) -> Option<&mut Vec<Attribute>> {
    match item {
        ForeignItem::Fn(function) => Some(&mut function.attrs),
        ForeignItem::Static(variable) => Some(&mut variable.attrs),
        ForeignItem::Macro(call) => Some(&mut call.attrs),
        _ => None,
    }
}

fn remove_marks(item: &mut ForeignItem) {
    attributes_of(item).map(take_unchecked);
    let ForeignItem::Fn(function) = item else { return };
    for input in &mut function.sig.inputs {
        if let FnArg::Typed(parameter) = input {
            take_unchecked(&mut parameter.attrs);
        }
    }
}

fn parse_options(input: ParseStream<'_>) -> Result<Options> {
    let library = input
        .parse()
        .map_err(|error| Error::new(error.span(), "say which library has the functions: `cuda_library(\"...\")`"))?;
    let mut options = Options { library, rigor: Rigor::Loose, runtime: quote!(::cuda_rt) };
    while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
        let option = Ident::parse_any(input)?;
        match option.to_string().as_str() {
            "strict" => options.rigor = Rigor::Strict,
            "crate" => {
                input.parse::<Token![=]>()?;
                options.runtime = input.parse::<syn::Path>()?.into_token_stream();
            }
            _ => return Err(Error::new(option.span(), "unknown option; use `strict` or `crate`")),
        }
    }
    Ok(options)
}

/// Gives the checks, and points the declarations of functions that are left out at their stubs.
fn check_block(options: TokenStream, block: &mut ItemForeignMod) -> Result<TokenStream> {
    let options = parse_options.parse2(options)?;
    let Found { library, mapping, dependencies } = find(&options.library)?;
    let is_unchecked = block.attrs.iter().any(is_unchecked);
    if let Some(abi) = block.abi.name.as_ref().filter(|abi| !C_ABIS.contains(&abi.value().as_str())) {
        return Err(Error::new(
            abi.span(),
            "a library's functions have the C calling convention; write `extern \"C\"`",
        ));
    }
    match library.state {
        LibraryState::Described => {}
        LibraryState::Undescribed if !is_unchecked => {
            let message = "the block cannot be checked, because MSVC's debug information is not read; put \
                           `#[cfg_attr(target_env = \"msvc\", unchecked)]` after this attribute";
            return Err(Error::new(options.library.span(), message));
        }
        _ => return Ok(dependencies),
    }

    let exported = library.functions.iter().filter_map(|function| match &function.symbol {
        HostSymbol::Function(symbol) => Some((symbol.as_str(), function)),
        HostSymbol::Pointer(_) => None,
    });
    let mut checker = BlockChecker {
        library: &library,
        exported: exported.collect(),
        rigor: options.rigor,
        is_unchecked,
        forms: Forms::new(&options.runtime, &owner(&library), &library.types, &mapping),
        compared: HashSet::new(),
        checks: TokenStream::new(),
    };
    block.items = std::mem::take(&mut block.items).into_iter().flat_map(|item| checker.item(item)).collect();
    let (table, checks) = (checker.forms.into_table(), checker.checks);
    Ok(quote!(#dependencies const _: () = { #table #checks };))
}

/// The symbol that a declaration links to.
struct Symbol {
    name: String,
    span: Span,
}

impl Symbol {
    /// `None` if a macro gives it.
    fn of(declared: &ForeignItemFn) -> Option<Self> {
        let Some(attribute) = declared.attrs.iter().find(|attribute| is_link_name(attribute)) else {
            return Some(Self { name: declared.sig.ident.unraw().to_string(), span: declared.sig.ident.span() });
        };
        let Meta::NameValue(pair) = &attribute.meta else { return None };
        let Expr::Lit(syn::ExprLit { lit: Lit::Str(name), .. }) = &pair.value else { return None };
        // bindgen puts this before a name, to keep LLVM from decorating it.
        Some(Self { name: name.value().trim_start_matches('\u{1}').to_owned(), span: name.span() })
    }
}

fn is_link_name(attribute: &Attribute) -> bool {
    attribute.path().is_ident("link_name")
}

struct BlockChecker<'a> {
    library: &'a Library,
    /// The functions that have a binding, by symbol.
    exported: BTreeMap<&'a str, &'a HostFunction>,
    rigor: Rigor,
    /// Whether the whole block is marked so.
    is_unchecked: bool,
    forms: Forms<'a>,
    compared: HashSet<String>,
    checks: TokenStream,
}

impl<'a> BlockChecker<'a> {
    /// Checks an item, and gives what takes its place in the block.
    fn item(&mut self, mut item: ForeignItem) -> Vec<ForeignItem> {
        let attributes = attributes_of(&mut item).cloned().unwrap_or_default();
        let is_unchecked = self.is_unchecked || attributes.iter().any(is_unchecked);
        let (span, cause) = match &item {
            ForeignItem::Fn(declared) => match variants::of(declared) {
                Ok(variants) => return self.function(variants, is_unchecked).unwrap_or_else(|| vec![item]),
                Err(error) => (error.span(), error.to_string()),
            },
            ForeignItem::Macro(call) => {
                let cause = "what a macro declares cannot be checked; have the macro write a whole block with `#[cuda_library]` on it";
                (call.mac.path.span(), cause.to_owned())
            }
            ForeignItem::Static(variable) => {
                (variable.ident.span(), "a variable cannot be checked; reach it through a function".to_owned())
            }
            other => (other.span(), "this item cannot be checked; declare it in a block of its own".to_owned()),
        };
        if !is_unchecked {
            self.add(&variants::conditions(&attributes), doubt(span, &cause).into_compile_error());
        }
        vec![item]
    }

    fn add(&mut self, conditions: &[TokenStream], checks: TokenStream) {
        self.checks.extend(quote!(#(#[cfg(#conditions)])* const _: () = { #checks };));
    }

    /// Checks each form of a declaration. If one is of a function that is left out, gives them all, with that one linked to a stub.
    fn function(&mut self, variants: Vec<Variant>, is_unchecked: bool) -> Option<Vec<ForeignItem>> {
        let mut has_stub = false;
        let mut items = Vec::new();
        for Variant { conditions, mut declared } in variants {
            let checks = match self.compiled(&declared, is_unchecked) {
                Ok(Some(compiled)) => {
                    if let Presence::LeftOut { stub, .. } = &compiled.presence {
                        declared.attrs.retain(|attribute| !is_link_name(attribute));
                        declared.attrs.push(parse_quote!(#[link_name = #stub]));
                        has_stub = true;
                    }
                    let declared =
                        Declared { signature: &declared.sig, rigor: self.rigor, is_unchecked, conditions: &conditions };
                    signature::check(&mut self.forms, &mut self.compared, &declared, compiled)
                }
                Ok(None) => TokenStream::new(),
                Err(error) => error.into_compile_error(),
            };
            self.add(&conditions, checks);
            declared.attrs.push(parse_quote!(#[cfg(all(#(#conditions),*))]));
            items.push(ForeignItem::Fn(declared));
        }
        has_stub.then_some(items)
    }

    /// The function that a declaration links to. `None` if that cannot be told, and the user has accepted it.
    fn compiled(&self, declared: &ForeignItemFn, is_unchecked: bool) -> Result<Option<&'a HostFunction>> {
        let accepted = |span: Span, cause: &str| if is_unchecked { Ok(None) } else { Err(doubt(span, cause)) };
        let Some(Symbol { name, span }) = Symbol::of(declared) else {
            return accepted(declared.sig.ident.span(), "its `link_name` cannot be checked; write it as a string");
        };
        if let Some(compiled) = self.exported.get(name.as_str()) {
            return Ok(Some(compiled));
        }
        if let Some(reason) = self.library.unbound.get(&name) {
            return accepted(span, &format!("`{name}` cannot be checked, because {reason}"));
        }
        let hint = did_you_mean(&name, self.exported.keys().copied());
        let absence = format!("{} defines no `extern \"C\"` function `{name}`", owner(self.library));
        if self.library.has_unread_file {
            let cause = format!(
                "{absence} in the files that could be read{hint}\nit cannot be checked in a file that is left out or prebuilt; build that file"
            );
            return accepted(span, &cause);
        }
        Err(Error::new(span, format!("{absence}{hint}\na function of another library needs a block of its own")))
    }
}

fn doubt(span: Span, cause: &str) -> Error {
    Error::new(span, format!("{cause}\nto accept it as it is, mark the item `#[unchecked]`"))
}
