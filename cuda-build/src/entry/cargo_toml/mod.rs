//! Builds the bundles and libraries that a crate declares in the `[package.metadata.cuda]` of its `Cargo.toml`.

mod keys;
mod values;

use crate::base::error::{Error, Result, bail};
use crate::base::{env, watch};
use crate::entry::exit::exit_on_error;
use crate::plan;
use crate::product::batch;
use keys::ProductKeys;
use serde::Deserialize;
use toml::Table;
use values::Keys;

/// Builds the bundles declared in the crate's `Cargo.toml`, in one pool of jobs.
///
/// ```toml
/// [package.metadata.cuda.math]
/// files = ["kernels/*.cu"]
/// archs = "80;90a"
/// define = { TILE = 32 }
/// ```
///
/// The keys are the options of [`Build`](crate::Build). On failure it shows the error as Cargo shows errors, and ends the process.
pub fn compile_manifest() {
    exit_on_error(try_compile_manifest());
}

/// Like [`compile_manifest`], returning the error.
pub fn try_compile_manifest() -> Result<(), Error> {
    let path = env::crate_root().join("Cargo.toml");
    watch::path(&path)?;
    let text = std::fs::read_to_string(&path).map_err(Error::io("read", &path))?;
    let manifest: Table =
        text.parse().map_err(|error| Error::new(format!("cannot read {}: {error}", path.display())))?;
    let declared = manifest.get("package").and_then(|package| package.get("metadata")?.get("cuda")?.as_table());
    let Some(declared) = declared.filter(|declared| !declared.is_empty()) else {
        bail!("{} declares no bundle; add `[package.metadata.cuda.<name>]` with `files = [...]`", path.display());
    };

    let mut bundles = Vec::new();
    let mut libraries = Vec::new();
    for (name, table) in declared {
        let in_table = |error: &dyn ToString| {
            // toml names the key in a line of its own.
            let error = error.to_string().trim_end().replace('\n', ", ");
            Error::new(format!("cannot use `[package.metadata.cuda.{name}]` of Cargo.toml: {error}"))
        };
        let Keys(keys) = Keys::<ProductKeys>::deserialize(table.clone()).map_err(|error| in_table(&error))?;
        let settings = keys.to_build().map_err(|error| in_table(&error))?.settings;
        match (keys.each, keys.is_static) {
            (false, false) => bundles.push(plan::one(&settings, name)?),
            (true, false) => bundles.extend(plan::each(&settings)?),
            (false, true) => libraries.push(vec![plan::library(&settings, name)?]),
            (true, true) => return Err(in_table(&"give `each` or `static`, not both")),
        }
    }
    batch::build(&Vec::from_iter([bundles].into_iter().chain(libraries)))
}
