//! Expands `#[cuda_library]`, which checks an `extern` block that the user wrote.
//!
//! The attribute's options and the block come in. Out go the errors, and the assertions for rustc, that compare each
//! function with the compiled one.

use super::convention::{self, Comparison};
use super::find::{Found, find};
use super::strict;
use super::variants::{self, Variant};
use crate::check::Checker;
use cuda_image::__private::did_you_mean;
use cuda_image::__private::manifest::{HostFunction, HostSymbol, HostType, Library, LibraryState};
use cuda_image::Type;
use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Error, Expr, FnArg, ForeignItem, ForeignItemFn, ItemForeignMod, Lit, LitStr, Meta, Result, ReturnType};
use syn::{Signature, Token};

/// What is between the attribute's parentheses.
struct Options {
    library: LitStr,
    is_strict: bool,
    runtime: TokenStream,
}

pub fn checks(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let options = parse_options.parse2(options)?;
    let block: ItemForeignMod =
        syn::parse2(item).map_err(|error| Error::new(error.span(), "expected an `extern \"C\"` block"))?;
    let Found { library, dependencies: mut checks } = find(&options.library)?;
    if library.state != LibraryState::Described {
        return Ok(checks);
    }
    for item in &block.items {
        let ForeignItem::Fn(declared) = item else { continue };
        for Variant { conditions, declared } in variants::of(declared)? {
            let of_function = check_function(&options, &library, &declared).unwrap_or_else(Error::into_compile_error);
            checks.extend(quote!(#(#[cfg(#conditions)])* const _: () = { #of_function };));
        }
    }
    Ok(checks)
}

fn parse_options(input: ParseStream<'_>) -> Result<Options> {
    let library = input
        .parse()
        .map_err(|error| Error::new(error.span(), "say which library has the functions: `cuda_library(\"...\")`"))?;
    let mut options = Options { library, is_strict: false, runtime: quote!(::cuda_rt) };
    while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
        let option = Ident::parse_any(input)?;
        match option.to_string().as_str() {
            "strict" => options.is_strict = true,
            "crate" => {
                input.parse::<Token![=]>()?;
                options.runtime = input.parse::<syn::Path>()?.into_token_stream();
            }
            _ => return Err(Error::new(option.span(), "unknown option; use `strict` or `crate`")),
        }
    }
    Ok(options)
}

/// The symbol that a declaration links to.
struct Symbol {
    name: String,
    span: Span,
}

impl Symbol {
    /// `None` if a macro gives it.
    fn of(declared: &ForeignItemFn) -> Option<Self> {
        let Some(attribute) = declared.attrs.iter().find(|attribute| attribute.path().is_ident("link_name")) else {
            return Some(Self { name: declared.sig.ident.unraw().to_string(), span: declared.sig.ident.span() });
        };
        let Meta::NameValue(pair) = &attribute.meta else { return None };
        let Expr::Lit(syn::ExprLit { lit: Lit::Str(name), .. }) = &pair.value else { return None };
        // bindgen puts this before a name, to keep LLVM from decorating it.
        Some(Self { name: name.value().trim_start_matches('\u{1}').to_owned(), span: name.span() })
    }
}

fn check_function(options: &Options, library: &Library, declared: &ForeignItemFn) -> Result<TokenStream> {
    let Some(Symbol { name, span }) = Symbol::of(declared) else {
        return Err(Error::new(declared.sig.ident.span(), "its `link_name` cannot be checked; write it as a string"));
    };
    let exported = || {
        library.functions.iter().filter_map(|function| match &function.symbol {
            HostSymbol::Function(symbol) => Some((symbol.as_str(), function)),
            HostSymbol::Pointer(_) => None,
        })
    };
    if let Some((_, compiled)) = exported().find(|(symbol, _)| *symbol == name) {
        return check_signature(options, library, compiled, &declared.sig);
    }
    // The build has warned of both.
    if library.unbound.contains_key(&name) || library.has_unread_file {
        return Ok(TokenStream::new());
    }
    let hint = did_you_mean(&name, exported().map(|(symbol, _)| symbol));
    let message = format!(
        "the library `{}` defines no `extern \"C\"` function `{name}`{hint}\na function of another library needs a block of \
         its own",
        library.name
    );
    Err(Error::new(span, message))
}

fn check_signature(
    options: &Options,
    library: &Library,
    compiled: &HostFunction,
    declared: &Signature,
) -> Result<TokenStream> {
    let note = format!("the function is `{}`", compiled.signature);
    let written = parameter_types(declared)?;
    check_counts(compiled, declared, &written).map_err(|error| Error::new(error.span(), format!("{error}\n{note}")))?;

    let check = |what: &str, written: &syn::Type, expected: &HostType| {
        let written = without_lifetimes(written, declared);
        let checker = Checker {
            runtime: &options.runtime,
            types: &library.types,
            check_fields: true,
            subject: format!("{what} is `{}`", convention::spell(expected)),
            note: note.clone(),
            assertions: TokenStream::new(),
        };
        let mut comparison = Comparison { checker };
        let result = match options.is_strict {
            true => strict::check(&mut comparison, &written, expected),
            false => comparison.check(&written, expected),
        };
        result.map_or_else(Error::into_compile_error, |()| comparison.checker.assertions)
    };
    let mut checks = TokenStream::new();
    for (written, param) in written.iter().zip(&compiled.prototype.params) {
        checks.extend(check(&format!("the parameter `{}`", param.name), written, &param.ty));
    }

    let name = &compiled.name;
    let returns = &compiled.prototype.returns;
    let mismatch = |span: Span, text: String| Error::new(span, format!("`{name}` {text}\n{note}")).into_compile_error();
    checks.extend(match (written_result(declared), *returns == HostType::Value(Type::Void)) {
        (None, true) => TokenStream::new(),
        (Some(written), false) => check("the result", written, returns),
        (Some(written), true) => mismatch(written.span(), "returns nothing; remove the return type".to_owned()),
        (None, false) => {
            mismatch(declared.ident.span(), format!("returns `{}`; declare that", convention::spell(returns)))
        }
    });
    Ok(checks)
}

fn parameter_types(declared: &Signature) -> Result<Vec<&syn::Type>> {
    let mut types = Vec::new();
    for input in &declared.inputs {
        let FnArg::Typed(typed) = input else { return Err(Error::new_spanned(input, "a C function has no `self`")) };
        types.push(&*typed.ty);
    }
    Ok(types)
}

fn check_counts(compiled: &HostFunction, declared: &Signature, written: &[&syn::Type]) -> Result<()> {
    let HostFunction { name, prototype, .. } = compiled;
    let count = prototype.params.len();
    let parentheses = declared.paren_token.span.span();
    if written.len() != count {
        let span = written.get(count).map_or(parentheses, |first_extra| first_extra.span());
        return Err(Error::new(span, format!("`{name}` has {count} parameters, not {}", written.len())));
    }
    match (&declared.variadic, prototype.is_variadic) {
        (Some(rest), false) => Err(Error::new_spanned(rest, format!("`{name}` is not variadic; remove `...`"))),
        (None, true) => Err(Error::new(parentheses, format!("`{name}` is variadic; end its parameters with `...`"))),
        _ => Ok(()),
    }
}

/// `None` for a function that returns nothing, or never.
fn written_result(declared: &Signature) -> Option<&syn::Type> {
    let ReturnType::Type(_, ty) = &declared.output else { return None };
    match crate::user_type::ungrouped(ty) {
        syn::Type::Never(_) => None,
        syn::Type::Tuple(tuple) if tuple.elems.is_empty() => None,
        _ => Some(ty),
    }
}

/// The type with `'static` for each lifetime of the function's, so that it can be named outside the function.
fn without_lifetimes(ty: &syn::Type, function: &Signature) -> syn::Type {
    fn replace(tokens: TokenStream, lifetimes: &[&Ident]) -> TokenStream {
        let mut follows_tick = false;
        let replace_one = |token: TokenTree| {
            let is_lifetime =
                std::mem::replace(&mut follows_tick, matches!(&token, TokenTree::Punct(p) if p.as_char() == '\''));
            match token {
                TokenTree::Ident(name) if is_lifetime && lifetimes.contains(&&name) => {
                    Ident::new("static", name.span()).into()
                }
                TokenTree::Group(group) => {
                    let mut replaced = Group::new(group.delimiter(), replace(group.stream(), lifetimes));
                    replaced.set_span(group.span());
                    replaced.into()
                }
                other => other,
            }
        };
        tokens.into_iter().map(replace_one).collect()
    }
    let lifetimes: Vec<_> = function.generics.lifetimes().map(|param| &param.lifetime.ident).collect();
    syn::parse2(replace(ty.to_token_stream(), &lifetimes)).unwrap_or_else(|_| ty.clone())
}
