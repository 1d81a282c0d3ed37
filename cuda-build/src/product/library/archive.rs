//! Writes a library's archive and its manifest.
//!
//! Cargo gets the archive under a name that has the hash of its content, because sccache does not hash every archive that a crate
//! links. It is also written under the plan's own name, for `#[link]` attributes and other tools.

use crate::base::error::{Error, Result};
use crate::base::files::{update, update_spliced};
use crate::base::{cargo, env};
use crate::plan::Plan;
use crate::product::output;
use crate::product::output::archive::{self, Member};
use crate::runner::cache::Digest;
use cuda_image::__private::manifest::LIBRARY_VARIABLE;
use std::fs;
use std::path::{Path, PathBuf};

/// Whether the plan's own name is given to an archive too. Whatever else the program links would find that in the place of a
/// library of the system's.
#[derive(Clone, Copy, PartialEq)]
pub enum PlainName {
    Free,
    OfTheSystem,
}

/// Writes the archive and has Cargo link it. It gives the archive's folder, which is new in each build.
pub fn link(plan: &Plan, members: Vec<Member<'_>>, content: Digest, plain_name: PlainName) -> Result<PathBuf> {
    let target = env::target();
    let name = format!("{}-{}", plan.name, &content.to_hex()[..16]);
    let folder = plan.out_dir.join(format!("{}.libraries", plan.name));
    let _ = fs::remove_dir_all(&folder);
    let hashed = folder.join(archive::file_name(&target, &name));
    update_spliced(&hashed, &archive::build(members))?;
    search(&folder)?;

    let plain = plan.out_dir.join(archive::file_name(&target, &plan.name));
    let _ = fs::remove_file(&plain);
    if plain_name == PlainName::Free {
        fs::copy(&hashed, &plain).map_err(Error::io("write", &plain))?;
        search(&plan.out_dir)?;
    }
    // With MSVC, nothing else would keep the files that have a static initialiser.
    let kind = if plan.link.whole_archive || target.ends_with("msvc") { "static:+whole-archive" } else { "static" };
    cargo::link_library(&format!("{kind}={name}"));
    Ok(folder)
}

/// Has the linker look for libraries in a folder.
pub fn search(folder: &Path) -> Result<()> {
    cargo::directive("rustc-link-search", &format!("native={}", cargo::path_as_str(folder)?))
}

/// Writes the manifest, and tells the macros where it is.
pub fn announce(plan: &Plan, manifest: &str) -> Result<()> {
    let path = plan.out_dir.join(format!("{}.library.json", plan.name));
    update(&path, manifest.as_bytes())?;
    output::tell_macros(plan, LIBRARY_VARIABLE, cargo::path_as_str(&path)?)
}
