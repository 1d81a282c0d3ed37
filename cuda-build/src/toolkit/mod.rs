//! The toolkit layer: which nvcc, host compiler and architectures a build uses, and how their programs are run.

pub mod archs;
mod command;
mod diagnostics;
mod find;
pub mod git;
mod git_tree;
pub mod gpus;
mod host;
mod host_flags;
mod install;
mod installation;
pub mod launcher;
pub mod libraries;
pub mod line_markers;
mod newest;
mod opened;
pub mod portable;
mod probe;
mod program;
mod scripts;
pub mod shared_library;
mod tools;
mod trial;

pub use diagnostics::Log;
pub use find::{Nvcc, Search, find_nvcc};
pub use host::{HEADER_VARIABLES, for_host_compiler};
pub use host_flags::without_refused_flags;
pub use opened::Toolkit;
pub use program::{Tool, ptx_target};
pub use tools::Tools;

/// Reads a script, git's output and a shared library, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    scripts::fuzz(&String::from_utf8_lossy(bytes));
    git_tree::fuzz(bytes);
    launcher::fuzz(&String::from_utf8_lossy(bytes));
    let _ = shared_library::SharedLibrary::parse(bytes);
}
