//! Which architectures a bundle is built for, and which it only declares.

use super::finished;
use crate::base::error::Result;
use crate::plan::{InputKind, Plan};
use crate::product::nearer::{NearerSearch, adds_an_input, usual_targets};
use crate::product::prepared;
use crate::product::recipe::{Joining, Recipe};
use crate::toolkit::Toolkit;
use crate::toolkit::archs::{Nearer, Request};
use cuda_image::__private::list;
use cuda_image::{Arch, Targets};
use std::collections::BTreeSet;

/// A bundle's recipe, with what only a bundle has.
pub struct BundleRecipe<'a> {
    pub recipe: Recipe<'a>,
    pub request: Request,
    /// Whether the inputs are all finished code, which is taken as it is, whatever the architectures.
    pub is_finished_code: bool,
    /// The architectures that the environment took away from the crate's list. Their kernels stay in the API.
    pub only_declared: BTreeSet<Arch>,
    /// Those of them that this toolkit does not know.
    unknown: BTreeSet<Arch>,
}

impl<'a> BundleRecipe<'a> {
    /// The recipe for the targets of the list alone.
    pub fn new(plan: &'a Plan, joining: Joining, toolkit: &Toolkit) -> Result<Self> {
        let request = prepared::request(&plan.archs, toolkit)?;
        // A first look at the inputs, which tells whether the list of architectures counts at all.
        let is_finished_code = finished::applies(&Recipe::for_bundle(plan, Targets::default(), joining, toolkit)?)?;
        let targets = if is_finished_code { Targets::default() } else { usual_targets(plan, &request, toolkit)? };
        let recipe = Recipe::for_bundle(plan, targets, joining, toolkit)?;
        Ok(Self { recipe, request, is_finished_code, only_declared: BTreeSet::new(), unknown: BTreeSet::new() })
    }

    pub fn nearer_search(&'a self) -> NearerSearch<'a> {
        let Self { recipe, request, .. } = self;
        NearerSearch { plan: recipe.plan, request, usual: &recipe.targets, recipes: std::slice::from_ref(recipe) }
    }

    /// The recipe for the targets that the search has found.
    pub fn with_targets(&self, targets: Targets, toolkit: &Toolkit) -> Result<Self> {
        let &Self { recipe: Recipe { plan, targets: ref usual, joining, .. }, ref request, is_finished_code, .. } =
            self;
        let declared = Request::declared(&plan.archs)?;
        let has_source = plan.inputs.iter().any(|input| input.kind == InputKind::Cuda);
        let mut left_out = BTreeSet::new();
        if declared.origin != request.origin && has_source {
            let with_nearer = |request: &Request, targets: &Targets| {
                let may_be_built =
                    |nearer: &Nearer| !nearer.is_usual_chosen || adds_an_input(plan, nearer.arch, nearer.usual);
                let nearer = request.nearer_targets(targets, toolkit).into_iter().filter(may_be_built);
                BTreeSet::from_iter(nearer.map(|nearer| nearer.arch).chain(targets.archs()))
            };
            left_out = &with_nearer(&declared, &declared.targets_without_native(toolkit)?) - &targets.archs();
            // The search has found that these have the same code as a target that is built.
            let alike = request.nearer_targets(usual, toolkit).into_iter().filter(|nearer| !nearer.is_usual_chosen);
            left_out = &left_out - &alike.map(|nearer| nearer.arch).collect();
        }
        let (only_declared, unknown) = left_out.into_iter().partition(|&arch| toolkit.supports(arch));
        Ok(Self {
            recipe: Recipe::for_bundle(plan, targets, joining, toolkit)?,
            request: request.clone(),
            is_finished_code,
            only_declared,
            unknown,
        })
    }

    /// The warning about the architectures that can be neither built nor declared.
    pub fn note(&self, toolkit: &Toolkit) -> Option<String> {
        let version = toolkit.version;
        let note = format!(
            "kernels that only {} has get no handle, as CUDA {version} does not support it",
            list(&self.unknown)
        );
        (!self.unknown.is_empty()).then_some(note)
    }
}
