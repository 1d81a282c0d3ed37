//! Opens a toolkit for one build.

use super::command::nvcc_command;
use super::find::Nvcc;
use super::host::{self, HEADER_VARIABLES, HostCompiler};
use super::installation::{Installation, find_library};
use super::newest::newest;
use super::{probe, scripts};
use crate::base::error::{Error, Result, bail};
use crate::base::{cargo, env, home, watch};
use crate::plan::Flags;
use crate::runner::cache::{Cache, Key};
use crate::runner::{Runner, Workspace};
use cuda_image::{Arch, Suffix, Version};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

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

pub struct Toolkit {
    pub nvcc: Nvcc,
    pub version: Version,
    /// The plain architectures that it supports, sorted.
    pub archs: Vec<Arch>,
    pub host: HostCompiler,
    /// A hash of the tools' content, of the commands that nvcc would give them, and of the files that flags name.
    pub id: String,
    /// A hash of what the compilers read beside their arguments and inputs: the toolkit's libraries, and the files that flags name.
    pub(super) unseen_id: String,
    /// The commands that the host compiler would run to generate code. They show what a script around it adds.
    pub host_commands: String,
    /// The folders that the host compiler searches because of a variable or a script around it.
    pub added_header_folders: Vec<PathBuf>,
    pub(super) installation: Installation,
    /// The folders that the environment names with `-L`.
    library_folders: Vec<PathBuf>,
}

impl Toolkit {
    /// Opens the toolkit of `nvcc`. `flags` may choose the host compiler, or be what makes it work, and `named_files` are
    /// those that any flag of the build names.
    pub fn open(nvcc: &Nvcc, flags: &Flags, named_files: &BTreeSet<&PathBuf>, runner: &Runner) -> Result<Self> {
        home::note_use(&nvcc.path);
        let folder = runner.scratch.folder()?;
        folder.write("trial.cu", b"")?;
        let installation = cached_or_probed(nvcc, flags, &runner.cache, &folder)?;
        for (path, _) in &installation.stamps {
            watch::time_of(path)?;
        }
        let wrapper = nvcc.wrapper.first().and_then(|name| which::which(name).ok());
        for program in wrapper.iter().chain([&nvcc.path, &installation.host.path]) {
            scripts::watch(program)?;
        }
        if let Some(note) = &installation.host_note {
            cargo::warn(note);
        }
        let host = installation.host.clone();

        let of_host = installation.host.named_files();
        of_host.iter().try_for_each(|file| watch::path(file))?;
        let contents = named_files.iter().copied().chain(&of_host).map(|file| std::fs::read(file).unwrap_or_default());
        let unseen_id =
            contents.fold(Key::lasting("unseen").part(&installation.libraries_id), Key::part).finish().to_string();
        let id = toolkit_id(nvcc, &installation, &unseen_id, &folder)?;

        let mut host_commands = String::new();
        let mut added_header_folders: Vec<_> = HEADER_VARIABLES.into_iter().flat_map(env::folders).collect();
        if !host.msvc {
            let mut dry_run = host.command(folder.path());
            dry_run.args(["-###", "-S", "-x", "c++", "trial.cu"]);
            host_commands = planned_commands(dry_run, &folder)?;
            added_header_folders.extend(probe::header_folders(host.command(folder.path())));
        }
        added_header_folders.retain(|folder| !is_under_one_of(folder, &installation.system_folders));

        Ok(Self {
            nvcc: nvcc.clone(),
            version: installation.version,
            archs: installation.archs.clone(),
            host,
            id,
            unseen_id,
            host_commands,
            added_header_folders,
            installation,
            library_folders: flags.library_folders.clone(),
        })
    }

    /// Whether a file or folder is among the toolkit's or the host compiler's own headers, however it is reached.
    pub fn is_system_path(&self, path: &Path) -> bool {
        is_under_one_of(path, &self.installation.system_folders)
    }

    /// Where those headers are.
    pub fn system_folders(&self) -> &[PathBuf] {
        &self.installation.system_folders
    }

    /// Whether a file is surely one of NVIDIA's headers. Debian has those among everyone else's.
    pub fn has_header(&self, path: &Path) -> bool {
        let folders = self.include_folders();
        path.is_absolute() && !folders.contains(&"/usr/include".into()) && is_under_one_of(path, folders)
    }

    /// The folders that hold `bin`, `lib` or `nvvm`. Distributions split a toolkit over several.
    pub fn roots(&self) -> &[PathBuf] {
        &self.installation.roots
    }

    /// The folders of the toolkit's own headers, in the order that nvcc searches them.
    pub fn include_folders(&self) -> &[PathBuf] {
        &self.installation.include_folders
    }

    pub fn is_host_clang(&self) -> bool {
        self.host_commands.contains("-cc1")
    }

    /// The C++ that registers linked device code with the CUDA runtime.
    pub fn link_stub(&self) -> Result<PathBuf> {
        let beside_nvlink = self.installation.nvlink.with_file_name("crt");
        let under = |root: &PathBuf| [root.join("bin/crt"), root.join("lib/nvidia-cuda-toolkit/bin/crt")];
        let folders = self.installation.roots.iter().flat_map(under).chain([beside_nvlink]);
        let found = folders.map(|folder| folder.join("link.stub")).find(|path| path.is_file());
        let nvcc = self.nvcc.path.display();
        found.ok_or_else(|| Error::new(format!("there is no crt/link.stub beside {nvcc}; install the whole toolkit")))
    }

    pub fn supports(&self, arch: Arch) -> bool {
        let knows_suffix = arch.suffix() != Suffix::Family || self.is_at_least(12, 9);
        knows_suffix && self.archs.contains(&Arch::new(arch.number(), Suffix::None))
    }

    pub fn is_at_least(&self, major: u32, minor: u32) -> bool {
        self.version >= Version::new(major, minor)
    }

    /// Fails unless the toolkit is of the release `needed` or later.
    pub fn require(&self, needed: Version, feature: &str) -> Result<()> {
        if self.version < needed {
            bail!("{feature} needs CUDA {needed}, but the toolkit is {}; update it or drop the option", self.version);
        }
        Ok(())
    }

    /// A library by the start of its file name: where `-L` says, in the toolkit, or where the linker would look.
    pub fn library(&self, name: &str) -> Result<PathBuf> {
        let among = |folders: &[PathBuf]| folders.iter().find_map(|folder| newest(folder, &format!("{name}*")));
        let linker_variable = if self.host.msvc { "LIB" } else { "LIBRARY_PATH" };
        let found = among(&self.library_folders)
            .or_else(|| find_library(&self.installation.roots, name))
            .or_else(|| among(&env::folders(linker_variable)));
        found.ok_or_else(|| {
            let nvcc = self.nvcc.path.display();
            Error::new(format!("the toolkit of {nvcc} has no {name}; install it, or add its folder to LIBRARY_PATH"))
        })
    }
}

/// The value of [`Toolkit::id`]. `folder` has the empty `trial.cu`.
fn toolkit_id(nvcc: &Nvcc, installation: &Installation, unseen_id: &str, folder: &Workspace) -> Result<String> {
    // A script around nvcc can add options from anywhere, and nvcc reads variables that nothing documents.
    let mut dry_run = nvcc_command(&nvcc.wrapper, &nvcc.path, folder.path());
    installation.host.configure(&mut dry_run);
    dry_run.args(["--dryrun", "--keep", "-c", "trial.cu"]);
    let commands = planned_commands(dry_run, folder)?;

    Ok(Key::new("toolkit").part(&installation.content_id).part(commands).part(unseen_id).finish().to_string())
}

/// Probes the toolkit only if the cache has no description of it that is still true.
fn cached_or_probed(nvcc: &Nvcc, flags: &Flags, cache: &Cache, folder: &Workspace) -> Result<Installation> {
    let request = host::Request::new(flags);
    let variables = Key::new("variables").debug(TOOL_VARIABLES.map(env::var));
    let key = Key::of_this_revision("toolkit").debug(&nvcc.path).debug(&nvcc.wrapper).debug(&request);
    let for_any_flags = key.debug(env::unwatched("PATH")).digest(variables.finish());
    let for_these_flags = for_any_flags.clone().debug(&flags.includes).debug(&flags.defines).debug(&flags.nvcc);
    for key in [&for_any_flags, &for_these_flags] {
        if let Some(cached) = cache.get_record(key.finish()).filter(Installation::is_current) {
            return Ok(cached);
        }
    }
    let installation = probe::probe(nvcc, &request, flags, variables, folder)?;
    let key = if installation.depends_on_flags { for_these_flags } else { for_any_flags };
    cache.put_record(key.finish(), &installation);
    Ok(installation)
}

/// Whether the path leads into one of `folders`. One that holds the crate itself does not count.
fn is_under_one_of(path: &Path, folders: &[PathBuf]) -> bool {
    let Ok(real) = path.canonicalize() else { return false };
    folders.iter().any(|folder| real.starts_with(folder) && !env::crate_root().starts_with(folder))
}

/// What a dry run prints, without what differs between two runs that would do the same.
fn planned_commands(mut dry_run: Command, folder: &Workspace) -> Result<String> {
    let output = dry_run.output().map_err(Error::io("run", dry_run.get_program().as_ref()))?;
    let printed = [output.stderr, output.stdout].concat();

    let given_folder = folder.path();
    let real_folder = given_folder.canonicalize().unwrap_or_else(|_| given_folder.to_owned());
    let text = String::from_utf8_lossy(&printed)
        .replace(&*given_folder.to_string_lossy(), "")
        .replace(&*real_folder.to_string_lossy(), "");

    let folder_name = given_folder.file_name().unwrap_or_default().to_string_lossy();
    let is_search_path = |line: &str| line.starts_with("#$ PATH=") || line.starts_with("#$ LD_LIBRARY_PATH=");
    let is_temporary = |word: &str| word.contains(&*folder_name) || word.contains("tmpxft_");
    let words = text.lines().filter(|line| !is_search_path(line)).flat_map(|line| line.split(' '));
    let lasting: Vec<_> = words.filter(|word| !is_temporary(word)).collect();
    Ok(lasting.join(" "))
}
