//! Builds the bundles and libraries of one call on one pool of jobs, so that no core idles between them.
//!
//! A product is taken from the crate's prepared copy if that matches. Only for the others is a toolkit looked for.

use super::artifacts::Artifacts;
use super::kinds::{ToCompile, write_absent};
use super::names::Names;
use super::pipeline::{Pipeline, Resources};
use super::prepared::{self, Prepared};
use super::{compile_commands, output, search, snapshot};
use crate::base::cargo;
use crate::base::error::{Error, Result};
use crate::plan::{Plan, ProductKind};
use crate::runner::{Scheduler, all};
use crate::toolkit::{Nvcc, Search};
use std::cell::Cell;
use std::rc::Rc;

/// Plans that share their tools. Those of another order may have flags that choose another host compiler.
pub type Order = Vec<Plan>;

/// A product with no prepared copy that can be used.
struct Unprepared<'a> {
    plan: &'a Plan,
    /// What is wrong with its prepared copy, if it has one.
    why: Option<String>,
}

/// A product whose prepared copy can be used, but may be bettered.
struct Doubtful<'a> {
    plan: &'a Plan,
    artifacts: Artifacts,
    doubt: String,
}

/// At least one product, and the tools for them.
struct Group<'a> {
    resources: Resources,
    products: Vec<ToCompile<'a>>,
}

pub fn build(orders: &[Order]) -> Result<()> {
    if let Some(results) = compile_commands::wanted_in() {
        return orders.iter().try_for_each(|order| compile_commands::write(order, &results));
    }

    let names = Names::claim(orders.iter().flatten())?;
    let mut groups = Vec::new();
    let mut doubtful = Vec::new();
    for order in orders {
        let mut unprepared = Vec::new();
        for plan in order {
            match prepared::load(plan)? {
                Prepared::Fresh(artifacts) => output::write(plan, &artifacts)?,
                Prepared::Doubtful { artifacts, doubt } => doubtful.push(Doubtful { plan, artifacts, doubt }),
                Prepared::Stale(why) => unprepared.push(Unprepared { plan, why: Some(why) }),
                Prepared::Absent => unprepared.push(Unprepared { plan, why: None }),
            }
        }
        groups.extend(Group::for_unprepared(&unprepared)?);
    }
    compile(&groups, orders.iter().flatten().filter_map(|plan| plan.jobs).min())?;
    doubtful.iter().try_for_each(build_doubtful)?;
    names.keep();
    snapshot::write()
}

impl<'a> Group<'a> {
    fn open(nvcc: &Nvcc, plans: &[&'a Plan]) -> Result<Self> {
        let resources = Resources::open(nvcc, plans)?;
        let products = plans.iter().map(|plan| ToCompile::new(plan, &resources.tools.toolkit));
        Ok(Self { products: products.collect::<Result<_>>()?, resources })
    }

    /// Looks for the toolkit. Documentation is built without one, and then nothing is left to compile.
    fn for_unprepared(products: &[Unprepared<'a>]) -> Result<Option<Self>> {
        let Some(first) = products.first() else { return Ok(None) };
        match search::find_nvcc_for(&first.plan.out_dir)? {
            Search::Found(nvcc) => Self::open(&nvcc, &Vec::from_iter(products.iter().map(|one| one.plan))).map(Some),
            Search::Missing(_) if search::is_for_docs() => products.iter().try_for_each(write_for_docs).map(|()| None),
            Search::Missing(where_we_looked) => {
                let mut lines: Vec<_> = products.iter().filter_map(|product| product.why.clone()).collect();
                lines.push(where_we_looked);
                Err(Error::new(lines.join("\n")))
            }
        }
    }
}

fn compile<'env>(groups: &'env [Group<'env>], most_jobs: Option<usize>) -> Result<()> {
    let scheduler = Rc::new(Scheduler::new(most_jobs));
    let failed = Cell::new(None);
    let build = async |resources: &'env Resources, product: &'env ToCompile<'env>| {
        product.build(&Pipeline::new(resources, &scheduler, product.plan.product)).await.inspect_err(|_| {
            failed.set(Some(product));
            groups.iter().for_each(|group| group.resources.tools.runner.abandon());
        })
    };
    let builds = groups.iter().flat_map(|group| group.products.iter().map(|product| build(&group.resources, product)));
    let writes = scheduler.run(all(builds)).map_err(|error| match failed.get() {
        Some(product) => product.with_remedy(error),
        None => error,
    })?;
    writes.into_iter().try_for_each(|write| write())
}

/// Its prepared copy is right, or has been accepted, so nothing that goes wrong in compiling it stops the build.
fn build_doubtful(Doubtful { plan, artifacts, doubt }: &Doubtful<'_>) -> Result<()> {
    let nvcc = search::find_nvcc_for(&plan.out_dir).and_then(Search::required);
    let compiled = nvcc.and_then(|nvcc| compile(&[Group::open(&nvcc, &[plan])?], plan.jobs));
    let Err(error) = compiled else { return Ok(()) };
    let error = error.to_string();
    let summary = error.lines().next().unwrap_or_default();
    cargo::warn(&format!("{doubt}\nit is used, because it cannot be compiled again: {summary}"));
    output::write(plan, artifacts)
}

fn write_for_docs(Unprepared { plan, why }: &Unprepared<'_>) -> Result<()> {
    let title = plan.title();
    cargo::warn(&match plan.product {
        ProductKind::Bundle => {
            let why =
                why.as_deref().unwrap_or("nothing is prepared; run `cargo fatbin prepare` to document its kernels");
            format!("{title} is empty, because DOCS_RS is set, there is no toolkit and {why}")
        }
        ProductKind::Library => format!("{title} is not built, because DOCS_RS is set and there is no toolkit"),
    });
    write_absent(plan)
}
