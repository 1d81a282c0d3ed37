//! Checks a declaration's parameters against those of a kernel or a host function.
//!
//! `launch` takes buffers where the declaration has pointers, so those and their `mut` are read from the syntax. What is under
//! them goes to the checks of layouts.

use super::declaration::Declaration;
use super::options::Product;
use crate::check::{Forms, Place, Request, Rigor, parameter_names};
use crate::contract::TENSOR_MAP;
use crate::family::Member;
use crate::user_type;
use cuda_image::__private::manifest::HostType;
use cuda_image::Type;
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::collections::HashSet;
use syn::spanned::Spanned;
use syn::{Error, Result};

/// A compiled kernel or host function, as the checks need it.
pub struct Compiled<'a> {
    pub name: &'a str,
    /// The last line of each message.
    pub note: String,
}

/// A parameter or a result.
pub struct Written<'a> {
    /// What messages call it.
    pub what: &'a str,
    pub ty: &'a syn::Type,
    pub is_unchecked: bool,
}

/// What an error is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Members,
    Signature,
    Parameter(usize),
    Result,
}

/// The errors and the assertions for rustc, of all the members.
pub struct Checks<'a> {
    declaration: &'a Declaration<'a>,
    forms: Forms<'a>,
    tokens: TokenStream,
    /// The pairs of a written type and a compiled one that have been checked. Most members repeat them.
    checked: HashSet<(String, Type)>,
    /// What has an error already. One is enough, however many members would give it.
    faulty: HashSet<Subject>,
}

impl<'a> Checks<'a> {
    pub fn new(declaration: &'a Declaration<'a>, forms: Forms<'a>) -> Self {
        Self { declaration, forms, tokens: TokenStream::new(), checked: HashSet::new(), faulty: HashSet::new() }
    }

    pub fn report(&mut self, subject: Subject, error: Error) {
        if self.faulty.insert(subject) {
            self.tokens.extend(error.into_compile_error());
        }
    }

    pub fn into_items(self) -> TokenStream {
        let (table, tokens) = (self.forms.into_table(), self.tokens);
        quote!(const _: () = { #table #tokens };)
    }

    /// Checks the parameters against a member's, which have these names and types.
    pub fn parameters(&mut self, member: &Member, compiled: &Compiled<'_>, params: &[(&str, &Type)]) {
        let Declaration { parameters: declared, item, .. } = self.declaration;
        let Compiled { name, note } = compiled;
        if declared.len() != params.len() {
            let span = declared.get(params.len()).map_or(item.sig.paren_token.span.span(), |extra| extra.name.span());
            let message = format!("`{name}` has {} parameters, not {}\n{note}", params.len(), declared.len());
            return self.report(Subject::Signature, Error::new(span, message));
        }
        let names: Vec<&str> = params.iter().map(|(name, _)| *name).collect();
        for (index, (parameter, (name, expected))) in declared.iter().zip(params).enumerate() {
            let what = format!("the parameter `{name}`");
            let written = Written { what: &what, ty: parameter.ty, is_unchecked: parameter.is_unchecked };
            let result = parameter_names::check(parameter.name, index, &names, note);
            if let Err(error) = result.and_then(|()| self.one(member, compiled, &written, expected)) {
                self.report(Subject::Parameter(index), error);
            }
        }
    }

    /// Checks that the member's form of `written` can stand for `expected`.
    pub fn one(
        &mut self,
        member: &Member,
        compiled: &Compiled<'_>,
        written: &Written<'_>,
        expected: &Type,
    ) -> Result<()> {
        let ty = self.declaration.family.substitute(member, written.ty)?;
        if !self.checked.insert((format!("{} {}", written.what, ty.to_token_stream()), expected.clone())) {
            return Ok(());
        }
        let subject = format!("{} is `{expected}`", written.what);
        let message = |requirement: &str| format!("{subject}, so {requirement}\n{}", compiled.note);
        if user_type::is_named(user_type::ungrouped(&ty), &["TensorMap"]) {
            let requirement = match (user_type::as_tensor_map(&ty), &self.declaration.options.product) {
                _ if !matches!(expected, Type::Named { name, .. } if name == TENSOR_MAP) => {
                    "this cannot be a tensor map"
                }
                (_, Product::Library(_)) => "this must be its generated type; only a kernel takes a `TensorMap`",
                (None, _) => {
                    "write its element and its dimensions, like `TensorMap<&[f32], 2>` or `TensorMap<&mut [f32], 2>`"
                }
                (Some(_), Product::Bundle(_)) => return Ok(()),
            };
            return Err(Error::new_spanned(&ty, message(requirement)));
        }
        let Some((value, expected)) = self.under_pointers(&ty, expected, &message)? else { return Ok(()) };
        let request = Request {
            rust_type: &syn::parse2(user_type::parameter_type(self.forms.runtime, value).tokens)?,
            span: value.span(),
            cpp: &HostType::Value(expected.clone()),
            subject: &subject,
            note: &compiled.note,
            rigor: Rigor::Exact,
            place: Place::Memory,
            is_unchecked: written.is_unchecked || self.declaration.is_unchecked,
        };
        self.tokens.extend(request.assertion(&mut self.forms));
        Ok(())
    }

    /// What the two types have under their pointers and arrays, unless C++ has `void` there.
    fn under_pointers<'t>(
        &mut self,
        written: &'t syn::Type,
        expected: &'t Type,
        message: &dyn Fn(&str) -> String,
    ) -> Result<Option<(&'t syn::Type, &'t Type)>> {
        let written = user_type::ungrouped(written);
        let requirement = match (expected, user_type::as_pointer(written), written) {
            (Type::Void, ..) => return Ok(None),
            (Type::ConstPointer(_), Some(pointer), _) if pointer.is_mutable => "the kernel only reads it; remove `mut`",
            (Type::MutPointer(_), Some(pointer), _) if !pointer.is_mutable => {
                "the kernel may write to it; make it `mut`"
            }
            (Type::ConstPointer(pointee) | Type::MutPointer(pointee), Some(pointer), _) => {
                return self.under_pointers(pointer.pointee, pointee, message);
            }
            (Type::ConstPointer(_) | Type::MutPointer(_), None, _) => {
                "this must be a pointer, written `&[T]`, `&mut [T]`, `*const T` or `*mut T`"
            }
            (Type::Array(element, len), _, syn::Type::Array(array)) => {
                let text = message(&format!("this array must have {len} elements"));
                let (written_len, len) = (&array.len, Literal::u64_unsuffixed(*len));
                self.tokens.extend(
                    quote_spanned!(written_len.span()=> const _: () = ::core::assert!((#written_len) == #len, "{}", #text);),
                );
                return self.under_pointers(&array.elem, element, message);
            }
            (Type::Untyped(_), ..) | (_, None, _) => return Ok(Some((written, expected))),
            _ => "this must not be a pointer",
        };
        Err(Error::new_spanned(written, message(requirement)))
    }
}
