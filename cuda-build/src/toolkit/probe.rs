//! Finding out what a toolkit is, by running it.

use super::host::{HostCompiler, Request};
use super::{Toolkit, command_in};
use crate::cache::Key;
use crate::error::{Error, Result, bail};
use crate::preprocess::{Stamp, included_files};
use crate::session::Scratch;
use cuda_image::{Arch, Version};
use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

pub fn probe(nvcc: &Path, request: &Request, variables: Key, scratch: &Scratch) -> Result<Toolkit> {
    let folder = scratch.folder()?;
    let ask = |argument| -> Result<String> {
        let mut command = command_in(nvcc, folder.path());
        let output = command.arg(argument).env_remove("NVCC_PREPEND_FLAGS").env_remove("NVCC_APPEND_FLAGS").output();
        Ok(String::from_utf8_lossy(&output.map_err(Error::io("run", nvcc))?.stdout).into_owned())
    };
    let banner = ask("--version")?;
    let release = banner.split_once("release ").and_then(|(_, rest)| rest.split([',', '\n']).next()?.parse().ok());
    let Some::<Version>(version) = release else {
        bail!("{} does not say which CUDA release it is; set NVCC to the path of a working nvcc", nvcc.display());
    };
    if version.major < 12 {
        bail!("{} is CUDA {version}, but 12.0 or later is needed; set CUDA_HOME to a newer toolkit", nvcc.display());
    }
    let mut archs: Vec<Arch> =
        ask("--list-gpu-code")?.split_whitespace().filter_map(|arch| arch.parse().ok()).collect();
    archs.sort();

    folder.write("trial.cu", b"")?;
    let (host, runtime_header) = choose_host(nvcc, request, folder.path())?;
    // The header leads to the real toolkit even if `nvcc` is a script that calls it.
    let above = |path: &Path, levels| path.ancestors().skip(2).take(levels).map(Path::to_owned).collect::<Vec<_>>();
    let roots = [above(nvcc, 1), above(&runtime_header, 3)].concat();
    let roots: Vec<_> =
        roots.into_iter().filter(|root| root.join("bin").join(format!("nvcc{EXE_SUFFIX}")).exists()).collect();
    let locate = |name: &str| -> Vec<PathBuf> {
        let folders = ["bin", "nvvm/bin", "lib/nvidia-cuda-toolkit/bin"];
        let paths = roots.iter().flat_map(|root| folders.map(|bin| root.join(bin).join(format!("{name}{EXE_SUFFIX}"))));
        paths.filter(|path| path.is_file()).collect()
    };
    let tool = |name: &str| {
        let path = locate(name).into_iter().next().or_else(|| which::which(name).ok());
        path.ok_or_else(|| {
            Error::new(format!("there is no {name} beside {}; install the whole toolkit", nvcc.display()))
        })
    };
    let (fatbinary, nvlink) = (tool("fatbinary")?, tool("nvlink")?);
    let mut files = vec![nvcc.to_owned(), host.path.clone(), fatbinary.clone(), nvlink.clone()];
    files.extend(["nvcc", "cicc", "ptxas", "cudafe++"].into_iter().flat_map(locate));
    files.extend(roots.iter().map(|root| root.join("bin/nvcc.profile")).filter(|path| path.exists()));

    let (nvcc, id, stamps) = (nvcc.to_owned(), String::new(), Vec::new());
    let mut toolkit = Toolkit { nvcc, version, archs, host, id, fatbinary, nvlink, roots, stamps };
    files.extend(toolkit.library("libdevice.10.bc"));
    files.sort();
    files.dedup();
    let host_banner =
        command_in(&toolkit.host.path, folder.path()).arg("--version").output().map(|output| output.stdout);
    let mut id = variables.part(&banner).part(toolkit.host.identity()).part(host_banner.unwrap_or_default());
    for path in files {
        // Stamped before it is read, so that a change in between shows next time.
        toolkit.stamps.extend(Stamp::of(&path).map(|stamp| (path.clone(), stamp)));
        id = id.debug(&path).part(fs::read(&path).map_err(Error::io("read", &path))?);
    }
    toolkit.id = id.finish().to_string();
    Ok(toolkit)
}

/// The first compiler that nvcc accepts, and the path of `cuda_runtime.h`.
fn choose_host(nvcc: &Path, request: &Request, folder: &Path) -> Result<(HostCompiler, PathBuf)> {
    let mut first_refusal = None;
    for host in request.candidates() {
        let mut command = host.nvcc(nvcc, folder, None);
        command.args(request.allow_unsupported.then_some("-allow-unsupported-compiler")).args(["-E", "trial.cu"]);
        let output = command.output().map_err(Error::io("run", nvcc))?;
        let header = included_files(&output.stdout).into_iter().find(|path| path.ends_with("cuda_runtime.h"));
        if let Some(header) = header.filter(|_| output.status.success()) {
            return Ok((host, Path::new(&header).canonicalize().unwrap_or(header.into())));
        }
        // nvcc's own message states the range that it supports.
        let log = String::from_utf8_lossy(&output.stderr);
        let reason = log.lines().find(|line| line.contains("error") || line.contains("fatal")).unwrap_or(log.trim());
        first_refusal.get_or_insert(format!(
            "nvcc cannot use the host compiler {} (from {}); set NVCC_CCBIN to one that it supports\n{reason}",
            host.path.display(),
            host.origin
        ));
    }
    Err(Error::new(first_refusal.unwrap_or_else(|| match &request.explicit {
        Some((name, origin)) => format!("{origin} is `{name}`, which is not a program; set it to a C++ compiler"),
        None => "there is no C++ compiler, which nvcc needs; install g++ or MSVC, or set NVCC_CCBIN".to_owned(),
    })))
}
