//! The CUDA toolkit and host compiler that a build uses.

mod find;
mod host;
mod install;
mod probe;

pub use find::find_nvcc;
pub use host::HostCompiler;

use crate::cache::{Cache, Key};
use crate::error::{Error, Result};
use crate::plan::Flags;
use crate::preprocess::Stamp;
use crate::session::Scratch;
use crate::{cargo, env};
use cuda_image::{Arch, Suffix, Version};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Variables that nvcc, its profile or the host compiler read, and that can change the output.
const TOOL_VARIABLES: [&str; 12] = [
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "INCLUDE",
    "GCC_EXEC_PREFIX",
    "COMPILER_PATH",
    "SOURCE_DATE_EPOCH",
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "CUDAFE_FLAGS",
    "PTXAS_FLAGS",
    "NVVM_FLAGS",
    "CL",
];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Tool {
    Nvcc,
    Fatbinary,
    Nvlink,
}

#[derive(Serialize, Deserialize)]
pub struct Toolkit {
    pub nvcc: PathBuf,
    pub version: Version,
    /// The plain architectures that it supports, sorted.
    pub archs: Vec<Arch>,
    pub host: HostCompiler,
    /// A hash of the tools' content and of the variables that they read.
    pub id: String,
    fatbinary: PathBuf,
    nvlink: PathBuf,
    /// The folders that hold `bin`, `lib` or `nvvm`. Distributions split a toolkit over several.
    roots: Vec<PathBuf>,
    /// The programs, as they were when the rest was found out.
    stamps: Vec<(PathBuf, Stamp)>,
}

impl Toolkit {
    /// Describes the toolkit of `nvcc`, running it only if the cache has no valid description.
    pub fn open(nvcc: &Path, flags: &Flags, cache: &Cache, scratch: &Scratch) -> Result<Self> {
        let request = host::Request::new(flags);
        let variables = Key::new("variables").debug(TOOL_VARIABLES.map(env::var));
        let key = Key::of_this_revision("toolkit").debug((nvcc, &request, env::unwatched("PATH")));
        let key = key.digest(variables.finish()).finish();
        let cached = cache.get_array(key).and_then(|[json]| serde_json::from_slice::<Self>(&json).ok());
        let toolkit = match cached.filter(Self::is_current) {
            Some(toolkit) => toolkit,
            None => {
                let toolkit = probe::probe(nvcc, &request, variables, scratch)?;
                serde_json::to_vec(&toolkit).iter().for_each(|json| cache.put(key, &[json]));
                toolkit
            }
        };
        toolkit.stamps.iter().try_for_each(|(path, _)| cargo::watch(path))?;
        Ok(toolkit)
    }

    fn is_current(&self) -> bool {
        self.host.is_current() && self.stamps.iter().all(|(path, stamp)| Stamp::of(path) == Some(*stamp))
    }

    pub fn supports(&self, arch: Arch) -> bool {
        let knows_suffix = arch.suffix() != Suffix::Family || self.is_at_least(12, 9);
        knows_suffix && self.archs.contains(&Arch::new(arch.number(), Suffix::None))
    }

    pub fn is_at_least(&self, major: u32, minor: u32) -> bool {
        self.version >= Version::new(major, minor)
    }

    /// Fails unless the toolkit is new enough for `feature`.
    pub fn require(&self, (major, minor): (u32, u32), feature: &str) -> Result<()> {
        let found = self.version;
        let error = || {
            format!("{feature} needs CUDA {major}.{minor}, but the toolkit is {found}; update it or drop the option")
        };
        self.is_at_least(major, minor).then_some(()).ok_or_else(|| Error::new(error()))
    }

    /// The command for a tool, to run in `folder`.
    pub fn command(&self, tool: Tool, folder: &Path, launcher: Option<&Path>) -> Command {
        match tool {
            Tool::Nvcc => self.host.nvcc(&self.nvcc, folder, launcher),
            Tool::Fatbinary => command_in(&self.fatbinary, folder),
            Tool::Nvlink => command_in(&self.nvlink, folder),
        }
    }

    /// A library of the toolkit, by the start of its file name.
    pub fn library(&self, name: &str) -> Result<PathBuf> {
        let cpu = env::target().split('-').next().unwrap_or_default().to_owned();
        let targets =
            [format!("targets/{cpu}-linux/lib"), format!("targets/{}-linux/lib", cpu.replace("aarch64", "sbsa"))];
        let usual =
            ["lib64", "lib", "lib/x64", "nvvm/lib64", "nvvm/bin", "nvvm/bin/x64", "bin/x86_64", "nvvm/libdevice"];
        let debian = [format!("lib/{cpu}-linux-gnu"), "lib/nvidia-cuda-toolkit/libdevice".to_owned()];
        let folders = || targets.iter().map(String::as_str).chain(usual).chain(debian.iter().map(String::as_str));
        let found =
            self.roots.iter().find_map(|root| folders().find_map(|f| find::newest(root, &format!("{f}/{name}*"))));
        found.ok_or_else(|| Error::new(format!("the toolkit of {} has no {name}; install it", self.nvcc.display())))
    }
}

/// The nvcc argument for one PTX target. With `-arch`, `nvcc -E` would not define the macros of an `a` or `f` target.
pub fn ptx_target(arch: Arch) -> String {
    format!("-gencode=arch={0},code={0}", arch.virtual_name())
}

/// A command that works in `folder` and keeps its temporary files there, where their paths need no quoting.
fn command_in(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).stdin(std::process::Stdio::null());
    command.envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, ".")));
    command
}
