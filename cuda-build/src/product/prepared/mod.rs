//! Reads and writes the bundles that a crate's author built in advance, so that its users need no toolkit.
//!
//! [`load`] takes a plan and tells whether the stored bundle still matches it. [`stage`] takes a bundle that was just
//! built, and hands it to `cargo fatbin prepare` with a record of what it was made from.

mod format;
mod format_1;
mod format_2;
mod origin;
mod shadows;
mod stored_sources;
mod tree;

use super::artifacts::Artifacts;
use super::pipeline::Resources;
use super::search;
use crate::base::error::{Error, Result, bail};
use crate::base::files::update;
use crate::base::{cargo, env, watch};
use crate::plan::{ArchOptions, PREPARE_VARIABLE, Plan, ProductKind};
use crate::stage::preprocess::Text;
use crate::toolkit::archs::{self, Request};
use crate::toolkit::{Search, Toolkit};
use cuda_image::__private::manifest::{Manifest, Origin};
use cuda_image::__private::{content_id, list};
use cuda_image::{Arch, EntryKind, Fatbin, Targets};
use format::Format;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

/// Where a crate keeps them.
pub const FOLDER: &str = "cuda-prepared";

/// Has a bundle used although it shows a sign of a wrong result.
const ACCEPT_VARIABLE: &str = "CUDA_BUILD_ACCEPT_PREPARED";

/// What a crate has prepared for one plan.
pub enum Prepared {
    Fresh(Artifacts),
    /// It can be used, but compiling could give something better.
    Doubtful {
        artifacts: Artifacts,
        doubt: String,
    },
    /// It cannot be used, for this reason.
    Stale(String),
    Absent,
}

/// What `cargo fatbin prepare` asks of this crate's build script.
struct Preparation {
    only_checks: bool,
    /// Where the bundles go.
    results: PathBuf,
}

impl Preparation {
    fn current() -> Option<Self> {
        let value = env::var(PREPARE_VARIABLE)?;
        let (mode, rest) = value.split_once(':')?;
        let (package, folder) = rest.split_once(':')?;
        if package != env::package() {
            return None;
        }
        Some(Self { only_checks: mode == "check", results: folder.into() })
    }
}

/// The list of architectures that holds. What is being prepared is for other machines, so its default ignores this one's GPU.
pub fn request(options: &ArchOptions, toolkit: &Toolkit) -> Result<Request> {
    let request = Request::new(options, Some(toolkit))?;
    if request.origin == archs::Origin::NativeDefault && Preparation::current().is_some() {
        return Request::declared(options);
    }
    Ok(request)
}

/// The architectures that the crate's bundles with this list were prepared for, if it has any such.
pub fn archs_of(options: &ArchOptions) -> Result<Option<BTreeSet<Arch>>> {
    let folder = env::crate_root().join(FOLDER);
    watch::path(&folder)?;
    let declared = Request::declared(options)?;
    let mut found: Option<BTreeSet<Arch>> = None;
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().ends_with(".manifest.json")
            && let Ok(json) = fs::read(entry.path())
            && let Ok(Manifest { archs, origin: Some(origin), .. }) = Manifest::parse(&json)
            && origin.archs.parse().is_ok_and(|before| declared.list == before)
        {
            // Format 1 has only the architectures of its images.
            let resolved =
                if origin.resolved_archs.is_empty() { BTreeSet::from_iter(archs) } else { origin.resolved_archs };
            found.get_or_insert_default().extend(resolved);
        }
    }
    Ok(found)
}

pub fn load(plan: &Plan) -> Result<Prepared> {
    if plan.product == ProductKind::Library {
        return Ok(Prepared::Absent);
    }
    let Some(Preparation { only_checks, results }) = Preparation::current() else {
        return if is_built_for_this_gpu(plan)? { Ok(Prepared::Absent) } else { read(plan) };
    };
    if !only_checks {
        return Ok(Prepared::Absent);
    }
    let artifacts = match read(plan)? {
        Prepared::Fresh(artifacts) => artifacts,
        Prepared::Doubtful { artifacts, doubt } => {
            cargo::warn(&doubt);
            artifacts
        }
        Prepared::Stale(why) => return Err(Error::new(why)),
        Prepared::Absent => bail!("the bundle `{}` is not prepared; run `cargo fatbin prepare`", plan.name),
    };
    write(&results, plan, &artifacts.fatbin, &artifacts.manifest)?;
    Ok(Prepared::Fresh(artifacts))
}

/// Whether `native` in the crate's default holds, and there is a toolkit to build it. `resolve` then names this machine's
/// architectures, so the script may have made choices that do not hold for the prepared ones.
fn is_built_for_this_gpu(plan: &Plan) -> Result<bool> {
    let Some(default) = &plan.archs.default else { return Ok(false) };
    Ok(Request::new(&plan.archs, None)?.origin == archs::Origin::CrateDefault
        && archs::names_a_gpu_here(default)
        && matches!(search::find_nvcc_for(&plan.out_dir), Ok(Search::Found(_))))
}

/// Hands a freshly built bundle to `cargo fatbin prepare`, if that is running.
pub fn stage(
    resources: &Resources,
    plan: &Plan,
    request: &Request,
    artifacts: &Artifacts,
    texts: &[Arc<Text<'_>>],
) -> Result<()> {
    let Some(Preparation { results, .. }) = Preparation::current() else { return Ok(()) };
    if request.text.to_lowercase().contains("native") {
        bail!(
            "the bundle `{}` cannot be prepared for `native`, which differs between machines; list the archs",
            plan.name
        );
    }
    let resolved_archs = request.targets_without_native(&resources.tools.toolkit)?.archs();
    let origin = Origin { resolved_archs, ..origin::record(resources, plan, request, texts) };
    texts.iter().try_for_each(|text| text.check_steady())?;
    let manifest = Manifest { origin: Some(origin), ..Manifest::parse(&artifacts.manifest)? };
    write(&results, plan, &artifacts.fatbin, manifest.to_json().as_bytes())
}

fn write(folder: &Path, plan: &Plan, fatbin: &[u8], manifest: &[u8]) -> Result<()> {
    update(&folder.join(format!("{}.fatbin", plan.name)), fatbin)?;
    update(&folder.join(format!("{}.manifest.json", plan.name)), manifest)
}

fn read(plan: &Plan) -> Result<Prepared> {
    let folder = env::crate_root().join(FOLDER);
    let manifest_file = format!("{}.manifest.json", plan.name);
    let fatbin_file = format!("{}.fatbin", plan.name);
    watch::path(&folder)?;
    for file in [&manifest_file, &fatbin_file].map(|file| folder.join(file)).iter().filter(|file| file.exists()) {
        watch::path(file)?;
    }
    let unreadable =
        |file: &str, error: &dyn std::fmt::Display| Ok(outdated(plan, &format!("{FOLDER}/{file}: {error}")));
    let json = match fs::read(folder.join(&manifest_file)) {
        Ok(json) => json,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Prepared::Absent),
        Err(error) => return unreadable(&manifest_file, &error),
    };
    let manifest = match Manifest::parse(&json) {
        Ok(manifest) => manifest,
        Err(error) => return unreadable(&manifest_file, &error),
    };
    match fs::read(folder.join(&fatbin_file)) {
        Ok(bytes) if format!("{:016x}", content_id(&bytes)) == manifest.fatbin_id => compare(plan, manifest, bytes),
        Ok(_) => unreadable(&fatbin_file, &"it is not the file that the manifest describes (is it a Git LFS pointer?)"),
        Err(error) => unreadable(&fatbin_file, &error),
    }
}

fn unusable(plan: &Plan, why: &str) -> Prepared {
    Prepared::Stale(format!("the prepared bundle `{}` cannot be used: {why}", plan.name))
}

fn outdated(plan: &Plan, why: &str) -> Prepared {
    unusable(plan, &format!("{why}; run `cargo fatbin prepare`"))
}

/// Compares a whole bundle with the plan, by the rules of its format.
fn compare(plan: &Plan, mut manifest: Manifest, bytes: Vec<u8>) -> Result<Prepared> {
    let origin = manifest.origin.take().unwrap_or_default();
    let fatbin = Fatbin::parse(&bytes)?;
    let format = Format::of(&manifest);
    let tree = format.tree(plan)?;
    let mismatch = |now: &Request| {
        let images = list(fatbin.entries().iter().map(|entry| entry.image()));
        format!("{} asks for `{}`, but it was built for `{}` ({images})", now.origin, now.text, origin.archs)
    };
    let was_built_for = |now: &Request| origin.archs.parse().is_ok_and(|before| now.list == before);
    let declared = Request::declared(&plan.archs)?;
    let request = Request::new(&plan.archs, None)?;

    let mut changes = changed_options(&origin, &format.describe(plan)?);
    if !was_built_for(&declared) {
        changes.push(mismatch(&declared));
    }
    changes.extend(origin::changed_files(&tree, &origin)?);
    if !changes.is_empty() {
        return Ok(outdated(plan, &changes.join(", and ")));
    }
    let named = request.list.named();
    let is_covered = was_built_for(&request) || (!request.list.has_presets() && has_all(plan, named, &fatbin));
    if !is_covered {
        return Ok(unusable(plan, &format!("{}; unset {} to use it", mismatch(&request), request.origin)));
    }

    let mut doubts = Vec::from_iter(lacking_in_dialect(plan, &request, &fatbin));
    if let Some(fault) = format.open(&mut manifest, plan, &tree, &origin)? {
        let doubt = format!("is in format {}, which may be wrong where {fault}", manifest.format);
        if !accepts_doubts() {
            let remedy =
                format!("prepare it again, install a toolkit, or set {ACCEPT_VARIABLE}=1 to use it all the same");
            return Ok(unusable(plan, &format!("it {doubt}; {remedy}")));
        }
        doubts.push(doubt);
    }
    let doubt = (!doubts.is_empty()).then(|| doubts.join(", and "));
    let artifacts = Artifacts::new(bytes, manifest);
    Ok(match doubt {
        Some(doubt) => Prepared::Doubtful { artifacts, doubt: format!("the prepared bundle `{}` {doubt}", plan.name) },
        None => Prepared::Fresh(artifacts),
    })
}

/// Whether a bundle with a sign of a wrong result may be used. Documentation runs no kernel, and a check must fail.
fn accepts_doubts() -> bool {
    Preparation::current().is_none()
        && (search::is_for_docs() || env::var(ACCEPT_VARIABLE).is_some_and(|value| env::is_on(&value)))
}

/// Says so if the list's own tool would make more of the request than the bundle has.
fn lacking_in_dialect(plan: &Plan, request: &Request, fatbin: &Fatbin<'_>) -> Option<String> {
    let named = request.list.named();
    let meant = request.in_dialect(named.clone());
    if meant == *named || has_all(plan, &meant, fatbin) {
        return None;
    }
    let cubins = meant.cubins.iter().map(ToString::to_string);
    let ptx = meant.ptx.iter().map(|arch| arch.virtual_name());
    Some(format!("lacks some of what {} stands for: {}", request.origin, list(cubins.chain(ptx))))
}

fn changed_options(origin: &Origin, now: &BTreeMap<String, Vec<String>>) -> Vec<String> {
    // A machine may set these for all its builds, and they change no code.
    const INERT: [&str; 6] = [
        "-allow-unsupported-compiler",
        "--allow-unsupported-compiler",
        "-Wno-deprecated-gpu-targets",
        "--Wno-deprecated-gpu-targets",
        "-w",
        "--disable-warnings",
    ];
    let matters = |option: &&String| !INERT.contains(&option.as_str());
    let change = |name: &String| match (origin.options.get(name), now.get(name)) {
        (Some(before), Some(now)) if before.iter().filter(matters).ne(now.iter().filter(matters)) => {
            Some(format!("the options of {name} were {before:?} but are {now:?}"))
        }
        (None, _) => Some(format!("{name} was added")),
        (_, None) => Some(format!("{name} was removed")),
        _ => None,
    };
    BTreeSet::from_iter(now.keys().chain(origin.options.keys())).into_iter().filter_map(change).collect()
}

/// Whether the bundle has every image that `targets` asks of its sources.
fn has_all(plan: &Plan, targets: &Targets, fatbin: &Fatbin<'_>) -> bool {
    let has = |kind, arch: Arch| {
        let is_needed = plan.inputs.iter().any(|input| input.is_built_for(arch));
        // A plain target gives way to its `a` or `f` one where the sources have code for that.
        let stands_for = |built: Arch| built.number() == arch.number() && built.suffix() >= arch.suffix();
        !is_needed || fatbin.entries().iter().any(|entry| entry.kind() == kind && stands_for(entry.arch()))
    };
    targets.cubins.iter().all(|&arch| has(EntryKind::Sass, arch))
        && targets.ptx.iter().all(|&arch| has(EntryKind::Ptx, arch))
}
