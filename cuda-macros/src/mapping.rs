//! Reads what the build script has said that a product's C++ types mean in Rust.

use cuda_image::__private::manifest::{self, HostFunction, HostType, Library, TypeDef};
use cuda_image::__private::{canonical_name, did_you_mean, parse_type};
use cuda_image::Type;
use proc_macro2::{Span, TokenStream};
use quote::quote;
use std::collections::BTreeSet;
use syn::{Error, LitStr, Result};

/// The meanings for one bundle or library.
pub struct Mapping {
    types: Vec<MappedType>,
    statuses: Vec<Status>,
    plain_results: BTreeSet<String>,
    /// An item that tells compiler caches what an expansion depends on.
    pub dependency: TokenStream,
}

/// A Rust type that stands for a C++ struct or enum.
pub struct MappedType {
    cpp: String,
    pub rust: syn::Type,
    pub is_unchecked: bool,
}

/// A type of result that says whether a host function has failed.
pub struct Status {
    pub cpp: String,
    /// The function that turns one into a `Result`.
    pub check: syn::Path,
}

impl Mapping {
    /// `location_variable` says where the product is. The Rust gets `span`, and so do errors.
    pub fn find(location_variable: &str, span: Span) -> Result<Self> {
        let variable = manifest::Mapping::variable(location_variable);
        let written = std::env::var(&variable).ok().map(|text| manifest::Mapping::decode(&text));
        let manifest::Mapping { types, statuses, plain_results } =
            written.transpose().map_err(|error| Error::new(span, error))?.unwrap_or_default();

        let types = types.into_iter().map(|(cpp, rust)| {
            let parsed = parse(&rust.text, span, &format!("the `rust_type` of `{cpp}`"), "a type like `crate::Point`")?;
            Ok(MappedType { cpp, rust: parsed, is_unchecked: rust.is_unchecked })
        });
        let statuses = statuses.into_iter().map(|(cpp, check)| {
            let check = parse(&check, span, &format!("the `status` of `{cpp}`"), "a path like `crate::check`")?;
            Ok(Status { cpp, check })
        });
        Ok(Self {
            types: types.collect::<Result<_>>()?,
            statuses: statuses.collect::<Result<_>>()?,
            plain_results,
            dependency: quote!(
                const _: ::core::option::Option<&::core::primitive::str> = ::core::option_env!(#variable);
            ),
        })
    }

    pub fn type_for(&self, definition: &TypeDef) -> Option<&MappedType> {
        self.types.iter().find(|mapped| is_same_name(&mapped.cpp, &definition.name))
    }

    /// The status that the function returns, if it returns one.
    pub fn status_of(&self, function: &HostFunction) -> Option<&Status> {
        let mut statuses = self.statuses.iter().filter(|_| !self.plain_results.contains(&function.name));
        statuses.find(|status| status.is_result_of(function))
    }

    /// Fails for a status or a function that the library lacks. A misspelt one would let failures pass as values.
    pub fn check_against(&self, library: &Library, span: Span) -> Result<()> {
        let Library { name, functions, .. } = library;
        if let Some(Status { cpp, .. }) =
            self.statuses.iter().find(|status| !functions.iter().any(|one| status.is_result_of(one)))
        {
            let hint = did_you_mean(cpp, library.types.iter().map(|definition| definition.name.as_str()));
            let message = format!(
                "`{cpp}` is given as a `status`, but no function of the library `{name}` returns it{hint}\nfor a typedef, give \
                 the type that it stands for"
            );
            return Err(Error::new(span, message));
        }
        if let Some(unknown) = self.plain_results.iter().find(|plain| !functions.iter().any(|one| one.name == **plain))
        {
            let hint = did_you_mean(unknown, functions.iter().map(|function| function.name.as_str()));
            let message = format!(
                "`{unknown}` is given as a `plain_result`, but the library `{name}` has no such function{hint}"
            );
            return Err(Error::new(span, message));
        }
        Ok(())
    }
}

impl Status {
    fn is_result_of(&self, function: &HostFunction) -> bool {
        match &function.prototype.returns {
            HostType::Value(Type::Named { name, .. }) => is_same_name(&self.cpp, name),
            HostType::Value(Type::Void) => false,
            HostType::Value(other) => parse_type(self.cpp.trim()).fixed_width() == other.fixed_width(),
            _ => false,
        }
    }
}

fn is_same_name(written: &str, compiled: &str) -> bool {
    canonical_name(written.trim().trim_start_matches("::")) == canonical_name(compiled)
}

fn parse<T: syn::parse::Parse>(text: &str, span: Span, what: &str, expected: &str) -> Result<T> {
    LitStr::new(text, span).parse().map_err(|_| Error::new(span, format!("{what} is {text:?}; give {expected}")))
}
