//! Describes what is on disk of one toolkit and its host compiler.
//!
//! The `probe` module makes an [`Installation`]. That is slow, so it is kept in the cache until one of its files
//! changes.

use super::host::HostCompiler;
use super::newest::newest;
use crate::base::env;
use crate::base::files::Stamp;
use cuda_image::{Arch, Version};
use serde::{Deserialize, Serialize};

use std::path::PathBuf;

#[derive(Serialize, Deserialize)]
pub struct Installation {
    pub version: Version,
    /// The plain architectures that it supports, sorted.
    pub archs: Vec<Arch>,
    pub host: HostCompiler,
    /// Why the host compiler is not the first choice.
    pub host_note: Option<String>,
    /// Whether other flags could have led to another host compiler.
    pub depends_on_flags: bool,
    pub fatbinary: PathBuf,
    pub nvlink: PathBuf,
    /// The folders that hold `bin`, `lib` or `nvvm`. Distributions split a toolkit over several.
    pub roots: Vec<PathBuf>,
    /// The folders that nvcc adds to the search for headers.
    pub include_folders: Vec<PathBuf>,
    /// Where the toolkit's and the host compiler's own headers are, with links resolved.
    pub system_folders: Vec<PathBuf>,
    /// A hash of the programs' and libraries' content, and of the variables that they read.
    pub content_id: String,
    /// A hash of the libraries' content alone, which is the same wherever they are installed.
    pub libraries_id: String,
    /// Those files, as they were when the rest was found out.
    pub stamps: Vec<(PathBuf, Stamp)>,
}

impl Installation {
    /// Whether all this is still true.
    pub fn is_current(&self) -> bool {
        self.host.is_current() && self.stamps.iter().all(|(path, stamp)| Stamp::of(path) == Some(*stamp))
    }
}

/// A library under one of a toolkit's `roots`, by the start of its file name.
pub fn find_library(roots: &[PathBuf], name: &str) -> Option<PathBuf> {
    let target = env::target();
    let cpu = target.split('-').next().unwrap_or_default();
    let mut folders =
        vec![format!("targets/{cpu}-linux/lib"), format!("targets/{}-linux/lib", cpu.replace("aarch64", "sbsa"))];
    let usual = ["lib64", "lib", "lib/x64", "nvvm/lib64", "nvvm/bin", "nvvm/bin/x64", "bin/x86_64", "nvvm/libdevice"];
    folders.extend(usual.map(String::from));
    // Debian's.
    folders.extend([format!("lib/{cpu}-linux-gnu"), "lib/nvidia-cuda-toolkit/libdevice".to_owned()]);

    let under = |root: &PathBuf| folders.iter().find_map(|folder| newest(root, &format!("{folder}/{name}*")));
    roots.iter().find_map(under)
}
