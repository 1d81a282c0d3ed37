//! Presents the toolkit's programs to the runner, which knows nothing of CUDA.

use super::command::{command_in, nvcc_command};
use super::diagnostics::{Log, translate};
use super::launcher::Launcher;
use super::opened::Toolkit;
use crate::base::env;
use crate::base::error::Result;
use crate::plan::ROOT_LINK;
use crate::runner::{Alias, Machine, Program, Step, Threads, Workspace};
use cuda_image::Arch;
use std::process::{Command, Output};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Tool {
    Nvcc,
    Fatbinary,
    Nvlink,
    HostCompiler,
}

/// The nvcc argument for one PTX target. With `-arch`, `nvcc -E` would not define the macros of an `a` or `f` target.
pub fn ptx_target(arch: Arch) -> String {
    format!("-gencode=arch={0},code={0}", arch.virtual_name())
}

pub struct ToolProgram<'a> {
    pub toolkit: &'a Toolkit,
    pub tool: Tool,
    /// The compiler cache that is to run nvcc's compilers.
    pub launcher: Option<&'a Launcher>,
}

impl ToolProgram<'_> {
    fn command(&self, folder: &Workspace, args: &[String]) -> Result<Command> {
        if args.iter().any(|arg| arg.contains(ROOT_LINK)) && !folder.path().join(ROOT_LINK).exists() {
            folder.link(ROOT_LINK, &env::crate_root())?;
        }
        let installation = &self.toolkit.installation;
        let mut command = match self.tool {
            Tool::Nvcc => {
                let mut command = nvcc_command(&self.toolkit.nvcc.wrapper, &self.toolkit.nvcc.path, folder.path());
                self.toolkit.host.configure(&mut command);
                command
            }
            Tool::Fatbinary => command_in(&installation.fatbinary, folder.path()),
            Tool::Nvlink => command_in(&installation.nvlink, folder.path()),
            Tool::HostCompiler => self.toolkit.host.command(folder.path()),
        };
        command.args(args);
        Ok(command)
    }
}

impl Program for ToolProgram<'_> {
    fn identity(&self) -> String {
        format!("{:?} of {}", self.tool, self.toolkit.id)
    }

    fn run(&self, step: &Step<'_>, folder: &Workspace, machine: &mut Machine<'_>) -> Result<Output> {
        let command = || self.command(folder, &step.args);
        match self.launcher {
            Some(launcher) => launcher.run(self.toolkit, &command, step, folder, machine),
            None => machine.run(command()?.args(step.threads.map(Threads::argument))),
        }
    }

    fn errors(&self, output: &str, aliases: &[Alias]) -> String {
        Log::new(output, aliases).errors()
    }

    fn readable(&self, output: &str, aliases: &[Alias]) -> String {
        output.lines().map(|line| translate(line, aliases) + "\n").collect()
    }
}
