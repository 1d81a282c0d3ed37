//! Starts the command line of a toolkit's program.

use std::path::Path;
use std::process::{Command, Stdio};

/// The variables that say where temporary files go.
pub const TEMP_VARIABLES: [&str; 3] = ["TMPDIR", "TMP", "TEMP"];

/// A command that works in `folder` and keeps its temporary files there, where their paths need no quoting.
pub fn command_in(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).stdin(Stdio::null());
    command.envs(TEMP_VARIABLES.map(|name| (name, ".")));
    command
}

/// nvcc behind `wrapper`, without the variables that are in our arguments already.
pub fn nvcc_command(wrapper: &[String], nvcc: &Path, folder: &Path) -> Command {
    let mut words = wrapper.iter().map(Path::new).chain([nvcc]);
    let program = words.next().unwrap_or(nvcc);
    let mut command = command_in(program, folder);
    command.args(words);
    for name in ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"] {
        command.env_remove(name);
    }
    command
}
