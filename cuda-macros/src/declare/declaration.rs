//! A `#[cuda_kernel]` declaration, and the search for its members that kernels and host functions share.

use super::options::Options;
use crate::family::Family;
use crate::parameter::Parameter;
use syn::ext::IdentExt;
use syn::{Error, ForeignItemFn, LitStr, Result};

/// The most members whose absence is reported one by one.
const MAX_MISSING: usize = 10;

pub struct Declaration<'a> {
    pub options: &'a Options,
    pub item: &'a ForeignItemFn,
    pub parameters: Vec<Parameter<'a>>,
    pub family: Family,
    /// Whether the whole declaration is marked `#[unchecked]`.
    pub is_unchecked: bool,
    /// The option `name`, or else the function's own.
    pattern: LitStr,
    /// The name of each member.
    names: Vec<String>,
}

impl<'a> Declaration<'a> {
    pub fn new(options: &'a Options, item: &'a ForeignItemFn, is_unchecked: bool) -> Result<Self> {
        let signature = &item.sig;
        let family = Family::new(&options.each, &options.exceptions, &signature.generics)?;
        let parameters = signature.inputs.iter().map(Parameter::parse).collect::<Result<_>>()?;
        let own_name = || LitStr::new(&signature.ident.unraw().to_string(), signature.ident.span());
        let pattern = options.name.clone().unwrap_or_else(own_name);
        Ok(Self { options, item, parameters, names: family.names(&pattern)?, family, pattern, is_unchecked })
    }

    /// What `find` gives for the name of each member. Each that it fails for is an error.
    pub fn find_members<T>(
        &self,
        report: impl FnOnce(Error),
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
            report(Error::new(self.pattern.span(), missing.join("\n")));
        }
        found
    }

    /// Markdown that lists the members.
    pub fn describe_members(&self) -> String {
        self.names.iter().map(|name| format!("\n- `` {} ``", name.replace(['\n', '\r', '`'], " "))).collect()
    }
}
