//! Finds a library that the build script compiled.

use crate::bundle::compiled_names;
use crate::files::Cache;
use crate::mapping::Mapping;
use cuda_image::__private::did_you_mean;
use cuda_image::__private::manifest::{LIBRARY_VARIABLE, Library, LibraryState};
use proc_macro2::TokenStream;
use quote::quote;
use std::env;
use std::sync::Arc;
use syn::{Error, LitStr, Result};

pub struct Found {
    pub library: Arc<Library>,
    pub mapping: Mapping,
    /// Items that tell Cargo and compiler caches what an expansion depends on.
    pub dependencies: TokenStream,
}

pub fn find(name: &LitStr) -> Result<Found> {
    let variable = format!("{LIBRARY_VARIABLE}{}", name.value());
    let Ok(path) = env::var(&variable) else { return Err(no_such_library(name)) };
    static LIBRARIES: Cache<Library> = Cache::new();
    let library = LIBRARIES.read(&path, name.span(), Library::parse)?;
    let mapping = Mapping::find(&variable, name.span())?;
    if library.state == LibraryState::Described && !library.has_unread_file {
        mapping.check_against(&library, name.span())?;
    }
    let on_mapping = &mapping.dependency;
    let dependencies = quote! {
        #on_mapping
        const _: &[::core::primitive::u8] = ::core::include_bytes!(#path);
        const _: &::core::primitive::str = ::core::env!(#variable);
    };
    Ok(Found { library, mapping, dependencies })
}

/// What messages call the library.
pub fn owner(library: &Library) -> String {
    format!("the library `{}`", library.name)
}

fn no_such_library(literal: &LitStr) -> Error {
    let name = literal.value();
    let compiled = compiled_names(LIBRARY_VARIABLE);
    let remedy = if compiled.is_empty() {
        format!("; call `cuda_build::Build::new().file(...).compile_static({name:?})` in this crate's build.rs")
    } else {
        did_you_mean(&name, compiled.iter().map(String::as_str))
    };
    Error::new(literal.span(), format!("the build script compiled no library `{name}`{remedy}"))
}
