//! Joins the toolkit with the runner that runs its programs.

use super::find::Nvcc;
use super::launcher::Launcher;
use super::opened::Toolkit;
use super::program::{Tool, ToolProgram};
use crate::base::error::{Result, bail};
use crate::plan::Flags;
use crate::runner::{Runner, Step, Subject};
use std::path::Path;
use std::rc::Rc;

pub struct Tools {
    pub toolkit: Toolkit,
    pub runner: Runner,
    launcher: Option<Launcher>,
}

impl Tools {
    /// `flags` has those of every input, and is not empty.
    pub fn open(nvcc: &Nvcc, flags: &[&Flags], out_dir: &Path) -> Result<Self> {
        let chosen = flags_that_choose_the_host(flags)?;
        let named_files = flags.iter().flat_map(|flags| &flags.named.files).collect();
        let runner = Runner::open(out_dir, flags.iter().any(|flags| flags.is_verbose()))?;
        let launcher = Launcher::find(nvcc)?;
        let toolkit = Toolkit::open(nvcc, chosen, &named_files, &runner)?;
        Ok(Self { toolkit, runner, launcher })
    }

    /// A step of `tool`, with no arguments and no files yet.
    pub fn step(&self, tool: Tool, action: &'static str, subject: Subject) -> Step<'_> {
        Step::new(Rc::new(ToolProgram { toolkit: &self.toolkit, tool, launcher: None }), action, subject)
    }

    /// Whether the user has set a compiler cache, such as sccache.
    pub fn has_launcher(&self) -> bool {
        self.launcher.is_some()
    }

    /// The same step of nvcc, whose compilers go through the compiler cache if there is one. Its key stays the same.
    pub fn shared<'a>(&'a self, mut step: Step<'a>) -> Step<'a> {
        step.program =
            Rc::new(ToolProgram { toolkit: &self.toolkit, tool: Tool::Nvcc, launcher: self.launcher.as_ref() });
        step
    }
}

impl Drop for Tools {
    fn drop(&mut self) {
        self.launcher.iter().for_each(|launcher| launcher.report(&self.runner));
    }
}

/// The first flags that have `-ccbin`, or else the first of all.
fn flags_that_choose_the_host<'a>(flags: &[&'a Flags]) -> Result<&'a Flags> {
    let mut choices = flags.iter().filter(|flags| flags.host_compiler.is_some());
    let Some(chosen) = choices.next() else { return Ok(flags[0]) };
    if choices.any(|flags| flags.host_compiler != chosen.host_compiler) {
        bail!("the inputs name different host compilers with -ccbin; use one, or build them in separate calls");
    }
    Ok(chosen)
}
