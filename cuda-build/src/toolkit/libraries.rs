//! Finds the toolkit's libraries that a program can link, such as cuBLAS.

use super::find::possible_roots;
use super::installation::find_library;
use super::newest::newest;
use super::opened::Toolkit;
use super::shared_library::{found_by, rusts_linker};
use super::tools::Tools;
use crate::base::env;
use crate::base::error::{Error, Result};
use std::path::PathBuf;

/// The driver's library.
pub const DRIVER: &str = "cuda";

/// The packages of a library. Only names that are known to be NVIDIA's are here, since anyone can register another.
struct Package {
    /// How the library's name starts.
    library: &'static str,
    pip: &'static str,
    conda: &'static str,
}

const PACKAGES: [Package; 11] = [
    Package { library: "curand", pip: "curand", conda: "libcurand" },
    Package { library: "cusolver", pip: "cusolver", conda: "libcusolver" },
    Package { library: "cusparse", pip: "cusparse", conda: "libcusparse" },
    Package { library: "nvJitLink", pip: "nvjitlink", conda: "libnvjitlink" },
    Package { library: "cublas", pip: "cublas", conda: "libcublas" },
    Package { library: "cudart", pip: "cuda-runtime", conda: "cuda-cudart" },
    Package { library: "cudadevrt", pip: "cuda-runtime", conda: "cuda-cudart" },
    Package { library: "cufft", pip: "cufft", conda: "libcufft" },
    Package { library: "cupti", pip: "cuda-cupti", conda: "cuda-cupti" },
    Package { library: "npp", pip: "npp", conda: "libnpp" },
    Package { library: "nvrtc", pip: "cuda-nvrtc", conda: "cuda-nvrtc" },
];

/// The library's file. A name like `cublas` gives the shared one, also if it has only a versioned name, as pip's have.
pub fn find(toolkit: &Toolkit, name: &str) -> Result<PathBuf> {
    let files = if toolkit.host.msvc {
        vec![format!("{name}.lib")]
    } else {
        vec![format!("lib{name}.so"), format!("lib{name}.a")]
    };
    let found = files.iter().find_map(|file| toolkit.library(file).ok());
    let found =
        found.map(|path| if path.with_file_name(&files[0]).exists() { path.with_file_name(&files[0]) } else { path });
    found.ok_or_else(|| missing(toolkit, name, &files))
}

/// A shared library by the name that programs load it by, on a machine that need not have nvcc. `named` are the folders of `-L`.
pub fn find_without_toolkit(soname: &str, named: &[PathBuf]) -> Option<PathBuf> {
    let of_variables = ["LIBRARY_PATH", "LD_LIBRARY_PATH"].into_iter().flat_map(env::folders);
    let in_wheel = |root: &PathBuf| newest(root, &format!("lib/python3*/site-packages/nvidia/*/lib/{soname}"));
    let roots = possible_roots();
    let mut in_folders = named.iter().cloned().chain(of_variables).map(|folder| folder.join(soname));
    in_folders
        .find(|path| path.is_file())
        .or_else(|| find_library(&roots, soname))
        .or_else(|| roots.iter().find_map(in_wheel))
        .or_else(|| found_by(rusts_linker(), soname))
}

/// The toolkit's stub of the driver's library, or else that library if it is where the others are.
pub fn find_driver(toolkit: &Toolkit) -> Result<PathBuf> {
    toolkit.library("stubs/libcuda.so").or_else(|_| find(toolkit, DRIVER))
}

/// Whether the driver, the toolkit or the system has a library of this name.
pub fn is_of_system(tools: &Tools, name: &str) -> Result<bool> {
    let toolkit = &tools.toolkit;
    let folder = tools.runner.scratch.folder()?;
    let is_found =
        |extension: &&str| found_by(toolkit.host.command(folder.path()), &format!("lib{name}.{extension}")).is_some();
    Ok(name == DRIVER || find(toolkit, name).is_ok() || (!toolkit.host.msvc && ["so", "a"].iter().any(is_found)))
}

fn missing(toolkit: &Toolkit, name: &str, files: &[String]) -> Error {
    let is_static = name.ends_with("_static");
    let file = if is_static { &files[files.len() - 1] } else { &files[0] };
    // cuSPARSELt, cuSOLVERMp and their kin are not in the packages that their names start with.
    let is_of = |package: &&Package| {
        name.trim_end_matches("_static").strip_prefix(package.library).is_some_and(|rest| {
            rest.is_empty() || package.library == "npp" || (package.library, rest) == ("cublas", "Lt")
        })
    };
    let packages = PACKAGES.iter().find(is_of).map(|Package { pip, conda, .. }| {
        // Before CUDA 13, the name of each wheel ends with the release.
        let release = if toolkit.is_at_least(13, 0) { "" } else { "-cu12" };
        let part = if is_static { "static" } else { "dev" };
        format!(" (`nvidia-{pip}{release}` with pip, `{conda}-{part}` with conda)")
    });
    Error::new(format!(
        "the toolkit of {} has no {file}; install it{}, or add its folder to LIBRARY_PATH",
        toolkit.nvcc.path.display(),
        packages.unwrap_or_default()
    ))
}
