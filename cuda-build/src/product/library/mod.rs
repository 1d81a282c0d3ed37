//! Builds a library: a plan comes in, and out go a static library, the manifest that the macros read, and link lines for Cargo.
//!
//! ```text
//!       +-> the device stages, for each architecture -> fatbin -> object of data -+
//! .cu --+                                                                         +-> archive
//!       +-> host code -+-> object ------------------------------------------------+
//!                      +-> exports -> manifest, and the guards' object -----------+
//! ```

mod built;
mod compile;
mod join;
mod kept;
mod linking;
mod members;
mod modules;
mod recipe;

use super::pipeline::{Pipeline, Resources};
use super::{output, search};
use crate::base::error::{Error, Result, bail};
use crate::base::files::update;
use crate::base::{cargo, env};
use crate::plan::Plan;
use crate::toolkit::Search;
use built::ArchiveMember;
use cuda_image::__private::manifest::{LIBRARY_VARIABLE, Library, LibraryState};
use linking::Libraries;
use recipe::LibraryRecipe;

pub fn build(plan: &Plan) -> Result<()> {
    output::claim(plan)?;
    let nvcc = match search::find_nvcc_for(plan)? {
        Search::Missing(_) if search::is_for_docs() => return write_absent(plan),
        search => search.required()?,
    };
    let resources = Resources::open(&nvcc, &[plan])?;
    let tools = &resources.tools;
    if tools.toolkit.host.stands_in {
        bail!("{} needs a C++ compiler for {}; install one, or set NVCC_CCBIN", plan.title(), env::target());
    }
    // A missing library is reported before its header would be.
    let libraries = Libraries::find(plan, &tools.toolkit)?;
    let recipe = LibraryRecipe::new(plan, tools)?;
    for left_out in &recipe.left_out {
        cargo::warn(&format!("{} is left out: it is limited to archs that are not being built", left_out.input.label));
    }

    let pipeline = Pipeline::new(&resources);
    let compiled =
        pipeline.scheduler.run(compile::build(&pipeline, &recipe)).map_err(|error| recipe.with_remedy(error))?;
    for warning in &compiled.warnings {
        cargo::warn(warning);
    }
    archive(plan, &compiled.built.members)?;
    libraries.tell_cargo(&recipe, tools, &compiled.built.needs)?;
    announce(plan, &compiled.built.manifest)
}

/// Lets documentation build without a toolkit.
fn write_absent(plan: &Plan) -> Result<()> {
    cargo::warn(&format!("{} is not built, because DOCS_RS is set and there is no toolkit", plan.title()));
    let library = Library { name: plan.name.clone(), state: LibraryState::Absent, ..Library::default() };
    announce(plan, &library.to_json())
}

/// Tells the macros where the manifest is.
fn announce(plan: &Plan, manifest: &str) -> Result<()> {
    let path = plan.out_dir.join(format!("{}.library.json", plan.name));
    update(&path, manifest.as_bytes())?;
    cargo::directive("rustc-env", &format!("{LIBRARY_VARIABLE}{}={}", plan.name, cargo::path_as_str(&path)?))
}

/// The cc crate knows the target's archiver, and the variables that choose another.
fn archive(plan: &Plan, members: &[ArchiveMember]) -> Result<()> {
    let folder = plan.out_dir.join(format!("{}.objects", plan.name));
    let mut archiver = cc::Build::new();
    archiver.target(&env::target()).host(&env::host()).opt_level(0).debug(false);
    archiver.out_dir(&plan.out_dir).cargo_metadata(false);
    for ArchiveMember { name, object } in members {
        update(&folder.join(name), object)?;
        archiver.object(folder.join(name));
    }
    output::remove_where(&folder, |file| members.iter().all(|member| member.name != file));
    archiver.try_compile(&plan.name).map_err(|error| Error::new(format!("cannot archive {}: {error}", plan.title())))
}
