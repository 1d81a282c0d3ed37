//! A `#[cuda_kernel]` declaration, and the search for its members that kernels and host functions share.

use super::options::{Options, Product};
use crate::bundle::Bundle;
use crate::family::{Compiled, Family};
use crate::library;
use crate::parameter::Parameter;
use cuda_image::__private::manifest::LibraryState;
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

/// The names of the product's kernels or functions, unless it is only being documented.
fn compiled_names(product: &Product) -> Result<Option<Vec<String>>> {
    Ok(match product {
        Product::Bundle(name) => {
            let bundle = Bundle::find(&name.value(), name.span())?;
            (!bundle.is_absent())
                .then(|| bundle.manifest.kernels.iter().map(|kernel| kernel.info.name().to_owned()).collect())
        }
        Product::Library(name) => {
            let library = library::find(name)?.library;
            let names =
                library.functions.iter().flat_map(|function| [function.name.clone(), function.cpp_name.clone()]);
            (library.state == LibraryState::Described).then(|| names.collect())
        }
    })
}

impl<'a> Declaration<'a> {
    pub fn new(options: &'a Options, item: &'a ForeignItemFn, is_unchecked: bool) -> Result<Self> {
        let signature = &item.sig;

        let parameters = signature.inputs.iter().map(Parameter::parse).collect::<Result<_>>()?;
        let own_name = || LitStr::new(&signature.ident.unraw().to_string(), signature.ident.span());
        let pattern = options.name.clone().unwrap_or_else(own_name);
        let names =
            if options.each.iter().any(|axis| axis.rows.is_empty()) { compiled_names(&options.product)? } else { None };
        let compiled = Compiled { names, pattern: &pattern, generics: &signature.generics, runtime: &options.runtime };
        let family =
            Family::new(&options.each, compiled.complete(&options.each)?, &options.exceptions, &signature.generics)?;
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
