//! What the products of one `compile` call share: the tools, and one queue of jobs.

use super::watcher::Watcher;
use crate::base::error::Result;
use crate::plan::Plan;
use crate::runner::{Demand, Job, Scheduler};
use crate::stage::preprocess::{Files, Preprocessed, Text, Unit, View, preprocess};
use crate::toolkit::{Nvcc, Tools};
use std::sync::Arc;

/// What jobs borrow, and what must therefore outlive the pipeline.
pub struct Resources {
    pub tools: Tools,
    pub files: Files,
    watcher: Watcher,
}

impl Resources {
    /// Opens the toolkit of `nvcc` for these plans, of which there is at least one.
    pub fn open(nvcc: &Nvcc, plans: &[&Plan]) -> Result<Self> {
        let flags: Vec<_> = plans.iter().flat_map(|plan| &plan.inputs).map(|input| &input.flags).collect();
        let files = Files::start();
        Ok(Self { tools: Tools::open(nvcc, &flags, &plans[0].out_dir)?, files, watcher: Watcher::default() })
    }
}

pub struct Pipeline<'env> {
    pub resources: &'env Resources,
    pub scheduler: Scheduler<'env>,
}

impl<'env> Pipeline<'env> {
    pub fn new(resources: &'env Resources) -> Self {
        Self { resources, scheduler: Scheduler::default() }
    }

    pub fn tools(&self) -> &'env Tools {
        &self.resources.tools
    }

    /// Queues work that takes one thread.
    pub fn spawn<T: Send + Sync + 'env>(
        &self,
        priority: u64,
        work: impl FnOnce() -> Result<T> + Send + 'env,
    ) -> Job<T> {
        self.scheduler.spawn(Demand::one_thread(priority), |_| work())
    }

    /// The first stage of every product. Cargo is told of the files whether or not the preprocessor accepts them.
    pub fn preprocess(&self, unit: &'env Unit<'env>, view: View) -> Job<Arc<Text<'env>>> {
        let Resources { tools, files, watcher } = self.resources;
        self.spawn(unit.input.weight(), move || match preprocess(tools, files, unit, view)? {
            Preprocessed::Accepted(text) => {
                watcher.watch(unit, &text.sources, &tools.toolkit, files)?;
                Ok(Arc::from(text))
            }
            Preprocessed::Refused { error, sources } => {
                watcher.watch(unit, &sources, &tools.toolkit, files)?;
                Err(error)
            }
        })
    }
}
