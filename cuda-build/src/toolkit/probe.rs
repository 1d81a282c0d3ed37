//! Finds out what a toolkit is, by running it.

use super::command::nvcc_command;
use super::find::Nvcc;
use super::host::{HostCompiler, Request};
use super::installation::{Installation, find_library};
use super::trial::{Choice, choose_host};
use crate::base::env;
use crate::base::error::{Error, Result, bail};
use crate::base::files::{Stamp, digest_of};
use crate::plan::Flags;
use crate::runner::Workspace;
use crate::runner::cache::Key;
use cuda_image::{Arch, Version};
use std::collections::BTreeSet;
use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The files that a link may use, by the start of their names.
const LIBRARIES: [&str; 5] = ["libdevice.10.bc", "libcudadevrt.a", "cudadevrt.lib", "libnvvm.so", "nvvm64_"];
/// The programs that nvcc runs, and nvcc itself where a script stands before it.
const COMPILERS: [&str; 4] = ["nvcc", "cicc", "ptxas", "cudafe++"];

/// Describes the toolkit. `variables` has those that the tools read, and `folder` has the empty `trial.cu`.
pub fn probe(
    nvcc: &Nvcc,
    request: &Request,
    flags: &Flags,
    variables: Key,
    folder: &Workspace,
) -> Result<Installation> {
    let banner = ask(nvcc, "--version", folder)?;
    let version = release(&banner, &nvcc.path)?;
    let archs = supported_archs(nvcc, folder)?;

    let Choice { mut host, runtime_header, depends_on_flags, note } = choose_host(nvcc, request, flags, folder)?;
    host.maps_file_names = maps_file_names(&host, folder);

    // The header leads to the real toolkit even if `nvcc` is a script that calls it.
    let mut roots = [prefixes(&nvcc.path, 1), prefixes(&runtime_header, 3)].concat();
    roots.retain(|root| root.join("bin").join(format!("nvcc{EXE_SUFFIX}")).exists());
    let fatbinary = required_program(&roots, "fatbinary", &nvcc.path)?;
    let nvlink = required_program(&roots, "nvlink", &nvcc.path)?;
    let system_folders = system_folders(&host, &roots, &runtime_header, folder);

    let mut files = BTreeSet::from([nvcc.path.clone(), host.path.clone(), fatbinary.clone(), nvlink.clone()]);
    files.extend(COMPILERS.iter().flat_map(|name| programs(&roots, name)));
    files.extend(roots.iter().map(|root| root.join("bin/nvcc.profile")).filter(|path| path.exists()));
    // The runtime can have a prefix of its own, which holds libraries and no programs.
    roots.extend(prefixes(&runtime_header, 1));
    let libraries = Vec::from_iter(LIBRARIES.iter().filter_map(|name| find_library(&roots, name)));
    files.extend(libraries.iter().cloned());
    let mut library_digests = BTreeSet::new();

    let host_banner = host.command(folder.path()).arg("--version").output().map(|output| output.stdout);
    let mut content = variables.part(&banner).part(host.identity()).part(host_banner.unwrap_or_default());
    let mut stamps = Vec::new();
    for path in files {
        // Stamped before it is read, so that a change in between shows next time.
        if let Some(stamp) = Stamp::of(&path) {
            stamps.push((path.clone(), stamp));
        }
        let digest = digest_of(&path).map_err(Error::io("read", &path))?;
        content = content.debug(&path).digest(digest);
        library_digests.extend(libraries.contains(&path).then(|| digest.to_string()));
    }
    Ok(Installation {
        version,
        archs,
        host,
        host_note: note,
        depends_on_flags,
        fatbinary,
        nvlink,
        roots,
        include_folders: include_folders(&runtime_header),
        system_folders,
        content_id: content.finish().to_string(),
        libraries_id: Key::lasting("libraries").debug(library_digests).finish().to_string(),
        stamps,
    })
}

/// What nvcc prints for one argument.
fn ask(nvcc: &Nvcc, argument: &str, folder: &Workspace) -> Result<String> {
    let mut command = nvcc_command(&nvcc.wrapper, &nvcc.path, folder.path());
    let output = command.arg(argument).output().map_err(Error::io("run", command.get_program().as_ref()))?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn supported_archs(nvcc: &Nvcc, folder: &Workspace) -> Result<Vec<Arch>> {
    let gpu_codes = ask(nvcc, "--list-gpu-code", folder)?;
    let mut archs: Vec<Arch> = gpu_codes.split_whitespace().filter_map(|arch| arch.parse().ok()).collect();
    archs.sort();
    Ok(archs)
}

/// The release in the banner of `nvcc`, if it is one that we support.
fn release(banner: &str, nvcc: &Path) -> Result<Version> {
    let stated = banner.split_once("release ").and_then(|(_, rest)| rest.split([',', '\n']).next());
    let Some(version) = stated.and_then(|text| text.parse::<Version>().ok()) else {
        bail!("{} does not say which CUDA release it is; set NVCC to the path of a working nvcc", nvcc.display());
    };
    if version.major < 12 {
        bail!("{} is CUDA {version}, but 12.0 or later is needed; set CUDA_HOME to a newer toolkit", nvcc.display());
    }
    Ok(version)
}

fn maps_file_names(host: &HostCompiler, folder: &Workspace) -> bool {
    let mut command = host.command(folder.path());
    command.args(["-E", "-x", "c++", "trial.cu", "-fmacro-prefix-map=a=b"]);
    !host.msvc && command.output().is_ok_and(|output| output.status.success())
}

/// The `count` nearest folders above the `bin` or `include` folder that holds `file`.
fn prefixes(file: &Path, count: usize) -> Vec<PathBuf> {
    file.ancestors().skip(2).take(count).map(Path::to_owned).collect()
}

/// Every copy of a program under the toolkit's roots.
fn programs(roots: &[PathBuf], name: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for root in roots {
        for folder in ["bin", "nvvm/bin", "lib/nvidia-cuda-toolkit/bin"] {
            found.push(root.join(folder).join(format!("{name}{EXE_SUFFIX}")));
        }
    }
    found.retain(|path| path.is_file());
    found
}

fn required_program(roots: &[PathBuf], name: &str, nvcc: &Path) -> Result<PathBuf> {
    let found = programs(roots, name).into_iter().next().or_else(|| which::which(name).ok());
    found.ok_or_else(|| Error::new(format!("there is no {name} beside {}; install the whole toolkit", nvcc.display())))
}

/// The folder of the runtime's header and, from CUDA 13 on, the one below it that has CUB and Thrust.
fn include_folders(runtime_header: &Path) -> Vec<PathBuf> {
    let folders = [runtime_header.with_file_name(""), runtime_header.with_file_name("cccl")];
    folders.into_iter().filter(|folder| folder.is_dir()).map(|folder| folder.components().collect()).collect()
}

/// Where the toolkit's and the host compiler's own headers are, with links resolved.
fn system_folders(host: &HostCompiler, roots: &[PathBuf], runtime_header: &Path, folder: &Workspace) -> Vec<PathBuf> {
    let mut folders = if host.msvc { host.msvc_header_folders() } else { default_header_folders(host, folder) };
    folders.extend(runtime_header.parent().map(Path::to_owned));
    folders.extend(roots.iter().flat_map(|root| [root.join("include"), root.join("targets")]));
    folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect()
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
    let from_heading = log.lines().skip_while(|line| !line.starts_with("#include "));
    let search_list = from_heading.take_while(|line| !line.starts_with("End of"));
    let searched = search_list.filter_map(|line| line.strip_prefix(' '));
    let folders = searched.chain(missing).map(PathBuf::from);
    folders.filter(|folder| folder.is_absolute()).collect()
}
