//! Queues the device stages as jobs, for one recipe.

use super::front_ends::FrontEnds;
use crate::base::error::Result;
use crate::plan::Input;
use crate::product::pipeline::Pipeline;
use crate::product::recipe::Recipe;
use crate::runner::{Demand, Job, Subject};
use crate::stage::assemble::{Assembled, PtxModule, assemble, is_worth_splitting};
use crate::stage::code_args::code_args;
use crate::stage::link::{Link, LinkInput};
use crate::stage::pack::{CubinToPack, Packer};
use crate::stage::preprocess::Text;
use cuda_image::Arch;
use std::sync::Arc;

pub struct Stages<'a, 'env> {
    pub pipeline: &'a Pipeline<'env>,
    pub recipe: &'env Recipe<'env>,
    pub(super) front_ends: FrontEnds<'a, 'env>,
    packer: Packer<'env>,
}

/// What a job works on, and how urgent that is.
#[derive(Clone)]
pub struct Task {
    pub subject: Subject,
    pub priority: u64,
}

impl<'a, 'env> Stages<'a, 'env> {
    /// `texts` has one for each unit and architecture, with those of the built architectures first, in rising order.
    pub fn new(
        pipeline: &'a Pipeline<'env>,
        recipe: &'env Recipe<'env>,
        texts: &'a [Arc<Text<'env>>],
        packer: Packer<'env>,
    ) -> Self {
        Self { pipeline, recipe, front_ends: FrontEnds::new(pipeline, recipe, texts), packer }
    }

    /// The priority of a job on all the inputs.
    pub fn priority(&self) -> u64 {
        self.pipeline.priority(self.recipe.all_inputs())
    }

    /// The task of working on all the inputs.
    pub fn task(&self, arch: Arch) -> Task {
        Task { subject: self.recipe.subject(arch), priority: self.priority() }
    }

    pub fn code_args(&self, input: &Input) -> Result<Vec<String>> {
        code_args(input, &self.recipe.plan.options, &self.pipeline.tools().toolkit)
    }

    pub fn assemble(&self, Task { subject, priority }: Task, ptx: Arc<PtxModule>) -> Job<Assembled> {
        let tools = self.pipeline.tools();
        let demand = if is_worth_splitting(&ptx, &tools.toolkit) {
            // The other architectures get here at about the same time.
            Demand::spare_threads(priority, self.recipe.targets.archs().len())
        } else {
            Demand::one_thread(priority)
        };
        self.pipeline.scheduler.spawn(demand, move |threads| assemble(tools, subject, &ptx, threads))
    }

    /// Queues `work` on a link of these inputs.
    pub fn link<T: Send + Sync + 'env>(
        &self,
        arch: Arch,
        inputs: Vec<LinkInput>,
        work: impl FnOnce(&Link<'_>) -> Result<T> + Send + 'env,
    ) -> Job<T> {
        let Task { subject, priority } = self.task(arch);
        let link =
            Link { tools: self.pipeline.tools(), subject, arch, inputs, flags: &self.recipe.leading_input(arch).flags };
        self.pipeline.spawn(priority, move || work(&link))
    }

    pub fn pack_ptx(&self, Task { subject, priority }: Task, ptx: Arc<PtxModule>) -> Job<Vec<u8>> {
        let packer = self.packer;
        self.pipeline.spawn(priority, move || packer.ptx(subject, &ptx))
    }

    pub fn pack_cubin(&self, arch: Arch, cubin: Vec<u8>, has_debug_info: bool) -> Job<Vec<u8>> {
        let Task { subject, priority } = self.task(arch);
        let packer = self.packer;
        self.pipeline
            .spawn(priority, move || packer.cubin(subject, &CubinToPack { bytes: &cubin, arch, has_debug_info }))
    }
}
