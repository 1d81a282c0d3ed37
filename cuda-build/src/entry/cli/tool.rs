//! Finds those of the toolkit's programs that a build does not need, and that a small installation therefore lacks.

use crate::base::env;
use crate::base::error::{Error, Result};
use crate::toolkit::{Search, find_nvcc};
use std::path::PathBuf;

/// The program beside nvcc or on `PATH`. `packages` are those of pip that have it.
pub fn find(name: &str, packages: &str) -> Result<PathBuf> {
    let beside_nvcc = match find_nvcc(None)? {
        Search::Found(nvcc) => {
            nvcc.path.parent().and_then(|folder| which::which_in(name, Some(folder), env::crate_root()).ok())
        }
        Search::Missing(_) => None,
    };
    beside_nvcc.or_else(|| which::which(name).ok()).ok_or_else(|| {
        Error::new(format!(
            "{name} is neither beside nvcc nor on PATH; install the whole CUDA toolkit, or run `pip install {packages}` and add \
             its folder nvidia/cu13/bin to PATH"
        ))
    })
}
