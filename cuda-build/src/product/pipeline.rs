//! What the products of one `compile` call share: the tools, and one queue of jobs.

use super::watcher::Watcher;
use crate::base::error::Result;
use crate::plan::{Input, Plan, ProductKind};
use crate::runner::{Demand, Job, Scheduler};
use crate::stage::front_end::Translation;
use crate::stage::preprocess::{Files, Preprocessed, Sources, Text, Unit, UnitId, View, preprocess};
use crate::toolkit::{Nvcc, Tools, git};

use cuda_image::Arch;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

/// Added to the priority of a bundle's jobs and of a library's front ends. Each starts a longer chain than host code does.
const BEFORE_HOST_CODE: u64 = 1 << 40;
/// How much of a source is compiled in a millisecond, as a guess for one that has not been timed.
const BYTES_PER_MILLI: u64 = 8;

/// What jobs borrow, and what must therefore outlive the pipeline.
pub struct Resources {
    pub tools: Tools,
    pub files: Files,
    watcher: Watcher,
}

impl Resources {
    /// Opens the toolkit of `nvcc` for these plans, of which there is at least one, and fetches their headers.
    pub fn open(nvcc: &Nvcc, plans: &[&Plan]) -> Result<Self> {
        let flags: Vec<_> = plans.iter().flat_map(|plan| &plan.inputs).map(|input| &input.flags).collect();
        flags.iter().flat_map(|flags| &flags.checkouts).try_for_each(git::provide)?;
        let files = Files::start();
        Ok(Self { tools: Tools::open(nvcc, &flags, &plans[0].out_dir)?, files, watcher: Watcher::default() })
    }

    /// Cargo is told of the text's files whether or not the preprocessor accepts them.
    fn preprocess<'env>(&'env self, unit: &'env Unit<'env>, view: View) -> Result<Arc<Text<'env>>> {
        match preprocess(&self.tools, &self.files, unit, view)? {
            Preprocessed::Accepted(text) => {
                self.watch(unit, &text.sources)?;
                Ok(Arc::from(text))
            }
            Preprocessed::Refused { error, sources } => {
                self.watch(unit, &sources)?;
                Err(error)
            }
        }
    }

    pub fn watch(&self, unit: &Unit<'_>, sources: &Sources) -> Result<()> {
        self.watcher.watch(unit, sources, &self.tools.toolkit, &self.files)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TextId {
    unit: UnitId,
    arch: Arch,
}

impl TextId {
    pub fn of(text: &Text<'_>) -> Self {
        Self { unit: text.unit.id, arch: text.view.arch }
    }
}

/// What an incremental build may take from the last one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reuse {
    Kernels,
    /// ptxas has rejected the code that was joined.
    Nothing,
}

/// One product's way to the queue, which it may share with others.
pub struct Pipeline<'env> {
    pub resources: &'env Resources,
    pub scheduler: Rc<Scheduler<'env>>,
    product: ProductKind,
    is_tentative: bool,
    /// The product's front ends that have been queued.
    pub translations: RefCell<Translations>,
}

type Translations = HashMap<(TextId, Reuse), Job<Arc<Translation>>>;

impl<'env> Pipeline<'env> {
    pub fn new(resources: &'env Resources, scheduler: &Rc<Scheduler<'env>>, product: ProductKind) -> Self {
        Self { resources, scheduler: scheduler.clone(), product, is_tentative: false, translations: RefCell::default() }
    }

    /// The same for an attempt after whose failure the build goes on another way.
    pub fn tentative(&self) -> Self {
        Self { is_tentative: true, ..Self::new(self.resources, &self.scheduler, self.product) }
    }

    pub fn tools(&self) -> &'env Tools {
        &self.resources.tools
    }

    /// The priority of a job on these inputs. The slowest go first, so that the longest chain does not start last.
    pub fn priority<'i>(&self, inputs: impl IntoIterator<Item = &'i Input>) -> u64 {
        let head_start = if self.product == ProductKind::Bundle { BEFORE_HOST_CODE } else { 0 };
        head_start + inputs.into_iter().map(|input| self.expected_millis(input)).sum::<u64>()
    }

    pub fn front_end_priority(&self, input: &Input) -> u64 {
        BEFORE_HOST_CODE + self.expected_millis(input)
    }

    fn expected_millis(&self, input: &Input) -> u64 {
        let by_size = input.bytes.len() as u64 / BYTES_PER_MILLI;
        // The steps that were timed may be only a few of the file's, where the cache had the others.
        self.tools().runner.earlier_millis(&input.label).unwrap_or(0).max(by_size)
    }

    /// Queues work that takes one thread.
    pub fn spawn<T: Send + Sync + 'env>(
        &self,
        priority: u64,
        work: impl FnOnce() -> Result<T> + Send + 'env,
    ) -> Job<T> {
        let job = self.scheduler.spawn(Demand::one_thread(priority), |_| work());
        if self.is_tentative { job.may_fail() } else { job }
    }

    /// The first stage of every product.
    pub fn preprocess(&self, unit: &'env Unit<'env>, view: View) -> Job<Arc<Text<'env>>> {
        let resources = self.resources;
        self.spawn(self.front_end_priority(unit.input), move || resources.preprocess(unit, view))
    }
}
