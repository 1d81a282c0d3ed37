//! Writes a bundle's files, and tells the macros where they are.

pub mod archive;
pub mod data_object;

use super::artifacts::Description;
use crate::base::error::Result;
use crate::base::files::{update, update_spliced};
use crate::base::spliced::Spliced;
use crate::base::{cargo, env};
use crate::plan::Plan;
use crate::runner::cache::Key;
use archive::Member;
use cuda_image::__private::manifest::{LOCATION_VARIABLE, Location, Mapping, Storage};
use cuda_image::__private::{container_header, entry_bytes};
use cuda_image::{Arch, Fatbin};
use data_object::{Data, Holds};
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// A bundle's fatbin, and a fatbin of each architecture's entries.
pub struct DeviceCode<'a> {
    pub whole: Spliced<'a>,
    pub by_arch: BTreeMap<Arch, Spliced<'a>>,
}

impl<'a> DeviceCode<'a> {
    pub fn of(bytes: &'a [u8]) -> Result<Self> {
        let mut entries: BTreeMap<Arch, Spliced<'_>> = BTreeMap::new();
        for entry in Fatbin::parse(bytes)?.entries() {
            entries.entry(entry.arch()).or_default().append(Spliced::of_bytes(entry_bytes(entry).unwrap_or_default()));
        }
        let by_arch = entries.into_iter().map(|(arch, entries)| (arch, fatbin_of(entries))).collect();
        Ok(Self { whole: Spliced::of_bytes(bytes), by_arch })
    }
}

/// The fatbin that has these entries.
pub fn fatbin_of(entries: Spliced<'_>) -> Spliced<'_> {
    let mut fatbin = Spliced::of_bytes(container_header(entries.size() as usize));
    fatbin.append(entries);
    fatbin
}

pub fn write(plan: &Plan, code: DeviceCode<'_>, description: &Description) -> Result<()> {
    let path = plan.out_dir.join(format!("{}.fatbin", plan.name));
    update_spliced(&path, &code.whole)?;
    write_each_arch(plan, &code.by_arch)?;

    let library = Location::library(id(plan, description));
    let fatbin_len = code.whole.size() as usize;
    let data = vec![
        Data { symbol: format!("{library}_fatbin"), holds: Holds::Fatbin, content: code.whole },
        Data {
            symbol: format!("{library}_table"),
            holds: Holds::Other,
            content: Spliced::of_bytes(&description.table),
        },
    ];
    let storage = match Member::of_data("bundle.o", &env::target(), data) {
        _ if plan.external => Storage::External,
        Some(member) => {
            write_archive(plan, &library, member)?;
            Storage::Archive { fatbin_len, table_len: description.table.len() }
        }
        None => Storage::Include(cargo::path_as_str(&path)?.to_owned()),
    };
    announce(plan, description, storage)
}

/// Puts the static library alone in a folder that the linker searches. However many macro calls name it, the linker takes its
/// one object once.
fn write_archive(plan: &Plan, library: &str, member: Member<'_>) -> Result<()> {
    let folder = plan.out_dir.join(format!("{}.link", plan.name));
    let file_name = archive::file_name(&env::target(), library);
    update_spliced(&folder.join(&file_name), &archive::build(vec![member]))?;
    remove_where(&folder, |other| other != file_name);
    cargo::directive("rustc-link-search", &format!("native={}", cargo::path_as_str(&folder)?))
}

/// The table has the fatbin's hash. Equal code under two names is still two modules, each with its own variables.
fn id(plan: &Plan, description: &Description) -> u64 {
    // One program can hold two versions of a package, or one from two sources. Cargo gives each a folder of its own.
    let out_dir = env::unwatched("OUT_DIR").filter(|_| env::in_build_script()).unwrap_or_default();
    let cargo_unit = Path::new(&out_dir).parent().and_then(Path::file_name);
    let package = Key::lasting("bundle id").part(env::package()).part(env::package_version()).debug(cargo_unit);
    let digest = package.part(&plan.name).part(&description.table).debug(plan.external).finish();
    digest.as_bytes().first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

/// Writes what the macros read.
pub fn announce(plan: &Plan, description: &Description, storage: Storage) -> Result<()> {
    let file = |extension: &str, bytes: &[u8]| {
        let path = plan.out_dir.join(format!("{}.{extension}", plan.name));
        update(&path, bytes).and_then(|()| cargo::path_as_str(&path).map(str::to_owned))
    };
    let manifest = file("manifest.json", &description.manifest)?;
    let table = file("table", &description.table)?;
    let location = Location { manifest, table, id: id(plan, description), storage };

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

fn write_each_arch(plan: &Plan, fatbins: &BTreeMap<Arch, Spliced<'_>>) -> Result<()> {
    for (arch, fatbin) in fatbins {
        update_spliced(&plan.out_dir.join(format!("{}.{arch}.fatbin", plan.name)), fatbin)?;
    }
    let arch_of =
        |file: &str| file.strip_prefix(&plan.name)?.strip_prefix(".sm_")?.strip_suffix(".fatbin")?.parse::<Arch>().ok();
    remove_where(&plan.out_dir, |file| arch_of(file).is_some_and(|arch| !fatbins.contains_key(&arch)));
    Ok(())
}

/// Removes what an earlier build left. A file that stays does no harm.
fn remove_where(folder: &Path, is_outdated: impl Fn(&str) -> bool) {
    let Ok(entries) = fs::read_dir(folder) else { return };
    for entry in entries.flatten() {
        if is_outdated(&entry.file_name().to_string_lossy()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
