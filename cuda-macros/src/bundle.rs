//! Finds a bundle that the build script compiled, and embeds it in the program.
//!
//! cuda-build has set an environment variable for the bundle's name, which says where the bundle's files are.

use crate::files::Cache;
use crate::mapping::Mapping;
use cuda_image::__private::did_you_mean;
use cuda_image::__private::manifest::{LOCATION_VARIABLE, Location, Manifest, Storage};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use std::env;
use std::sync::Arc;
use syn::{Error, Result};

pub struct Bundle {
    pub name: String,
    pub manifest: Arc<Manifest>,
    pub mapping: Mapping,
    location: Location,
}

impl Bundle {
    /// The bundle that this crate's build script compiled under `name`. Errors point at `span`.
    pub fn find(name: &str, span: Span) -> Result<Self> {
        let Ok(encoded) = env::var(location_variable(name)) else {
            return Err(no_such_bundle(name, span));
        };
        let location = Location::decode(&encoded).map_err(|error| Error::new(span, error))?;
        static MANIFESTS: Cache<Manifest> = Cache::new();
        let manifest = MANIFESTS.read(&location.manifest, span, Manifest::parse)?;
        Ok(Self { name: name.to_owned(), manifest, mapping: Mapping::find(&location_variable(name), span)?, location })
    }

    /// Whether only documentation is being built, so that nothing is known of the kernels.
    pub fn is_absent(&self) -> bool {
        self.location.storage == Storage::Absent
    }

    /// An expression of the type `&'static cuda_rt::Bundle`.
    pub fn expression(&self, runtime: &TokenStream) -> TokenStream {
        let name = &self.name;
        let variable = location_variable(name);
        let Location { manifest: manifest_path, table: table_path, id, storage } = &self.location;

        let mut extern_block = TokenStream::new();
        let mut table = quote!(::core::include_bytes!(#table_path));
        let storage = match storage {
            Storage::Archive { fatbin_len, table_len } => {
                let library = Location::library(*id);
                let fatbin_symbol = format_ident!("{library}_fatbin");
                let table_symbol = format_ident!("{library}_table");
                extern_block = quote! {
                    #[link(name = #library, kind = "static")]
                    unsafe extern "C" {
                        safe static #fatbin_symbol: [::core::primitive::u8; #fatbin_len];
                        safe static #table_symbol: [::core::primitive::u8; #table_len];
                    }
                };
                table = quote!(&#table_symbol);
                quote!(Embedded(&#fatbin_symbol))
            }
            Storage::Include(fatbin_path) => quote!(Embedded(::core::include_bytes!(#fatbin_path))),
            Storage::External => quote!(External),
            Storage::NotFetched | Storage::Absent => quote!(Absent),
        };

        // The constants tell Cargo and compiler caches what this expansion depends on.
        let mapping = &self.mapping.dependency;
        quote!({
            #mapping
            const _: &[::core::primitive::u8] = ::core::include_bytes!(#manifest_path);
            const _: &::core::primitive::str = ::core::env!(#variable);
            #extern_block
            static BUNDLE: #runtime::Bundle = unsafe {
                #runtime::__private::bundle(#name, #id, #runtime::__private::Storage::#storage, #table)
            };
            &BUNDLE
        })
    }
}

/// The name of the environment variable that says where a bundle's files are.
fn location_variable(bundle_name: &str) -> String {
    format!("{LOCATION_VARIABLE}{bundle_name}")
}

fn no_such_bundle(name: &str, span: Span) -> Error {
    let compiled = compiled_names(LOCATION_VARIABLE);
    let remedy = if compiled.is_empty() {
        format!("; call `cuda_build::Build::new().file(...).compile({name:?})` in this crate's build.rs")
    } else {
        did_you_mean(name, compiled.iter().map(String::as_str))
    };
    Error::new(span, format!("the build script compiled no bundle `{name}`{remedy}"))
}

/// The names of what the build script has compiled, by the start of the variables that say where.
pub fn compiled_names(prefix: &str) -> Vec<String> {
    let mut names = Vec::new();
    for (variable, _) in env::vars_os() {
        if let Some(variable) = variable.to_str()
            && let Some(name) = variable.strip_prefix(prefix)
        {
            names.push(name.to_owned());
        }
    }
    names
}

/// What messages call the bundle with this name.
pub fn owner(name: &str) -> String {
    format!("the bundle `{name}`")
}
