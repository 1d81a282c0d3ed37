//! Finds nvcc through the environment's variables, `PATH` and the folders that toolkits are usually installed in.
//!
//! The result is a [`Search`]: the [`Nvcc`] that was found, or a message that says where we looked.

use super::install;
use super::newest::newest;
use crate::base::error::{Error, Result, bail};
use crate::base::words::Invocation;
use crate::base::{cargo, env};
use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

#[cfg(not(windows))]
const STANDARD_FOLDERS: [&str; 4] = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda", "/usr/local/cuda-*"];
#[cfg(windows)]
const STANDARD_FOLDERS: [&str; 1] = ["C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*"];

/// Where a conda or Python environment keeps it.
const IN_ENVIRONMENT: [&str; 4] =
    ["bin", "Library/bin", "lib/python3*/site-packages/nvidia/cu*/bin", "Lib/site-packages/nvidia/cu*/bin"];

const ROOT_VARIABLES: [&str; 3] = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"];
const ENVIRONMENT_VARIABLES: [&str; 2] = ["VIRTUAL_ENV", "CONDA_PREFIX"];
/// Variables for a toolkit's folder that are meant for other tools, such as CMake.
const OTHER_TOOLS_ROOTS: [&str; 3] = ["CUDA_TOOLKIT_PATH", "CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR"];

#[derive(Clone)]
pub struct Nvcc {
    pub path: PathBuf,
    /// What led to it.
    pub origin: &'static str,
    /// A program that runs it every time, with that one's arguments.
    pub wrapper: Vec<String>,
    /// A compiler cache that the setting puts before it.
    pub launcher: Option<String>,
}

impl Nvcc {
    fn at(path: PathBuf, origin: &'static str) -> Self {
        Self { path: resolve_links(path), origin, wrapper: Vec::new(), launcher: None }
    }

    /// The nvcc in a variable's value, like `/opt/cuda/bin/nvcc` or `ccache nvcc`.
    fn from_setting(variable: &'static str, value: &str) -> Result<Self> {
        let Invocation { wrapper, program, .. } = Invocation::of_nvcc(value);
        let Ok(path) = which::which(&program) else {
            bail!("{variable} is `{value}`, which is not a program; set it to the path of nvcc, or unset it");
        };
        let mut nvcc = Self::at(path, variable);
        match wrapper.first().and_then(|program| Path::new(program).file_stem()?.to_str()) {
            // It caches only `nvcc -c`, and we cache that ourselves.
            Some("ccache") => {}
            Some("sccache") => nvcc.launcher = wrapper.into_iter().next(),
            _ => nvcc.wrapper = wrapper,
        }
        Ok(nvcc)
    }
}

/// How the search for nvcc ended.
pub enum Search {
    Found(Nvcc),
    /// There is none. The text says where we looked.
    Missing(String),
}

impl Search {
    /// For a caller that cannot go on without nvcc.
    pub fn required(self) -> Result<Nvcc> {
        match self {
            Self::Found(nvcc) => Ok(nvcc),
            Self::Missing(why) => Err(Error::new(why)),
        }
    }
}

/// Finds nvcc or, if the environment asks and `install_under` is given, installs it. A wrong setting is an error.
pub fn find_nvcc(install_under: Option<&Path>) -> Result<Search> {
    for name in ["NVCC", "CUDACXX"] {
        if let Some(value) = env::var(name) {
            return Nvcc::from_setting(name, &value).map(Search::Found);
        }
    }
    if let Some(nvcc) = in_named_toolkit()? {
        return Ok(Search::Found(nvcc));
    }
    if let Some(nvcc) = on_path().or_else(in_python_environment).or_else(in_standard_folder) {
        return Ok(Search::Found(nvcc));
    }
    if let Some(release) = env::var(install::VARIABLE)
        && !env::is_off(&release)
        && let Some(fallback) = install_under
    {
        let path = install::install(&release, fallback)?;
        return Ok(Search::Found(Nvcc::at(path, install::VARIABLE)));
    }
    Ok(Search::Missing(format!(
        "cannot find nvcc through NVCC, CUDACXX, CUDA_HOME, CUDA_PATH, CUDA_ROOT, {}, PATH, VIRTUAL_ENV, \
         CONDA_PREFIX or in {}; set CUDA_HOME, or set {}=13.0.2 to install NVIDIA's toolkit with pip",
        OTHER_TOOLS_ROOTS.join(", "),
        STANDARD_FOLDERS.join(", "),
        install::VARIABLE
    )))
}

/// The folders that may hold a toolkit's libraries, whether or not they have nvcc.
pub(super) fn possible_roots() -> Vec<PathBuf> {
    let of_nvcc =
        find_nvcc(None).and_then(Search::required).ok().and_then(|nvcc| Some(nvcc.path.parent()?.parent()?.into()));
    let variables = ROOT_VARIABLES.into_iter().chain(OTHER_TOOLS_ROOTS).chain(ENVIRONMENT_VARIABLES);
    let standard = STANDARD_FOLDERS.into_iter().filter_map(|pattern| glob::glob(pattern).ok()).flatten().flatten();
    of_nvcc.into_iter().chain(variables.flat_map(env::folders)).chain(standard).collect()
}

/// The nvcc in the folder that a variable like `CUDA_HOME` names.
fn in_named_toolkit() -> Result<Option<Nvcc>> {
    let nvcc = format!("nvcc{EXE_SUFFIX}");
    for name in ROOT_VARIABLES.into_iter().chain(OTHER_TOOLS_ROOTS) {
        let Some(value) = env::var(name) else { continue };
        let folder = env::crate_root().join(value.trim_matches('"'));
        let path = folder.join("bin").join(&nvcc);
        if path.is_file() {
            return Ok(Some(Nvcc::at(path, name)));
        }
        // Where a toolkit is split over prefixes, the variable may name that of the runtime.
        let may_be_meant = OTHER_TOOLS_ROOTS.contains(&name) || (folder.is_dir() && which::which("nvcc").is_ok());
        if !may_be_meant {
            bail!("{name} is `{value}`, which has no bin/{nvcc}; set it to a toolkit's folder, or unset it");
        }
        cargo::warn(&format!("{name} is `{value}`, which has no bin/{nvcc}, so nvcc is looked for elsewhere"));
    }
    Ok(None)
}

fn on_path() -> Option<Nvcc> {
    let path = which::which("nvcc").ok()?;
    Some(Nvcc::at(path, "PATH"))
}

fn in_python_environment() -> Option<Nvcc> {
    for name in ENVIRONMENT_VARIABLES {
        let Some(root) = env::var(name) else { continue };
        for bin in IN_ENVIRONMENT {
            if let Some(path) = newest(Path::new(&root), &format!("{bin}/nvcc{EXE_SUFFIX}")) {
                return Some(Nvcc::at(path, name));
            }
        }
    }
    None
}

fn in_standard_folder() -> Option<Nvcc> {
    let nvcc_in = |folder| newest(Path::new(""), &format!("{folder}/bin/nvcc{EXE_SUFFIX}"));
    let path = STANDARD_FOLDERS.into_iter().find_map(nvcc_in)?;
    Some(Nvcc::at(path, "a standard folder"))
}

/// nvcc cannot find its headers through a link. A link to a wrapper like ccache, though, works only as the link.
fn resolve_links(path: PathBuf) -> PathBuf {
    // nvcc cannot handle the `\\?\` that `canonicalize` adds on Windows.
    if cfg!(windows) {
        return path;
    }
    match path.canonicalize() {
        Ok(real) if real.file_stem().is_some_and(|stem| stem == "nvcc") => real,
        _ => path,
    }
}
