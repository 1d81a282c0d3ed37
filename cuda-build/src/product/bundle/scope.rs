//! Which architectures a bundle is built for, and which it only declares.

use super::finished;
use crate::base::error::Result;
use crate::plan::{InputKind, Plan};
use crate::product::prepared;
use crate::product::recipe::Recipe;
use crate::toolkit::Toolkit;
use crate::toolkit::archs::Request;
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
    pub fn new(plan: &'a Plan, toolkit: &Toolkit) -> Result<Self> {
        let request = prepared::request(&plan.archs, toolkit)?;
        // A first look at the inputs, which tells whether the list of architectures counts at all.
        let is_finished_code = finished::applies(&Recipe::for_bundle(plan, Targets::default(), toolkit)?)?;
        let targets = if is_finished_code { Targets::default() } else { request.targets(toolkit)? };

        let declared = Request::declared(&plan.archs)?;
        let has_source = plan.inputs.iter().any(|input| input.kind == InputKind::Cuda);
        let mut left_out = BTreeSet::new();
        if declared.origin != request.origin && has_source {
            left_out = &declared.archs_without_native(toolkit)? - &targets.archs();
        }
        let (only_declared, unknown) = left_out.into_iter().partition(|&arch| toolkit.supports(arch));
        Ok(Self {
            recipe: Recipe::for_bundle(plan, targets, toolkit)?,
            request,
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
