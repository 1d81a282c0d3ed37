//! Finding out what a toolkit is, by running it.

use super::host::{HostCompiler, Request};
use super::trial::{Choice, choose_host};
use super::{Nvcc, Toolkit, nvcc_command};
use crate::cache::Key;
use crate::env;
use crate::error::{Error, Result, bail};
use crate::plan::Flags;
use crate::preprocess::Stamp;
use crate::session::Workspace;
use cuda_image::{Arch, Version};
use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The files that a link may use, by the start of their names.
const LIBRARIES: [&str; 5] = ["libdevice.10.bc", "libcudadevrt.a", "cudadevrt.lib", "libnvvm.so", "nvvm64_"];

/// Describes the toolkit. `folder` has the empty `trial.cu`.
pub fn probe(found: &Nvcc, request: &Request, flags: &Flags, variables: Key, folder: &Workspace) -> Result<Toolkit> {
    let nvcc = found.path.as_path();
    let ask = |argument| -> Result<String> {
        let mut command = nvcc_command(&found.wrapper, nvcc, folder.path());
        let output = command.arg(argument).output().map_err(Error::io("run", command.get_program().as_ref()))?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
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

    let Choice { mut host, runtime_header, depends_on_flags, note } = choose_host(found, request, flags, folder)?;
    let preprocess = ["-E", "-x", "c++", "trial.cu"];
    let mapping =
        (!host.msvc).then(|| host.command(folder.path()).args(preprocess).arg("-fmacro-prefix-map=a=b").output());
    host.maps_file_names = mapping.is_some_and(|output| output.is_ok_and(|output| output.status.success()));

    // The header leads to the real toolkit even if `nvcc` is a script that calls it.
    let above = |path: &Path, levels| path.ancestors().skip(2).take(levels).map(Path::to_owned).collect::<Vec<_>>();
    let mut roots = [above(nvcc, 1), above(&runtime_header, 3)].concat();
    roots.retain(|root| root.join("bin").join(format!("nvcc{EXE_SUFFIX}")).exists());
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

    let mut system_folders = if host.msvc { host.msvc_header_folders() } else { default_header_folders(&host, folder) };
    system_folders.extend(runtime_header.parent().map(Path::to_owned));
    system_folders.extend(roots.iter().flat_map(|root| [root.join("include"), root.join("targets")]));
    let system_folders = system_folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
    // The runtime can have a prefix of its own.
    roots.extend(above(&runtime_header, 1));

    let mut toolkit = Toolkit {
        nvcc: nvcc.to_owned(),
        version,
        archs,
        host,
        id: String::new(),
        wrapper: found.wrapper.clone(),
        fatbinary,
        nvlink,
        roots,
        system_folders,
        stamps: Vec::new(),
        depends_on_flags,
        note,
        library_folders: Vec::new(),
        added_header_folders: Vec::new(),
        host_commands: String::new(),
    };
    files.extend(LIBRARIES.iter().filter_map(|name| toolkit.own_library(name)));
    files.sort();
    files.dedup();
    let host_banner = toolkit.host.command(folder.path()).arg("--version").output().map(|output| output.stdout);
    let mut id = variables.part(&banner).part(toolkit.host.identity()).part(host_banner.unwrap_or_default());
    for path in files {
        // Stamped before it is read, so that a change in between shows next time.
        toolkit.stamps.extend(Stamp::of(&path).map(|stamp| (path.clone(), stamp)));
        id = id.debug(&path).part(fs::read(&path).map_err(Error::io("read", &path))?);
    }
    toolkit.id = id.finish().to_string();
    Ok(toolkit)
}

/// The folders that gcc or clang searches when no flag and no variable adds one.
fn default_header_folders(host: &HostCompiler, folder: &Workspace) -> Vec<PathBuf> {
    let mut command = host.command(folder.path());
    command.env_clear().envs(env::unwatched("PATH").map(|path| ("PATH", path)));
    header_folders(command).into_iter().chain(["/usr/include".into()]).collect()
}

/// The folders that gcc or clang says it searches, or would if they existed. It must run beside `trial.cu`.
pub fn header_folders(mut compiler: Command) -> Vec<PathBuf> {
    compiler.env("LC_ALL", "C").args(["-E", "-v", "-x", "c++", "trial.cu"]);
    let log = compiler.output().map(|output| output.stderr).unwrap_or_default();
    let log = String::from_utf8_lossy(&log);
    let missing =
        log.lines().filter_map(|line| line.strip_prefix("ignoring nonexistent directory \"")?.strip_suffix('"'));
    let list =
        log.lines().skip_while(|line| !line.starts_with("#include ")).take_while(|line| !line.starts_with("End of"));
    let folders = list.filter_map(|line| line.strip_prefix(' ')).chain(missing).map(PathBuf::from);
    folders.filter(|folder| folder.is_absolute()).collect()
}
