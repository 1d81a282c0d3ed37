//! Builds the bundles and libraries of one call on one pool of jobs, so that no core idles between them.
//!
//! [`Order`]s come in. Each has its own tools, since their flags may choose different host compilers.

use super::bundle::{self, BundleRecipe, Bundles};
use super::compile_commands;
use super::library::{self, Compiled, LibraryRecipe};
use super::names::Names;
use super::pipeline::{Pipeline, Resources};
use super::snapshot;
use crate::base::cargo;
use crate::base::error::{Error, Result};
use crate::plan::{Plan, Product};
use crate::runner::{Scheduler, all, both};
use std::cell::Cell;
use std::rc::Rc;

/// Products that share their tools.
pub enum Order {
    Bundles(Vec<Plan>),
    Library(Box<Plan>),
}

impl Order {
    fn plans(&self) -> &[Plan] {
        match self {
            Self::Bundles(plans) => plans,
            Self::Library(plan) => std::slice::from_ref(plan),
        }
    }
}

struct BundleWork<'a> {
    resources: &'a Resources,
    recipes: Vec<BundleRecipe<'a>>,
}

struct LibraryWork<'a> {
    library: &'a library::ToCompile<'a>,
    recipe: LibraryRecipe<'a>,
}

struct Outcome {
    bundle_warnings: Vec<String>,
    /// In the order of the work.
    libraries: Vec<Compiled>,
}

pub fn build(orders: &[Order]) -> Result<()> {
    let plans = || orders.iter().flat_map(Order::plans);
    if let Some(results) = compile_commands::wanted_in() {
        return orders.iter().try_for_each(|order| compile_commands::write(order.plans(), &results));
    }

    let names = Names::claim(plans())?;
    let most_jobs = plans().filter_map(|plan| plan.jobs).min();
    let mut bundles = Vec::new();
    let mut libraries = Vec::new();
    for order in orders {
        match order {
            Order::Bundles(plans) => bundles.push(Bundles::open(plans)?),
            Order::Library(plan) => libraries.extend(library::ToCompile::open(plan)?),
        }
    }
    let mut bundle_work = Vec::new();
    for to_compile in bundles.iter().filter_map(|bundles| bundles.to_compile.as_ref()) {
        bundle_work.push(BundleWork { resources: &to_compile.resources, recipes: to_compile.recipes(most_jobs)? });
    }
    let mut library_work = Vec::new();
    for library in &libraries {
        library_work.push(LibraryWork { library, recipe: library.recipe(most_jobs)? });
    }

    let outcome = compile(&bundle_work, &library_work, most_jobs)?;
    for warning in &outcome.bundle_warnings {
        cargo::warn(warning);
    }
    bundles.iter().try_for_each(Bundles::finish)?;
    // The linker gets them in the order that they were given in.
    for (LibraryWork { library, recipe }, compiled) in library_work.iter().zip(&outcome.libraries) {
        library.finish(recipe, compiled)?;
    }
    names.keep();
    snapshot::write()
}

fn compile<'env>(
    bundles: &'env [BundleWork<'env>],
    libraries: &'env [LibraryWork<'env>],
    most_jobs: Option<usize>,
) -> Result<Outcome> {
    let scheduler = Rc::new(Scheduler::new(most_jobs));
    let failed_library = Cell::new(None);
    let compile_bundles = async |work: &'env BundleWork<'env>| {
        bundle::compile_all(&Pipeline::new(work.resources, &scheduler, Product::Bundle), &work.recipes).await
    };
    let compile_library = async |work: &'env LibraryWork<'env>| {
        let pipeline = Pipeline::new(&work.library.resources, &scheduler, Product::Library);
        library::compile(&pipeline, &work.recipe).await.inspect_err(|_| failed_library.set(Some(&work.recipe)))
    };
    let abandon = |_: &Error| {
        let of_libraries = libraries.iter().map(|work| &work.library.resources);
        for resources in bundles.iter().map(|work| work.resources).chain(of_libraries) {
            resources.tools.runner.abandon();
        }
    };
    let everything = both(all(bundles.iter().map(&compile_bundles)), all(libraries.iter().map(&compile_library)));

    match scheduler.run(async { everything.await.inspect_err(abandon) }) {
        Ok((warnings, libraries)) => Ok(Outcome { bundle_warnings: warnings.concat(), libraries }),
        Err(error) => Err(match failed_library.get() {
            Some(recipe) => recipe.with_remedy(error),
            None => bundle::naming_optix(error),
        }),
    }
}
