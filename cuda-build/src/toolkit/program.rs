//! Presents the toolkit's programs to the runner, which knows nothing of CUDA.

use super::command::{TEMP_VARIABLES, command_in, nvcc_command};
use super::diagnostics::{Log, translate};
use super::opened::Toolkit;
use crate::base::env;
use crate::base::error::Result;
use crate::plan::ROOT_LINK;
use crate::runner::{Alias, Program, Workspace};
use cuda_image::Arch;
use std::path::Path;
use std::process::Command;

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
    /// The compiler cache that runs nvcc.
    pub launcher: Option<&'a Path>,
}

impl ToolProgram<'_> {
    fn nvcc(&self, folder: &Path) -> Command {
        let nvcc = &self.toolkit.nvcc;
        let mut command = match self.launcher {
            None => nvcc_command(&nvcc.wrapper, &nvcc.path, folder),
            Some(launcher) => {
                let mut command = nvcc_command(&[launcher.to_string_lossy().into_owned()], &nvcc.path, folder);
                // It may start a server that outlives the folder.
                for name in TEMP_VARIABLES {
                    command.env_remove(name);
                }
                command
            }
        };
        self.toolkit.host.configure(&mut command);
        command
    }
}

impl Program for ToolProgram<'_> {
    fn identity(&self) -> String {
        format!("{:?} of {}", self.tool, self.toolkit.id)
    }

    fn command(&self, folder: &Workspace, args: &[String]) -> Result<Command> {
        if args.iter().any(|arg| arg.contains(ROOT_LINK)) {
            folder.link(ROOT_LINK, &env::crate_root())?;
        }
        let installation = &self.toolkit.installation;
        let mut command = match self.tool {
            Tool::Nvcc => self.nvcc(folder.path()),
            Tool::Fatbinary => command_in(&installation.fatbinary, folder.path()),
            Tool::Nvlink => command_in(&installation.nvlink, folder.path()),
            Tool::HostCompiler => self.toolkit.host.command(folder.path()),
        };
        command.args(args);
        Ok(command)
    }

    fn errors(&self, output: &str, aliases: &[Alias]) -> String {
        Log::new(output, aliases).errors()
    }

    fn readable(&self, output: &str, aliases: &[Alias]) -> String {
        output.lines().map(|line| translate(line, aliases) + "\n").collect()
    }
}
