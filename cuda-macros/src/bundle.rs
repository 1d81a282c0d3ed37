//! Finding a bundle, and embedding it.

use cuda_image::__private::did_you_mean;
use cuda_image::__private::manifest::{LOCATION_VARIABLE, Location, Manifest, Storage};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fs};
use syn::{Error, Result};

pub struct Bundle {
    pub name: String,
    pub manifest: Arc<Manifest>,
    location: Location,
}

impl Bundle {
    /// The bundle that this crate's build script compiled under `name`.
    pub fn find(name: &str, span: Span) -> Result<Self> {
        let Ok(location) = env::var(format!("{LOCATION_VARIABLE}{name}")) else {
            let variables = env::vars_os().filter_map(|(variable, _)| variable.into_string().ok());
            let known: Vec<_> =
                variables.filter_map(|v| v.strip_prefix(LOCATION_VARIABLE).map(str::to_owned)).collect();
            let remedy = match &known[..] {
                [] => format!("; call `cuda_build::Build::new().file(...).compile({name:?})` in this crate's build.rs"),
                known => did_you_mean(name, known.iter().map(String::as_str)),
            };
            return Err(Error::new(span, format!("the build script compiled no bundle `{name}`{remedy}")));
        };
        let location = Location::decode(&location).map_err(|error| Error::new(span, error))?;
        let manifest = read_manifest(&location.manifest).map_err(|error| {
            Error::new(span, format!("cannot read {}: {error}; run `cargo clean` and build again", location.manifest))
        })?;
        Ok(Self { name: name.to_owned(), manifest, location })
    }

    /// Whether only documentation is being built, so that nothing is known of the kernels.
    pub fn is_absent(&self) -> bool {
        self.location.storage == Storage::Absent
    }

    /// An expression of the type `&'static Bundle`.
    pub fn expression(&self, rt: &TokenStream) -> TokenStream {
        let (name, Location { manifest, table, id, storage }) = (&self.name, &self.location);
        let variable = format!("{LOCATION_VARIABLE}{name}");
        let (mut items, mut table) = (TokenStream::new(), quote!(::core::include_bytes!(#table)));
        let storage = match storage {
            Storage::Archive(fatbin_len, table_len) => {
                let library = Location::library(*id);
                let [fatbin, table_symbol] = ["fatbin", "table"].map(|part| format_ident!("{library}_{part}"));
                items = quote! {
                    #[link(name = #library, kind = "static")]
                    unsafe extern "C" {
                        safe static #fatbin: [::core::primitive::u8; #fatbin_len];
                        safe static #table_symbol: [::core::primitive::u8; #table_len];
                    }
                };
                table = quote!(&#table_symbol);
                quote!(Embedded(&#fatbin))
            }
            Storage::Include(path) => quote!(Embedded(::core::include_bytes!(#path))),
            Storage::External => quote!(External),
            Storage::Absent => quote!(Absent),
        };
        // The two constants tell Cargo and compiler caches what this expansion depends on.
        quote!({
            const _: &[::core::primitive::u8] = ::core::include_bytes!(#manifest);
            const _: &::core::primitive::str = ::core::env!(#variable);
            #items
            static BUNDLE: #rt::Bundle = unsafe { #rt::__private::bundle(#name, #id, #rt::__private::Storage::#storage, #table) };
            &BUNDLE
        })
    }
}

/// A crate may declare hundreds of kernels from one manifest. An editor keeps us running while the file changes.
fn read_manifest(path: &str) -> std::result::Result<Arc<Manifest>, Box<dyn std::error::Error>> {
    type Parsed = (Vec<u8>, Arc<Manifest>);
    static PARSED: Mutex<BTreeMap<String, Parsed>> = Mutex::new(BTreeMap::new());
    let bytes = fs::read(path)?;
    let mut parsed = PARSED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, manifest)) = parsed.get(path).filter(|(known, _)| *known == bytes) {
        return Ok(manifest.clone());
    }
    let manifest = Arc::new(Manifest::parse(&bytes)?);
    parsed.insert(path.to_owned(), (bytes, manifest.clone()));
    Ok(manifest)
}
