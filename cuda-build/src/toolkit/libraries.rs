//! Finds the toolkit's libraries that a program can link, such as cuBLAS.
//!
//! A name comes in. The file goes out, or an error that names the package which has it.

use super::opened::Toolkit;
use crate::base::error::{Error, Result};
use std::path::PathBuf;

/// The driver's library.
pub const DRIVER: &str = "cuda";

/// The names in a library's package, where they are not its own.
struct Package {
    /// How the library's name starts.
    library: &'static str,
    pip: &'static str,
    conda: &'static str,
}

const PACKAGES: [Package; 7] = [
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

/// The toolkit's stub of the driver's library, or else that library if it is where the others are.
pub fn find_driver(toolkit: &Toolkit) -> Result<PathBuf> {
    toolkit.library("stubs/libcuda.so").or_else(|_| find(toolkit, DRIVER))
}

fn missing(toolkit: &Toolkit, name: &str, files: &[String]) -> Error {
    let is_static = name.ends_with("_static");
    let stem = name.trim_end_matches("_static").to_lowercase();
    let (pip, conda) = match PACKAGES.iter().find(|package| stem.starts_with(package.library)) {
        Some(package) => (package.pip.to_owned(), package.conda.to_owned()),
        None => (stem.clone(), format!("lib{stem}")),
    };
    let file = if is_static { &files[files.len() - 1] } else { &files[0] };
    let part = if is_static { "static" } else { "dev" };
    Error::new(format!(
        "the toolkit of {} has no {file}; install it (`nvidia-{pip}` with pip, `{conda}-{part}` with conda), or add its \
         folder to LIBRARY_PATH",
        toolkit.nvcc.path.display()
    ))
}
