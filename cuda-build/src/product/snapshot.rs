//! Keeps a crate's Rust from being compiled with the kernels of older sources.
//!
//! Cargo compares only times, so it misses an edit that comes with an old one, as Docker's `COPY` can bring. The macros
//! therefore compare the sources with a [`Snapshot`]. In a crate that has none of them, an edit of the Rust reruns the script.

use crate::base::error::{Error, Result};
use crate::base::files::write_atomically;
use crate::base::{cargo, env, watch};
use cuda_image::__private::manifest::{SNAPSHOT_VARIABLE, Snapshot, files_under};
use std::fs;
use std::path::Path;

const MACROS: [&str; 4] = ["include_fatbin!", "include_library!", "cuda_kernel(", "cuda_library("];

/// Records the sources of all that the build script has built so far.
pub fn write() -> Result<()> {
    let Some(out_dir) = env::unwatched("OUT_DIR").filter(|_| env::in_build_script()) else { return Ok(()) };
    let root = env::crate_root();
    let path = Path::new(&out_dir).join("cuda-sources.json");
    // It is written even if it is the same, because its time says what Cargo has seen.
    write_atomically(&path, Snapshot::take(&root, &watch::sources()).to_json().as_bytes())
        .map_err(Error::io("write", &path))?;
    cargo::directive("rustc-env", &format!("{SNAPSHOT_VARIABLE}={}", cargo::path_as_str(&path)?))?;
    watch_rust_without_macros(&root)
}

fn watch_rust_without_macros(root: &Path) -> Result<()> {
    let text = |path: &Path| fs::read_to_string(path).unwrap_or_default();
    let mut files = files_under(&root.join("src"));
    files.retain(|file| file.extension().is_some_and(|extension| extension == "rs"));
    if files.iter().map(|file| text(file)).any(|code| MACROS.iter().any(|name| code.contains(name))) {
        return Ok(());
    }
    // One that the script names may be one that it writes, as with bindgen, and must not rerun it.
    let script = text(&root.join("build.rs"));
    files.retain(|file| !script.contains(&*file.file_name().unwrap_or_default().to_string_lossy()));
    files.iter().try_for_each(|file| watch::time_of(file))
}
