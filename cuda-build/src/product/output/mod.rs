//! Writes a bundle's files, and tells the macros where they are.

mod archive;
pub mod data_object;

use super::artifacts::Artifacts;
use crate::base::error::Result;
use crate::base::files::update;

use crate::base::{cargo, env};
use crate::plan::Plan;
use crate::runner::cache::Key;
use archive::Archive;
use cuda_image::__private::manifest::{LOCATION_VARIABLE, Location, Mapping, Storage};
use cuda_image::__private::{container, entry_bytes};
use cuda_image::{Arch, Fatbin};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

pub fn write(plan: &Plan, artifacts: &Artifacts) -> Result<()> {
    let path = plan.out_dir.join(format!("{}.fatbin", plan.name));
    update(&path, &artifacts.fatbin)?;
    write_each_arch(plan, &Fatbin::parse(&artifacts.fatbin)?)?;

    let id = id(plan, artifacts);
    let storage = if plan.external {
        Storage::External
    } else if let Some(archive) =
        archive::build(&env::target(), &Location::library(id), &artifacts.fatbin, &artifacts.table)
    {
        write_archive(plan, &archive)?;
        Storage::Archive { fatbin_len: artifacts.fatbin.len(), table_len: artifacts.table.len() }
    } else {
        Storage::Include(cargo::path_as_str(&path)?.to_owned())
    };
    announce(plan, artifacts, storage)
}

/// Puts the static library alone in a folder that the linker searches.
fn write_archive(plan: &Plan, archive: &Archive) -> Result<()> {
    let folder = plan.out_dir.join(format!("{}.link", plan.name));
    update(&folder.join(&archive.file_name), &archive.bytes)?;
    remove_where(&folder, |other| other != archive.file_name);
    cargo::directive("rustc-link-search", &format!("native={}", cargo::path_as_str(&folder)?))
}

/// Writes what the macros need to document a bundle that has no code.
pub fn write_absent(plan: &Plan, artifacts: &Artifacts) -> Result<()> {
    announce(plan, artifacts, Storage::Absent)
}

/// The table has the fatbin's hash. Equal code under two names is still two modules, each with its own variables.
fn id(plan: &Plan, artifacts: &Artifacts) -> u64 {
    // One program can hold two versions of a package, or one from two sources. Cargo gives each a folder of its own.
    let out_dir = env::unwatched("OUT_DIR").filter(|_| env::in_build_script()).unwrap_or_default();
    let cargo_unit = Path::new(&out_dir).parent().and_then(Path::file_name);
    let package = Key::lasting("bundle id").part(env::package()).part(env::package_version()).debug(cargo_unit);
    let digest = package.part(&plan.name).part(&artifacts.table).debug(plan.external).finish();
    digest.as_bytes().first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

fn announce(plan: &Plan, artifacts: &Artifacts, storage: Storage) -> Result<()> {
    let file = |extension: &str, bytes: &[u8]| {
        let path = plan.out_dir.join(format!("{}.{extension}", plan.name));
        update(&path, bytes).and_then(|()| cargo::path_as_str(&path).map(str::to_owned))
    };
    let manifest = file("manifest.json", &artifacts.manifest)?;
    let table = file("table", &artifacts.table)?;
    let location = Location { manifest, table, id: id(plan, artifacts), storage };

    tell_macros(plan, LOCATION_VARIABLE, &location.encode())
}

/// Tells the macros where a product is, in the variable that has its name after `prefix`, and what its types mean.
pub fn tell_macros(plan: &Plan, prefix: &str, location: &str) -> Result<()> {
    let variable = format!("{prefix}{}", plan.name);
    if plan.mapping != Mapping::default() {
        cargo::directive("rustc-env", &format!("{}={}", Mapping::variable(&variable), plan.mapping.encode()))?;
    }
    cargo::directive("rustc-env", &format!("{variable}={location}"))
}

fn write_each_arch(plan: &Plan, fatbin: &Fatbin<'_>) -> Result<()> {
    let archs: BTreeSet<_> = fatbin.entries().iter().map(|entry| entry.arch()).collect();
    for arch in &archs {
        let entries = fatbin.entries().iter().filter(|entry| entry.arch() == *arch).filter_map(entry_bytes);
        update(&plan.out_dir.join(format!("{}.{arch}.fatbin", plan.name)), &container(&Vec::from_iter(entries)))?;
    }
    let arch_of =
        |file: &str| file.strip_prefix(&plan.name)?.strip_prefix(".sm_")?.strip_suffix(".fatbin")?.parse::<Arch>().ok();
    remove_where(&plan.out_dir, |file| arch_of(file).is_some_and(|arch| !archs.contains(&arch)));
    Ok(())
}

/// Removes what an earlier build left. A file that stays does no harm.
pub fn remove_where(folder: &Path, is_outdated: impl Fn(&str) -> bool) {
    let Ok(entries) = fs::read_dir(folder) else { return };
    for entry in entries.flatten() {
        if is_outdated(&entry.file_name().to_string_lossy()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
