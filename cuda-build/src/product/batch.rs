//! Builds the bundles and libraries of one call on one pool of jobs, so that no core idles between them.
//!
//! A product is taken from the crate's prepared code if that fits and can be had. Only for the others is a toolkit looked for.

use super::kinds::{ToCompile, write_absent};
use super::life_cycle::Write;
use super::names::Names;
use super::pipeline::{Pipeline, Resources};
use super::prepared::{
    self, Chosen, MODE_VARIABLE, Mode, Obtained, Preparation, Prepared, Signatures, Unusable, assembly,
};
use super::{compile_commands, search, snapshot};
use crate::base::error::{Error, Result};
use crate::base::{cargo, cargo_run, watch};
use crate::plan::Plan;
use crate::runner::fetch::Effort;
use crate::runner::{Scheduler, all, terminal};
use crate::toolkit::{Nvcc, Search};
use std::cell::Cell;
use std::ptr;
use std::rc::Rc;

/// Plans that share their tools. Those of another order may have flags that choose another host compiler.
pub type Order = Vec<Plan>;

/// A plan, and how far it has come.
struct Planned<'a, T> {
    plan: &'a Plan,
    state: T,
}

/// At least one product, and the tools for them.
struct Group<'a> {
    resources: Resources,
    products: Vec<ToCompile<'a>>,
}

struct Batch<'a> {
    orders: &'a [Order],
    mode: Mode,
}

pub fn build(orders: &[Order]) -> Result<()> {
    if let Some(results) = compile_commands::wanted_in() {
        return orders.iter().try_for_each(|order| compile_commands::write(order, &results));
    }
    let plans = || orders.iter().flatten();
    let names = Names::claim(plans())?;
    match Preparation::current() {
        Some(preparation) if preparation.only_checks => {
            plans().try_for_each(|plan| assembly::write_signatures(plan, prepared::check(plan, &preparation)?))?;
        }
        Some(_) => Batch { orders, mode: Mode::Off }.build()?,
        None => Batch { orders, mode: Mode::from_environment()? }.build()?,
    }
    names.keep();
    snapshot::write()
}

impl<'a> Batch<'a> {
    fn build(&self) -> Result<()> {
        let mut usable = Vec::new();
        let mut unusable = Vec::new();
        for plan in self.orders.iter().flatten() {
            match if self.mode == Mode::Off { Prepared::Unusable(Unusable::default()) } else { prepared::choose(plan)? }
            {
                Prepared::Usable(chosen) => usable.push(Planned { plan, state: *chosen }),
                Prepared::Unusable(why) => unusable.push(Planned { plan, state: why }),
            }
        }

        // What is in doubt is right, or has been accepted, so nothing that goes wrong in compiling it stops the build.
        let bettering = self.groups_that_mend_doubts(&usable);
        let (mut writes, obstacle) =
            match bettering.as_ref().map_err(Error::clone).and_then(|groups| self.compile(groups)) {
                Ok(writes) => (writes, "this toolkit would give nothing better".to_owned()),
                Err(error) => (Vec::new(), error.to_string().lines().next().unwrap_or_default().to_owned()),
            };
        usable.retain(|one| !writes.iter().any(|written| ptr::eq(written.plan, one.plan)));
        for doubt in usable.iter().filter_map(|one| one.state.doubt.as_ref()) {
            cargo::warn(&format!("{}\nit is used, because it cannot be compiled again: {obstacle}", doubt.text));
        }

        writes.extend(self.fetch(usable, &mut unusable)?);
        let groups = self.groups_for(unusable)?;
        let mut writes = Vec::from_iter(writes.into_iter().chain(self.compile(&groups)?));
        // The linker gets libraries in the order that they were given in.
        writes.sort_by_key(|write| self.orders.iter().flatten().position(|plan| ptr::eq(plan, write.plan)));
        writes.into_iter().try_for_each(|write| (write.state)())
    }

    fn groups_that_mend_doubts(&self, usable: &[Planned<'a, Chosen>]) -> Result<Vec<Group<'a>>> {
        let mut groups = Vec::new();
        for order in self.orders {
            let of_order = usable.iter().filter(|one| is_in(order, one.plan));
            let doubts = Vec::from_iter(of_order.filter_map(|one| Some((one.plan, one.state.doubt.as_ref()?))));
            let Some((first, _)) = doubts.first() else { continue };
            let nvcc = self.search(first)?.required()?;
            let mut group = Group::open(&nvcc, &Vec::from_iter(doubts.iter().map(|(plan, _)| *plan)))?;
            for (plan, doubt) in doubts {
                if doubt.is_mended_by(group.resources.tools.toolkit.version) {
                    terminal::show("Compiling", &format!("{}, because {}", plan.title(), doubt.text));
                } else {
                    group.products.retain(|product| !ptr::eq(product.plan, plan));
                }
            }
            groups.push(group);
        }
        Ok(groups)
    }

    /// Gets the pieces. A product that lacks one joins the `unusable`.
    fn fetch(
        &self,
        usable: Vec<Planned<'a, Chosen>>,
        unusable: &mut Vec<Planned<'a, Unusable>>,
    ) -> Result<Vec<Planned<'a, Write<'a>>>> {
        let Some(first) = usable.first() else { return Ok(Vec::new()) };
        let effort = if search::is_for_docs() {
            Effort::None
        } else if cargo_run::only_checks() && !matches!(crate::toolkit::find_nvcc(None), Ok(Search::Found(_))) {
            // A failure costs nothing here, so it is not worth a wait.
            Effort::OneAttempt
        } else {
            Effort::Full
        };
        let obtained =
            prepared::obtain(&Vec::from_iter(usable.iter().map(|one| &one.state)), &first.plan.out_dir, effort)?;
        let mut writes = Vec::new();
        for (Planned { plan, state: chosen }, obtained) in usable.into_iter().zip(obtained) {
            match obtained {
                Obtained::All(pieces) => writes.push(Planned {
                    plan,
                    state: Box::new(move || assembly::write(plan, chosen, &pieces)) as Write<'a>,
                }),
                Obtained::Unavailable(why) => {
                    let state = Unusable::because(plan, &why, Signatures::of(chosen.configuration, true));
                    unusable.push(Planned { plan, state });
                }
            }
        }
        Ok(writes)
    }

    /// Looks for the toolkit. Without one, the products get only their signatures, if those are all that Cargo needs.
    fn groups_for(&self, mut unusable: Vec<Planned<'a, Unusable>>) -> Result<Vec<Group<'a>>> {
        let mut groups = Vec::new();
        for order in self.orders {
            let products = Vec::from_iter(unusable.extract_if(.., |one| is_in(order, one.plan)));
            let Some(first) = products.first() else { continue };
            let reasons = Vec::from_iter(products.iter().filter_map(|one| one.state.why.clone()));
            let after_reasons = |last: String| Error::new([reasons.clone(), vec![last]].concat().join("\n"));
            match self.search(first.plan).map_err(|error| after_reasons(error.to_string()))? {
                Search::Found(nvcc) => {
                    products.iter().for_each(say_why_compiling);
                    groups.push(Group::open(&nvcc, &Vec::from_iter(products.iter().map(|one| one.plan)))?);
                }
                Search::Missing(_) if products.iter().all(needs_no_code) => {
                    products.into_iter().try_for_each(write_without_code)?
                }
                Search::Missing(why) => return Err(after_reasons(why)),
            }
        }
        Ok(groups)
    }

    fn search(&self, plan: &Plan) -> Result<Search> {
        match self.mode {
            Mode::Only => Ok(Search::Missing(format!(
                "{} is not compiled, because {MODE_VARIABLE} is `only`; unset that",
                plan.title()
            ))),
            Mode::Auto | Mode::Off => search::find_nvcc_for(&plan.out_dir),
        }
    }

    fn compile<'env>(&self, groups: &'env [Group<'env>]) -> Result<Vec<Planned<'env, Write<'env>>>> {
        if groups.is_empty() {
            return Ok(Vec::new());
        }
        let scheduler = Rc::new(Scheduler::new(self.orders.iter().flatten().filter_map(|plan| plan.jobs).min()));
        let failed = Cell::new(None);
        let build = async |resources: &'env Resources, product: &'env ToCompile<'env>| {
            let write =
                product.build(&Pipeline::new(resources, &scheduler, product.plan.product)).await.inspect_err(|_| {
                    failed.set(Some(product));
                    groups.iter().for_each(|group| group.resources.tools.runner.abandon());
                });
            Ok(Planned { plan: product.plan, state: write? })
        };
        let builds =
            groups.iter().flat_map(|group| group.products.iter().map(|product| build(&group.resources, product)));
        scheduler.run(all(builds)).map_err(|error| match failed.get() {
            Some(product) => product.with_remedy(error),
            None => error,
        })
    }
}

impl<'a> Group<'a> {
    fn open(nvcc: &Nvcc, plans: &[&'a Plan]) -> Result<Self> {
        let resources = Resources::open(nvcc, plans)?;
        let products = plans.iter().map(|plan| ToCompile::new(plan, &resources.tools.toolkit));
        Ok(Self { products: products.collect::<Result<_>>()?, resources })
    }
}

fn is_in(order: &Order, plan: &Plan) -> bool {
    order.as_ptr_range().contains(&ptr::from_ref(plan))
}

/// A compile can take hours, and Cargo shows a script's words only after it, if at all.
fn say_why_compiling(Planned { plan, state: Unusable { why, signatures } }: &Planned<'_, Unusable>) {
    let Some(why) = why else { return };
    let message = format!("{}, because {why}", plan.title());
    terminal::show("Compiling", &message);
    // An author who edits the sources needs no warning of that.
    if signatures.as_ref().is_some_and(|signatures| signatures.is_exact) {
        cargo::warn(&format!("compiling {message}"));
    }
}

fn needs_no_code(product: &Planned<'_, Unusable>) -> bool {
    let is_exact = product.state.signatures.as_ref().is_some_and(|signatures| signatures.is_exact);
    search::is_for_docs() || (is_exact && cargo_run::only_checks())
}

fn write_without_code(Planned { plan, state: Unusable { why, signatures } }: Planned<'_, Unusable>) -> Result<()> {
    let title = plan.title();
    if !search::is_for_docs() {
        // Cargo would keep this result for a build that links.
        watch::rerun_always()?;
    }
    let Some(signatures) = signatures else {
        let why = why.as_deref().unwrap_or("nothing is prepared; run `cargo fatbin prepare` to document it");
        cargo::warn(&format!("{title} is empty, because DOCS_RS is set, there is no toolkit and {why}"));
        return write_absent(plan);
    };
    if !signatures.is_exact {
        cargo::warn(&format!("{title} is documented as it was prepared, although {}", why.unwrap_or_default()));
    }
    assembly::write_signatures(plan, signatures)
}
