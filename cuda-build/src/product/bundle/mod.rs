//! Builds bundles: plans come in, and the files that the macros embed go out.
//!
//! A bundle is taken from the crate's prepared copy if that matches. Otherwise it is compiled, and only then is a toolkit
//! looked for.

mod compile;
mod finished;
mod join;
mod scope;
mod texts;

use super::artifacts::Artifacts;
use super::pipeline::{Pipeline, Resources};
use super::prepared::{self, Prepared};
use super::{nearer, output, search};
use crate::base::cargo;
use crate::base::error::{Error, Result};
use crate::plan::{Plan, Product};
use crate::runner::{Scheduler, all};
use crate::toolkit::{Nvcc, Search};
use cuda_image::__private::container;
use cuda_image::__private::manifest::Manifest;
pub use scope::BundleRecipe;
use std::rc::Rc;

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

/// Bundles that share their tools, sorted by what is left to do for them.
pub struct Bundles<'a> {
    pub to_compile: Option<ToCompile<'a>>,
    doubtful: Vec<Doubtful<'a>>,
}

/// At least one bundle, and the tools for them.
pub struct ToCompile<'a> {
    plans: Vec<&'a Plan>,
    pub resources: Resources,
}

impl<'a> Bundles<'a> {
    /// Writes those that need no compiling, and opens the toolkit if there are others.
    pub fn open(plans: &'a [Plan]) -> Result<Self> {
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
        Ok(Self { to_compile: open_unprepared(&unprepared)?, doubtful })
    }

    /// Writes the rest, once those to compile have been.
    pub fn finish(&self) -> Result<()> {
        self.doubtful.iter().try_for_each(build_doubtful)
    }
}

impl<'a> ToCompile<'a> {
    fn open(nvcc: &Nvcc, plans: Vec<&'a Plan>) -> Result<Self> {
        Ok(Self { resources: Resources::open(nvcc, &plans)?, plans })
    }

    pub fn recipes(&self, most_jobs: Option<usize>) -> Result<Vec<BundleRecipe<'a>>> {
        let toolkit = &self.resources.tools.toolkit;
        let usual = self.plans.iter().map(|plan| BundleRecipe::new(plan, toolkit)).collect::<Result<Vec<_>>>()?;
        let targets = nearer::run(&Vec::from_iter(usual.iter().map(|one| one.survey(&self.resources))), most_jobs)?;
        usual.into_iter().zip(targets).map(|(recipe, targets)| recipe.with_targets(targets, toolkit)).collect()
    }
}

fn open_unprepared<'a>(bundles: &[Unprepared<'a>]) -> Result<Option<ToCompile<'a>>> {
    let Some(first) = bundles.first() else { return Ok(None) };
    match search::find_nvcc_for(&first.plan.out_dir)? {
        Search::Found(nvcc) => ToCompile::open(&nvcc, bundles.iter().map(|bundle| bundle.plan).collect()).map(Some),
        Search::Missing(_) if search::is_for_docs() => bundles.iter().try_for_each(write_for_docs).map(|()| None),
        Search::Missing(where_we_looked) => {
            let mut lines: Vec<_> = bundles.iter().filter_map(|bundle| bundle.why.clone()).collect();
            lines.push(where_we_looked);
            Err(Error::new(lines.join("\n")))
        }
    }
}

/// Compiles the bundles and writes their files. It gives the warnings to show.
pub async fn compile_all<'env>(pipeline: &Pipeline<'env>, recipes: &'env [BundleRecipe<'env>]) -> Result<Vec<String>> {
    Ok(all(recipes.iter().map(|bundle| compile::build(pipeline, bundle))).await?.concat())
}

/// Its prepared copy is right, or has been accepted, so nothing that goes wrong in compiling it stops the build.
fn build_doubtful(Doubtful { plan, artifacts, doubt }: &Doubtful<'_>) -> Result<()> {
    let Err(error) = compile_alone(plan) else { return Ok(()) };
    let error = error.to_string();
    let summary = error.lines().next().unwrap_or_default();
    cargo::warn(&format!("{doubt}\nit is used, because it cannot be compiled again: {summary}"));
    output::write(plan, artifacts)
}

fn compile_alone(plan: &Plan) -> Result<()> {
    let to_compile = ToCompile::open(&search::find_nvcc_for(&plan.out_dir)?.required()?, vec![plan])?;
    let recipes = to_compile.recipes(plan.jobs)?;
    let scheduler = Rc::new(Scheduler::new(plan.jobs));
    let pipeline = Pipeline::new(&to_compile.resources, &scheduler, Product::Bundle);
    for warning in scheduler.run(compile_all(&pipeline, &recipes))? {
        cargo::warn(&warning);
    }
    Ok(())
}

/// Explains the error of ptxas or nvlink for a call that only OptiX can resolve.
pub fn naming_optix(error: Error) -> Error {
    let text = error.to_string();
    let Some((summary, log)) = text.split_once('\n').filter(|(_, log)| log.contains("'_optix_")) else { return error };
    let what = summary.split(';').next().unwrap_or(summary);
    Error::new(format!(
        "{what}: it is a program for OptiX, which the CUDA driver cannot load; leave it out of the bundle, and give \
         its PTX to OptiX yourself\n{log}"
    ))
}

/// Lets documentation build without a toolkit.
fn write_for_docs(Unprepared { plan, why }: &Unprepared<'_>) -> Result<()> {
    let name = &plan.name;
    let why = why.as_deref().unwrap_or("nothing is prepared; run `cargo fatbin prepare` to document its kernels");
    cargo::warn(&format!("the bundle `{name}` is empty, because DOCS_RS is set, there is no toolkit and {why}"));
    write_absent(plan)
}

/// Writes a bundle that has no kernels and no code.
pub fn write_absent(plan: &Plan) -> Result<()> {
    let manifest = Manifest { name: plan.name.clone(), ..Manifest::default() };
    output::write_absent(plan, &Artifacts::new(container(&[]), manifest))
}
