//! Finds the targets that a product needs beside those of its list, so that each GPU gets the code that the sources have for it.
//!
//! Libraries such as CUTLASS compile a stub for sm_90 where they have real code for sm_90a. Only the compiler can tell, so it
//! reads each source for both.

use super::own_codes::own_codes;
use super::pipeline::Pipeline;
use super::recipe::Recipe;
use crate::base::error::{Cause, Result};
use crate::plan::Plan;
use crate::runner::cache::Digest;
use crate::runner::{all, both};
use crate::stage::edit::lowered_digest;
use crate::stage::front_end::FrontEnd;
use crate::stage::preprocess::{Side, Unit, View};
use crate::toolkit::Toolkit;
use crate::toolkit::archs::{Nearer, Request};
use cuda_image::{Arch, Suffix, Targets};
use std::collections::BTreeSet;

/// The list's targets, with an `f` target in the place of a plain one where an input is limited to that.
pub fn usual_targets(plan: &Plan, request: &Request, toolkit: &Toolkit) -> Result<Targets> {
    let mut targets = request.targets(toolkit)?;
    for plain in targets.cubins.clone().into_iter().filter(|arch| arch.suffix() == Suffix::None && arch.number() >= 100)
    {
        let family = Arch::new(plain.number(), Suffix::Family);
        if toolkit.supports(family) && adds_an_input(plan, family, plain) {
            targets.cubins.remove(&plain);
            targets.cubins.insert(family);
        }
    }
    Ok(targets)
}

/// Whether an input is built for `arch` that is not for `usual`.
pub fn adds_an_input(plan: &Plan, arch: Arch, usual: Arch) -> bool {
    plan.inputs.iter().any(|input| input.is_built_for(arch) && !input.is_built_for(usual))
}

/// One product's device code, as it would be built for the `usual` targets.
pub struct NearerSearch<'env> {
    pub plan: &'env Plan,
    pub request: &'env Request,
    pub usual: &'env Targets,
    pub recipes: &'env [Recipe<'env>],
}

/// What the compiler made of a text.
#[derive(Clone, Copy, PartialEq)]
enum Lowering {
    Code(Digest),
    Rejected,
}

impl<'env> NearerSearch<'env> {
    /// The targets to build.
    pub async fn targets(&self, pipeline: &Pipeline<'env>) -> Result<Targets> {
        let candidates = self.request.nearer_targets(self.usual, &pipeline.tools().toolkit);
        let (evident, unclear): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|nearer| self.is_evident(nearer));
        let unclear = Vec::from_iter(unclear.into_iter().filter(|nearer| !nearer.is_usual_chosen));

        let units = self.recipes.iter().flat_map(|recipe| recipe.units().map(move |unit| (recipe, unit)));
        let found = all(units.map(|(recipe, unit)| with_other_code(pipeline, recipe, unit, &unclear))).await?;

        let mut targets = self.usual.clone();
        for nearer in evident.iter().chain(found.iter().flatten()) {
            nearer.add_to(&mut targets, self.usual);
        }
        Ok(targets)
    }

    /// Whether an input is meant for the target, or comes compiled for it.
    fn is_evident(&self, nearer: &Nearer) -> bool {
        let mut images = self.recipes.iter().flat_map(Recipe::objects).flat_map(|object| &object.images);
        let is_compiled_for =
            nearer.arch.suffix() != Suffix::None && images.any(|stored| stored.image.arch == nearer.arch);
        adds_an_input(self.plan, nearer.arch, nearer.usual) || (is_compiled_for && !nearer.is_usual_chosen)
    }
}

/// Those of the `candidates` that a unit has other code for.
async fn with_other_code<'env>(
    pipeline: &Pipeline<'env>,
    recipe: &'env Recipe<'env>,
    unit: &'env Unit<'env>,
    candidates: &[Nearer],
) -> Result<Vec<Nearer>> {
    let is_built_for_both =
        |nearer: &&Nearer| unit.input.is_built_for(nearer.arch) && unit.input.is_built_for(nearer.usual);
    let candidates = Vec::from_iter(candidates.iter().filter(is_built_for_both));
    let Some(first) = candidates.first() else { return Ok(Vec::new()) };
    let archs = BTreeSet::from_iter(candidates.iter().flat_map(|nearer| [nearer.arch, nearer.usual]));
    let codes = own_codes(pipeline, unit, first.usual, &archs).await?;

    let differing = async |nearer: &Nearer| {
        // The source has no code for a target that the preprocessor refuses, or the build itself will report it.
        let (Some(usual), Some(own)) = (codes.get(&nearer.usual), codes.get(&nearer.arch)) else { return Ok(None) };
        if usual.all == own.all {
            return Ok(None);
        }
        // One target in the place of another costs nothing, so it is not worth asking whether what differs is used.
        if nearer.replaces_all {
            return Ok(Some(*nearer));
        }
        let lower = |arch| lower(pipeline, recipe, unit, arch);
        let (usual, own) = both(lower(nearer.usual), lower(nearer.arch)).await?;
        Ok((usual != own).then_some(*nearer))
    };
    Ok(all(candidates.into_iter().map(&differing)).await?.into_iter().flatten().collect())
}

async fn lower<'env>(
    pipeline: &Pipeline<'env>,
    recipe: &'env Recipe<'env>,
    unit: &'env Unit<'env>,
    arch: Arch,
) -> Result<Lowering> {
    let tools = pipeline.tools();
    let text = pipeline.preprocess(unit, View { arch, side: Side::Device }).await?;
    let check = move || match FrontEnd::new(tools, &text, recipe.mode(), &recipe.plan.options)?.check() {
        Ok(declarations) => Ok(Lowering::Code(lowered_digest(&declarations.lowered))),
        Err(error) if error.cause() == Cause::Rejected => Ok(Lowering::Rejected),
        Err(error) => Err(error),
    };
    pipeline.spawn(pipeline.front_end_priority(unit.input), check).await
}
