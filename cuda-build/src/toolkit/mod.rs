//! The CUDA toolkit and host compiler that a build uses.

mod find;
mod host;
mod install;
mod probe;
mod trial;

pub use find::{Nvcc, find_nvcc};
pub use host::HostCompiler;

use crate::cache::{Cache, Key};
use crate::error::{Error, Result};
use crate::plan::Flags;
use crate::preprocess::Stamp;
use crate::session::{Scratch, Workspace};
use crate::{cargo, env, watch};
use cuda_image::{Arch, Suffix, Version};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The variables that list folders of headers for gcc and clang.
pub const HEADER_VARIABLES: [&str; 2] = ["CPATH", "CPLUS_INCLUDE_PATH"];

/// The variables that nvcc, its profile or the host compiler are known to read. Cargo watches these. The cache does not
/// rely on the list being complete, because every build asks the tools what they would do.
const TOOL_VARIABLES: [&str; 14] = [
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "NIX_CFLAGS_COMPILE",
    "_CL_",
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
    /// A hash of the tools' content, of the commands that nvcc would give them, and of the files that flags name.
    pub id: String,
    /// A program that runs nvcc, with that one's arguments.
    wrapper: Vec<String>,
    fatbinary: PathBuf,
    nvlink: PathBuf,
    /// The folders that hold `bin`, `lib` or `nvvm`. Distributions split a toolkit over several.
    roots: Vec<PathBuf>,
    /// Where the toolkit's and the host compiler's own headers are, with links resolved.
    system_folders: Vec<PathBuf>,
    /// The programs, as they were when the rest was found out.
    stamps: Vec<(PathBuf, Stamp)>,
    /// Whether other flags could have led to another host compiler.
    depends_on_flags: bool,
    /// Why the host compiler is not the first choice.
    note: Option<String>,
    /// The folders that the environment names with `-L`.
    #[serde(skip)]
    library_folders: Vec<PathBuf>,
    /// The folders that the host compiler searches because of a variable or a script around it.
    #[serde(skip)]
    pub added_header_folders: Vec<PathBuf>,
    /// The commands that the host compiler would run to generate code. They show what a script around it adds.
    #[serde(skip)]
    pub host_commands: String,
}

impl Toolkit {
    /// Describes the toolkit of `nvcc`. `flags` may choose the host compiler, or be what makes it work, and `named_files`
    /// are those that any flag of the build names.
    pub fn open(nvcc: &Nvcc, flags: &Flags, named_files: &[&Path], cache: &Cache, scratch: &Scratch) -> Result<Self> {
        let folder = scratch.folder()?;
        folder.write("trial.cu", b"")?;
        let mut toolkit = Self::describe(nvcc, flags, cache, &folder)?;
        toolkit.library_folders = flags.library_folders.clone();
        toolkit.stamps.iter().try_for_each(|(path, _)| watch::path(path))?;
        toolkit.note.iter().for_each(|note| cargo::warn(note));

        let mut searched: Vec<_> = HEADER_VARIABLES.into_iter().flat_map(env::folders).collect();
        if !toolkit.host.msvc {
            searched.extend(probe::header_folders(toolkit.host.command(folder.path())));
            let mut dry_run = toolkit.host.command(folder.path());
            dry_run.args(["-###", "-S", "-x", "c++", "trial.cu"]);
            toolkit.host_commands = planned_commands(dry_run, &folder)?;
        }
        searched.retain(|folder| !toolkit.is_system_path(folder));
        toolkit.added_header_folders = searched;

        // A script around nvcc can add options from anywhere, and nvcc reads variables that nothing documents.
        let mut dry_run = toolkit.command(Tool::Nvcc, folder.path(), None);
        dry_run.args(["--dryrun", "--keep", "-c", "trial.cu"]);
        let id = Key::new("toolkit").part(&toolkit.id).part(planned_commands(dry_run, &folder)?);
        let id = named_files.iter().fold(id, |id, file| id.part(std::fs::read(file).unwrap_or_default()));
        toolkit.id = id.finish().to_string();
        Ok(toolkit)
    }

    /// Runs the toolkit only if the cache has no valid description of it.
    fn describe(nvcc: &Nvcc, flags: &Flags, cache: &Cache, folder: &Workspace) -> Result<Self> {
        let request = host::Request::new(flags);
        let variables = Key::new("variables").debug(TOOL_VARIABLES.map(env::var));
        let key = Key::of_this_revision("toolkit").debug((&nvcc.path, &nvcc.wrapper, &request, env::unwatched("PATH")));
        let for_any_flags = key.digest(variables.finish());
        let for_these_flags = for_any_flags.clone().debug((&flags.includes, &flags.defines, &flags.nvcc));
        for key in [&for_any_flags, &for_these_flags] {
            let cached = cache.get_array(key.finish()).and_then(|[json]| serde_json::from_slice::<Self>(&json).ok());
            if let Some(toolkit) = cached.filter(Self::is_current) {
                return Ok(toolkit);
            }
        }
        let toolkit = probe::probe(nvcc, &request, flags, variables, folder)?;
        let key = if toolkit.depends_on_flags { for_these_flags } else { for_any_flags };
        serde_json::to_vec(&toolkit).iter().for_each(|json| cache.put(key.finish(), &[json]));
        Ok(toolkit)
    }

    /// Whether a file or folder is among the toolkit's or the host compiler's own headers, however it is reached.
    pub fn is_system_path(&self, path: &Path) -> bool {
        let Ok(real) = path.canonicalize() else { return false };
        let holds_crate = |folder: &PathBuf| env::crate_root().starts_with(folder);
        self.system_folders.iter().any(|folder| real.starts_with(folder) && !holds_crate(folder))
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
            Tool::Nvcc => {
                let mut command = match launcher {
                    Some(launcher) => launched(launcher, &self.nvcc, folder),
                    None => nvcc_command(&self.wrapper, &self.nvcc, folder),
                };
                self.host.configure(&mut command);
                command
            }
            Tool::Fatbinary => command_in(&self.fatbinary, folder),
            Tool::Nvlink => command_in(&self.nvlink, folder),
        }
    }

    /// A library by the start of its file name: where `-L` says, in the toolkit, or where the linker would look.
    pub fn library(&self, name: &str) -> Result<PathBuf> {
        let among = |folders: &[PathBuf]| folders.iter().find_map(|folder| find::newest(folder, &format!("{name}*")));
        let for_linker = || among(&env::folders(if self.host.msvc { "LIB" } else { "LIBRARY_PATH" }));
        among(&self.library_folders).or_else(|| self.own_library(name)).or_else(for_linker).ok_or_else(|| {
            let nvcc = self.nvcc.display();
            Error::new(format!("the toolkit of {nvcc} has no {name}; install it, or add its folder to LIBRARY_PATH"))
        })
    }

    fn own_library(&self, name: &str) -> Option<PathBuf> {
        let cpu = env::target().split('-').next().unwrap_or_default().to_owned();
        let targets =
            [format!("targets/{cpu}-linux/lib"), format!("targets/{}-linux/lib", cpu.replace("aarch64", "sbsa"))];
        let usual =
            ["lib64", "lib", "lib/x64", "nvvm/lib64", "nvvm/bin", "nvvm/bin/x64", "bin/x86_64", "nvvm/libdevice"];
        let debian = [format!("lib/{cpu}-linux-gnu"), "lib/nvidia-cuda-toolkit/libdevice".to_owned()];
        let folders = || targets.iter().map(String::as_str).chain(usual).chain(debian.iter().map(String::as_str));
        self.roots.iter().find_map(|root| folders().find_map(|f| find::newest(root, &format!("{f}/{name}*"))))
    }
}

/// What a dry run prints, without what differs between two runs that would do the same.
fn planned_commands(mut dry_run: Command, folder: &Workspace) -> Result<String> {
    let output = dry_run.output().map_err(Error::io("run", dry_run.get_program().as_ref()))?;
    let text = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    let scratch_name = folder.path().file_name().unwrap_or_default().to_string_lossy();
    let is_search_path = |line: &&str| line.starts_with("#$ PATH=") || line.starts_with("#$ LD_LIBRARY_PATH=");
    let real = folder.path().canonicalize().unwrap_or_else(|_| folder.path().to_owned());
    let text = text.replace(&*folder.path().to_string_lossy(), "").replace(&*real.to_string_lossy(), "");
    let words = text.lines().filter(|line| !is_search_path(line)).flat_map(|line| line.split(' '));
    Ok(Vec::from_iter(words.filter(|word| !word.contains(&*scratch_name) && !word.contains("tmpxft_"))).join(" "))
}

/// The nvcc argument for one PTX target. With `-arch`, `nvcc -E` would not define the macros of an `a` or `f` target.
pub fn ptx_target(arch: Arch) -> String {
    format!("-gencode=arch={0},code={0}", arch.virtual_name())
}

/// nvcc behind `wrapper`, without the variables that are in our arguments already.
fn nvcc_command(wrapper: &[String], nvcc: &Path, folder: &Path) -> Command {
    let mut words = wrapper.iter().map(Path::new).chain([nvcc]);
    let mut command = command_in(words.next().unwrap_or(nvcc), folder);
    command.args(words);
    for name in ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"] {
        command.env_remove(name);
    }
    command
}

/// nvcc behind a compiler cache, which may start a server that outlives the folder.
fn launched(launcher: &Path, nvcc: &Path, folder: &Path) -> Command {
    let mut command = nvcc_command(&[launcher.to_string_lossy().into_owned()], nvcc, folder);
    for name in ["TMPDIR", "TMP", "TEMP"] {
        command.env_remove(name);
    }
    command
}

/// A command that works in `folder` and keeps its temporary files there, where their paths need no quoting.
fn command_in(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).stdin(std::process::Stdio::null());
    command.envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, ".")));
    command
}
