//! A `#[cuda_kernel]` declaration, and the checks of its members that kernels and host functions share.

use super::options::Options;
use crate::check::Checker;
use crate::family::{Family, Member};
use crate::parameter::Parameter;
use cuda_image::__private::manifest::TypeDef;
use cuda_image::Type;
use proc_macro2::TokenStream;
use quote::ToTokens;
use std::collections::HashSet;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, ForeignItemFn, LitStr, Result};

/// The most members whose absence is reported one by one.
const MAX_MISSING: usize = 10;

pub struct Declaration<'a> {
    pub options: &'a Options,
    pub item: &'a ForeignItemFn,
    pub parameters: Vec<Parameter<'a>>,
    pub family: Family,
    /// The option `name`, or else the function's own.
    pattern: LitStr,
    /// The name of each member.
    names: Vec<String>,
}

/// A compiled kernel or host function, as the checks need it.
pub struct Compiled<'a> {
    pub name: &'a str,
    /// The last line of each message.
    pub note: String,
    pub types: &'a [TypeDef],
}

/// The errors and the assertions for rustc, of all the members.
#[derive(Default)]
pub struct Checks {
    pub tokens: TokenStream,
    /// The pairs of a written type and a compiled one that have been checked. Most members repeat them.
    checked: HashSet<(String, Type)>,
    /// What has an error already. One is enough, however many members would give it.
    faulty: HashSet<Subject>,
}

/// What an error is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Signature,
    Parameter(usize),
    Result,
}

impl Checks {
    pub fn report(&mut self, subject: Subject, error: Error) {
        if self.faulty.insert(subject) {
            self.tokens.extend(error.into_compile_error());
        }
    }
}

impl<'a> Declaration<'a> {
    pub fn new(options: &'a Options, item: &'a ForeignItemFn) -> Result<Self> {
        let signature = &item.sig;
        let family = Family::new(&options.each, &options.exceptions, &signature.generics)?;
        let parameters = signature.inputs.iter().map(Parameter::parse).collect::<Result<_>>()?;
        let own_name = || LitStr::new(&signature.ident.unraw().to_string(), signature.ident.span());
        let pattern = options.name.clone().unwrap_or_else(own_name);
        Ok(Self { options, item, parameters, names: family.names(&pattern)?, family, pattern })
    }

    /// What `find` gives for the name of each member. Each that it fails for is an error.
    pub fn find_members<T>(
        &self,
        checks: &mut Checks,
        find: impl Fn(&str) -> std::result::Result<T, String>,
    ) -> Vec<Option<T>> {
        let mut missing = Vec::new();
        let found = self.names.iter().map(|name| find(name).map_err(|error| missing.push(error)).ok()).collect();
        if missing.len() > MAX_MISSING {
            let more = missing.drain(MAX_MISSING..).count();
            missing.push(format!("{more} more members are missing"));
        }
        if !missing.is_empty() {
            if !self.family.keys.is_empty() {
                missing.push("every member must name one kernel or function; spell a value with `as`, or leave it out with `except(...)`".to_owned());
            }
            checks.tokens.extend(Error::new(self.pattern.span(), missing.join("\n")).into_compile_error());
        }
        found
    }

    /// Checks the parameters against a member's, which have these names and types.
    pub fn check_parameters(
        &self,
        checks: &mut Checks,
        member: &Member,
        compiled: &Compiled<'_>,
        params: &[(&str, &Type)],
    ) {
        let declared = &self.parameters;
        if declared.len() != params.len() {
            let span = match declared.get(params.len()) {
                Some(first_extra) => first_extra.name.span(),
                None => self.item.sig.paren_token.span.span(),
            };
            let Compiled { name, note, .. } = compiled;
            let message = format!("`{name}` has {} parameters, not {}\n{note}", params.len(), declared.len());
            return checks.report(Subject::Signature, Error::new(span, message));
        }
        for (index, (parameter, (name, expected))) in declared.iter().zip(params).enumerate() {
            let what = format!("the parameter `{name}`");
            if let Err(error) = self.check_type(checks, member, compiled, &what, parameter.ty, expected) {
                checks.report(Subject::Parameter(index), error);
            }
        }
    }

    /// Adds the assertions that the member's form of `written` can stand for `expected`.
    pub fn check_type(
        &self,
        checks: &mut Checks,
        member: &Member,
        compiled: &Compiled<'_>,
        what: &str,
        written: &syn::Type,
        expected: &Type,
    ) -> Result<()> {
        let written = self.family.substitute(member, written)?;
        if !checks.checked.insert((format!("{what} {}", written.to_token_stream()), expected.clone())) {
            return Ok(());
        }
        let mut checker = Checker {
            runtime: &self.options.runtime,
            types: compiled.types,
            // A contract must read the fields that the kernel reads.
            check_fields: self.options.check_fields || self.options.contract.is_some(),
            subject: format!("{what} is `{expected}`"),
            note: compiled.note.clone(),
            assertions: TokenStream::new(),
        };
        checker.check(&written, expected)?;
        checks.tokens.extend(checker.assertions);
        Ok(())
    }

    /// Markdown that lists the members.
    pub fn describe_members(&self) -> String {
        self.names.iter().map(|name| format!("\n- `` {} ``", name.replace(['\n', '\r', '`'], " "))).collect()
    }
}
