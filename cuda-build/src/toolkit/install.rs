//! Installs a toolkit from NVIDIA's Python wheels, for a user who asks for that.

use super::newest::newest;
use crate::base::error::{Error, Result, bail};
use crate::base::files::backdate;
use crate::base::{cargo, home};
use crate::runner::terminal;
use std::env::consts::EXE_SUFFIX;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const VARIABLE: &str = "CUDA_BUILD_INSTALL_TOOLKIT";

/// The nvcc of `release`, installed in the cache folder or, if that cannot be written, under `fallback`.
pub fn install(release: &str, fallback: &Path) -> Result<PathBuf> {
    let numbers: Option<Vec<u32>> = release.split('.').map(|number| number.parse().ok()).collect();
    if !matches!(numbers.as_deref(), Some([(13..), _] | [(13..), _, _])) {
        bail!("{VARIABLE} is `{release}`; set it to a release from 13.0 on, like 13.0.2 (older wheels have no nvcc)");
    }
    let homes: Vec<_> =
        home::folder().into_iter().chain([fallback.to_owned()]).map(|root| root.join(home::TOOLKITS)).collect();
    let nvcc = |folder: &Path| newest(folder, &format!("nvidia/cu*/bin/nvcc{EXE_SUFFIX}"));
    let installed = || homes.iter().find_map(|home| nvcc(&home.join(release)));
    if let Some(nvcc) = installed() {
        return Ok(nvcc);
    }

    let writable = homes.iter().find_map(|home| Some((home, create_lock_file(home)?)));
    let Some((home, lock)) = writable else {
        bail!("cannot install CUDA {release} in {}; set CUDA_BUILD_CACHE to a writable folder", homes[0].display());
    };
    lock.lock().map_err(Error::io("lock", home))?;
    // Another build may have installed it while we waited.
    if let Some(nvcc) = installed() {
        return Ok(nvcc);
    }

    let partial = home.join(format!("{release}.partial"));
    let folder = home.join(release);
    let notice = format!(
        "installing CUDA {release} with pip into {}, as {VARIABLE} asks; its licence is the NVIDIA CUDA Toolkit End \
         User License Agreement",
        folder.display()
    );
    cargo::warn(&notice);
    terminal::show("Installing", notice.trim_start_matches("installing "));
    for leftover in [&partial, &folder] {
        let _ = fs::remove_dir_all(leftover);
    }
    pip(release, &partial)?;
    backdate(&partial);
    fs::rename(&partial, &folder).map_err(Error::io("create", &folder))?;
    nvcc(&folder).ok_or_else(|| Error::new(format!("the wheels of CUDA {release} have no nvcc; try {VARIABLE}=13.0.2")))
}

fn create_lock_file(home: &Path) -> Option<File> {
    fs::create_dir_all(home).ok()?;
    File::create(home.join("lock")).ok()
}

fn pip(release: &str, folder: &Path) -> Result<()> {
    let Ok(python) = which::which("python3").or_else(|_| which::which("python")) else {
        bail!("cannot install CUDA {release} without Python; install Python and pip, or a toolkit");
    };
    let output = Command::new(&python)
        .args(["-m", "pip", "install", "--quiet", "--no-input", "--only-binary=:all:", "--target"])
        .arg(folder)
        .arg(format!("cuda-toolkit[nvcc,cccl,cudart,crt,nvvm]=={release}"))
        .output()
        .map_err(Error::io("run", &python))?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        bail!(
            "pip cannot install CUDA {release}; check {VARIABLE} and the network, or install a toolkit\n{}",
            log.trim()
        );
    }
    Ok(())
}
