//! Builds a library: a plan comes in, and out go a static library, the manifest that the macros read, and link lines for Cargo.
//!
//! ```text
//!       +-> the device stages, for each architecture -> fatbin -> object of data -+
//! .cu --+                                                                         +-> archive
//!       +-> host code -+-> object ------------------------------------------------+
//!                      +-> exports -> manifest, and the guards' object -----------+
//! ```

mod archive;
mod built;
mod compile;
mod join;
mod kept;
mod linking;
mod members;
mod modules;
mod prebuilt;
mod recipe;
mod same_types;

use super::nearer::{self, Survey, usual_targets};
use super::pipeline::Resources;
use super::{output, prepared, search};
use crate::base::error::{Result, bail};
use crate::base::files::update;
use crate::base::{cargo, env};
use crate::plan::{Input, Plan};
use crate::toolkit::Search;

pub use compile::{Compiled, build as compile};
use cuda_image::__private::manifest::{LIBRARY_VARIABLE, Library, LibraryState};
use linking::Libraries;
pub use recipe::LibraryRecipe;

/// A library, and the tools for it.
pub struct ToCompile<'a> {
    plan: &'a Plan,
    pub resources: Resources,
    libraries: Libraries,
    /// Those of the libraries that are static, whose device code may need a link.
    archives: Vec<Input>,
}

impl<'a> ToCompile<'a> {
    /// Opens the toolkit. Documentation is built without one, and then nothing is left to do.
    pub fn open(plan: &'a Plan) -> Result<Option<Self>> {
        let nvcc = match search::find_nvcc_for(&plan.out_dir)? {
            Search::Missing(_) if search::is_for_docs() => {
                cargo::warn(&format!("{} is not built, because DOCS_RS is set and there is no toolkit", plan.title()));
                return write_absent(plan).map(|()| None);
            }
            search => search.required()?,
        };
        let resources = Resources::open(&nvcc, &[plan])?;
        let toolkit = &resources.tools.toolkit;
        if toolkit.host.stands_in {
            bail!("{} needs a C++ compiler for {}; install one, or set NVCC_CCBIN", plan.title(), env::target());
        }
        // A missing library is reported before its header would be.
        let libraries = Libraries::find(plan, toolkit)?;
        let archives = libraries.archives().map(Input::of_archive).collect::<Result<_>>()?;
        Ok(Some(Self { plan, resources, libraries, archives }))
    }

    pub fn recipe(&self, most_jobs: Option<usize>) -> Result<LibraryRecipe<'_>> {
        let Self { plan, resources, archives, .. } = self;
        let tools = &resources.tools;
        let request = prepared::request(&plan.archs, &tools.toolkit)?;
        let usual = LibraryRecipe::new(plan, archives, usual_targets(plan, &request, &tools.toolkit)?, tools)?;
        let survey = Survey { resources, plan, request: &request, usual: &usual.targets, recipes: &usual.modules };
        let targets = nearer::run(&[survey], most_jobs)?.remove(0);
        let recipe = if targets == usual.targets { usual } else { LibraryRecipe::new(plan, archives, targets, tools)? };
        for left_out in &recipe.left_out {
            cargo::warn(&format!(
                "{} is left out: it is limited to archs that are not being built",
                left_out.input.label
            ));
        }
        Ok(recipe)
    }

    /// Writes the library, and tells Cargo and the macros of it.
    pub fn finish(&self, recipe: &LibraryRecipe<'_>, compiled: &Compiled) -> Result<()> {
        for warning in &compiled.warnings {
            cargo::warn(warning);
        }
        let archive = archive::write(self.plan, &self.resources.tools, &compiled.built.members)?;
        self.libraries.tell_cargo(recipe, &self.resources.tools, &archive, &compiled.built.needs)?;
        announce(self.plan, &compiled.built.manifest)
    }
}

/// Writes the manifest of a library that is not built.
pub fn write_absent(plan: &Plan) -> Result<()> {
    let library = Library { name: plan.name.clone(), state: LibraryState::Absent, ..Library::default() };
    announce(plan, &library.to_json())
}

/// Tells the macros where the manifest is.
fn announce(plan: &Plan, manifest: &str) -> Result<()> {
    let path = plan.out_dir.join(format!("{}.library.json", plan.name));
    update(&path, manifest.as_bytes())?;
    output::tell_macros(plan, LIBRARY_VARIABLE, cargo::path_as_str(&path)?)
}
