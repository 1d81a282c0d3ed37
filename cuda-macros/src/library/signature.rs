//! Checks the signature of a function in an `extern` block against that of the compiled one.

use crate::check::{self, Forms, Place, Request, Rigor, parameter_names, spell};
use crate::user_type;
use cuda_image::__private::manifest::{HostFunction, HostType};
use cuda_image::Type;
use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use std::collections::HashSet;
use syn::spanned::Spanned;
use syn::{Error, FnArg, Pat, PatType, Result, ReturnType, Signature};

/// A function as the user has declared it.
pub struct Declared<'a> {
    pub signature: &'a Signature,
    pub rigor: Rigor,
    pub is_unchecked: bool,
    /// What is in the `cfg`s under which it is declared.
    pub conditions: &'a [TokenStream],
}

/// The errors, and the assertions for rustc. `compared` has the structs that earlier functions of the block have had checked.
pub fn check(
    forms: &mut Forms<'_>,
    compared: &mut HashSet<String>,
    declared: &Declared<'_>,
    compiled: &HostFunction,
) -> TokenStream {
    let Declared { signature, rigor, is_unchecked, conditions } = *declared;
    let HostFunction { name, prototype, .. } = compiled;
    let note = format!("the function is `{}`", compiled.signature);
    let written = match parameters(compiled, signature) {
        Ok(written) => written,
        Err(error) => return Error::new(error.span(), format!("{error}\n{note}")).into_compile_error(),
    };

    let mut compare = |what: &str, written: &syn::Type, cpp: &HostType, place: Place, is_marked: bool| {
        let is_of_struct = matches!(cpp, HostType::Value(ty) if !forms.fields_of(ty.leaf()).is_empty());
        let comparison = || {
            format!("{} {} {cpp:?} {place:?} {}", quote!(#(#conditions),*), quote!(#written), is_unchecked || is_marked)
        };
        if is_of_struct && !compared.insert(comparison()) {
            return TokenStream::new();
        }
        let request = Request {
            rust_type: &without_lifetimes(written, signature),
            span: if is_of_struct { under_pointers(written).span() } else { written.span() },
            cpp,
            subject: &format!("{what} is `{}`", spell(cpp)),
            note: &note,
            // Every crate has its own type for what a stream points to.
            rigor: if rigor == Rigor::Strict && *cpp == HostType::Stream { Rigor::Exact } else { rigor },
            place,
            is_unchecked: is_unchecked || is_marked,
        };
        request.assertion(forms)
    };
    let names: Vec<&str> = prototype.params.iter().map(|param| param.name.as_str()).collect();
    let mut checks = TokenStream::new();
    for (index, (written, param)) in written.iter().zip(&prototype.params).enumerate() {
        if let Pat::Ident(pattern) = &*written.pat
            && let Err(error) = parameter_names::check(&pattern.ident, index, &names, &note)
        {
            checks.extend(error.into_compile_error());
        }
        let is_marked = written.attrs.iter().any(check::is_unchecked);
        checks.extend(compare(
            &format!("the parameter `{}`", param.name),
            &written.ty,
            &param.ty,
            Place::ToCpp,
            is_marked,
        ));
    }

    let returns = &prototype.returns;
    let mismatch = |span: Span, text: String| Error::new(span, format!("`{name}` {text}\n{note}")).into_compile_error();
    if let ReturnType::Type(_, ty) = &signature.output
        && matches!(user_type::ungrouped(ty), syn::Type::Never(_))
        && !is_unchecked
    {
        checks.extend(mismatch(
            ty.span(),
            "may return, for all that can be checked; remove `!`, or mark the item `#[unchecked]`".to_owned(),
        ));
    }
    checks.extend(match (written_result(signature), *returns == HostType::Value(Type::Void)) {
        (None, true) => TokenStream::new(),
        (Some(written), false) => compare("the result", written, returns, Place::FromCpp, false),
        (Some(written), true) => mismatch(written.span(), "returns nothing; remove the return type".to_owned()),
        (None, false) => mismatch(signature.ident.span(), format!("returns `{}`; declare that", spell(returns))),
    });
    checks
}

fn under_pointers(written: &syn::Type) -> &syn::Type {
    user_type::as_pointer(user_type::ungrouped(written)).map_or(written, |pointer| under_pointers(pointer.pointee))
}

/// The declared parameters, if there are as many as C++ has.
fn parameters<'a>(compiled: &HostFunction, declared: &'a Signature) -> Result<Vec<&'a PatType>> {
    let mut written = Vec::new();
    for input in &declared.inputs {
        let FnArg::Typed(typed) = input else { return Err(Error::new_spanned(input, "a C function has no `self`")) };
        written.push(typed);
    }
    let HostFunction { name, prototype, .. } = compiled;
    let count = prototype.params.len();
    let parentheses = declared.paren_token.span.span();
    if written.len() != count {
        let span = written.get(count).map_or(parentheses, |first_extra| first_extra.ty.span());
        return Err(Error::new(span, format!("`{name}` has {count} parameters, not {}", written.len())));
    }
    match (&declared.variadic, prototype.is_variadic) {
        (Some(rest), false) => Err(Error::new_spanned(rest, format!("`{name}` is not variadic; remove `...`"))),
        (None, true) => Err(Error::new(parentheses, format!("`{name}` is variadic; end its parameters with `...`"))),
        _ => Ok(written),
    }
}

/// `None` for a function that returns nothing, or never.
fn written_result(declared: &Signature) -> Option<&syn::Type> {
    let ReturnType::Type(_, ty) = &declared.output else { return None };
    match user_type::ungrouped(ty) {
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
