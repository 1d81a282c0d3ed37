//! Where nvcc is.

use super::install;
use super::newest::newest;
use crate::base::error::{Error, Result, bail};
use crate::base::words::Invocation;
use crate::base::{cargo, env};
use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

#[cfg(not(windows))]
const STANDARD: [&str; 4] = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda", "/usr/local/cuda-*"];
#[cfg(windows)]
const STANDARD: [&str; 1] = ["C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*"];

/// Where a conda or Python environment keeps it.
const IN_ENVIRONMENT: [&str; 4] =
    ["bin", "Library/bin", "lib/python3*/site-packages/nvidia/cu*/bin", "Lib/site-packages/nvidia/cu*/bin"];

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
    let found = |path: PathBuf, origin| Ok(Search::Found(Nvcc::at(path, origin)));
    let nvcc = format!("nvcc{EXE_SUFFIX}");
    for name in ["NVCC", "CUDACXX"] {
        if let Some(value) = env::var(name) {
            return Nvcc::from_setting(name, &value).map(Search::Found);
        }
    }
    for name in ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"].into_iter().chain(OTHER_TOOLS_ROOTS) {
        let Some(value) = env::var(name) else { continue };
        let folder = env::crate_root().join(value.trim_matches('"'));
        let path = folder.join("bin").join(&nvcc);
        if path.is_file() {
            return found(path, name);
        }
        // Where a toolkit is split over prefixes, the variable may name that of the runtime.
        let may_be_meant = OTHER_TOOLS_ROOTS.contains(&name) || (folder.is_dir() && which::which("nvcc").is_ok());
        if !may_be_meant {
            bail!("{name} is `{value}`, which has no bin/{nvcc}; set it to a toolkit's folder, or unset it");
        }
        cargo::warn(&format!("{name} is `{value}`, which has no bin/{nvcc}, so nvcc is looked for elsewhere"));
    }
    if let Ok(path) = which::which("nvcc") {
        return found(path, "PATH");
    }
    for name in ["VIRTUAL_ENV", "CONDA_PREFIX"] {
        let search =
            |root: String| IN_ENVIRONMENT.iter().find_map(|bin| newest(Path::new(&root), &format!("{bin}/{nvcc}")));
        if let Some(path) = env::var(name).and_then(search) {
            return found(path, name);
        }
    }
    if let Some(path) = STANDARD.iter().find_map(|folder| newest(Path::new(""), &format!("{folder}/bin/{nvcc}"))) {
        return found(path, "a standard folder");
    }
    if let (Some(release), Some(fallback)) = (env::var(install::VARIABLE).filter(|v| !env::is_off(v)), install_under) {
        return found(install::install(&release, fallback)?, install::VARIABLE);
    }
    Ok(Search::Missing(format!(
        "cannot find nvcc through NVCC, CUDACXX, CUDA_HOME, CUDA_PATH, CUDA_ROOT, CUDA_TOOLKIT_PATH, PATH, VIRTUAL_ENV, \
         CONDA_PREFIX or in {}; set CUDA_HOME, or set {}=13.0.2 to install NVIDIA's toolkit with pip",
        STANDARD.join(", "),
        install::VARIABLE
    )))
}

/// nvcc cannot find its headers through a link. A link to a wrapper like ccache, though, works only as the link.
fn resolve_links(path: PathBuf) -> PathBuf {
    let real = path.canonicalize().ok().filter(|real| real.file_stem().is_some_and(|stem| stem == "nvcc"));
    // nvcc cannot handle the `\\?\` that `canonicalize` adds on Windows.
    real.filter(|_| !cfg!(windows)).unwrap_or(path)
}
