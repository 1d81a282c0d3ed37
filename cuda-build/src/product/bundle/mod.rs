//! Builds bundles: plans come in, and the files that the macros embed go out.
//!
//! A bundle is taken from the crate's prepared copy if that matches. Otherwise it is compiled, and only then is a toolkit
//! looked for.

mod compile;
mod finished;
mod join;
mod scope;

use super::artifacts::Artifacts;
use super::pipeline::{Pipeline, Resources};
use super::prepared::{self, Prepared};
use super::{output, search};
use crate::base::cargo;
use crate::base::error::{Error, Result};
use crate::plan::Plan;
use crate::runner::all;
use crate::toolkit::{Nvcc, Search};
use cuda_image::__private::container;
use cuda_image::__private::manifest::Manifest;
use scope::BundleRecipe;

/// A bundle with no prepared copy that can be used.
struct Unprepared<'a> {
    plan: &'a Plan,
    /// What is wrong with its prepared copy, if it has one.
    why: Option<String>,
}

/// A bundle whose prepared copy can be used, but may be bettered.
struct Doubtful<'a> {
    plan: &'a Plan,
    artifacts: Artifacts,
    doubt: String,
}

/// Builds the bundles with one queue of jobs.
pub fn build_all(plans: &[Plan]) -> Result<()> {
    for plan in plans {
        output::claim(plan)?;
    }
    let mut unprepared = Vec::new();
    let mut doubtful = Vec::new();
    for plan in plans {
        match prepared::load(plan)? {
            Prepared::Fresh(artifacts) => output::write(plan, &artifacts)?,
            Prepared::Doubtful { artifacts, doubt } => doubtful.push(Doubtful { plan, artifacts, doubt }),
            Prepared::Stale(why) => unprepared.push(Unprepared { plan, why: Some(why) }),
            Prepared::Absent => unprepared.push(Unprepared { plan, why: None }),
        }
    }
    build_unprepared(&unprepared)?;
    doubtful.iter().try_for_each(build_doubtful)
}

fn build_unprepared(bundles: &[Unprepared<'_>]) -> Result<()> {
    let Some(first) = bundles.first() else { return Ok(()) };
    match search::find_nvcc_for(first.plan)? {
        Search::Found(nvcc) => compile_all(&nvcc, bundles.iter().map(|bundle| bundle.plan).collect()),
        Search::Missing(_) if search::is_for_docs() => bundles.iter().try_for_each(write_absent),
        Search::Missing(where_we_looked) => {
            let mut lines: Vec<_> = bundles.iter().filter_map(|bundle| bundle.why.clone()).collect();
            lines.push(where_we_looked);
            Err(Error::new(lines.join("\n")))
        }
    }
}

/// It built before the doubt was known, so nothing that goes wrong in compiling it may stop it now.
fn build_doubtful(Doubtful { plan, artifacts, doubt }: &Doubtful<'_>) -> Result<()> {
    let compile = || compile_all(&search::find_nvcc_for(plan)?.required()?, vec![plan]);
    let Err(error) = compile() else { return Ok(()) };
    let error = error.to_string();
    let summary = error.lines().next().unwrap_or_default();
    cargo::warn(&format!("{doubt}\nit is used, because it cannot be compiled again: {summary}"));
    output::write(plan, artifacts)
}

fn compile_all(nvcc: &Nvcc, plans: Vec<&Plan>) -> Result<()> {
    let resources = Resources::open(nvcc, &plans)?;
    let recipes =
        plans.iter().map(|plan| BundleRecipe::new(plan, &resources.tools.toolkit)).collect::<Result<Vec<_>>>()?;
    let pipeline = Pipeline::new(&resources);
    let builds = all(recipes.iter().map(|bundle| compile::build(&pipeline, bundle)));
    let warnings = pipeline.scheduler.run(builds).map_err(naming_optix)?;
    for warning in warnings.concat() {
        cargo::warn(&warning);
    }
    Ok(())
}

/// Explains the error of ptxas or nvlink for a call that only OptiX can resolve.
fn naming_optix(error: Error) -> Error {
    let text = error.to_string();
    let Some((summary, log)) = text.split_once('\n').filter(|(_, log)| log.contains("'_optix_")) else { return error };
    let what = summary.split(';').next().unwrap_or(summary);
    Error::new(format!(
        "{what}: it is a program for OptiX, which the CUDA driver cannot load; leave it out of the bundle, and give \
         its PTX to OptiX yourself\n{log}"
    ))
}

/// Lets documentation build without a toolkit.
fn write_absent(Unprepared { plan, why }: &Unprepared<'_>) -> Result<()> {
    let name = &plan.name;
    let why = why.as_deref().unwrap_or("nothing is prepared; run `cargo fatbin prepare` to document its kernels");
    cargo::warn(&format!("the bundle `{name}` is empty, because DOCS_RS is set, there is no toolkit and {why}"));
    let manifest = Manifest { name: name.clone(), ..Manifest::default() };
    output::write_absent(plan, &Artifacts::new(container(&[]), manifest))
}
