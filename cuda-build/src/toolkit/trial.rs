//! Finds a host compiler that nvcc works with, by having it preprocess an empty file.

use super::command::nvcc_command;
use super::find::Nvcc;
use super::host::{HostCompiler, NamedCompiler, Request};
use super::line_markers::included_files;
use crate::base::env;
use crate::base::error::{Error, Result};
use crate::plan::{Flags, ROOT_LINK, defines_header};
use crate::runner::Workspace;
use std::path::PathBuf;

pub struct Choice {
    pub host: HostCompiler,
    /// The path of `cuda_runtime.h`.
    pub runtime_header: PathBuf,
    /// Whether other flags could have led to another choice.
    pub depends_on_flags: bool,
    /// Why it is not the first candidate.
    pub note: Option<String>,
}

/// How nvcc took to one host compiler.
enum Trial {
    Accepted {
        runtime_header: PathBuf,
    },
    /// nvcc's reason states the range of compilers that it supports.
    Refused {
        reason: String,
    },
}

/// A compiler that nvcc cannot use.
struct Refusal {
    host: HostCompiler,
    reason: String,
}

impl Refusal {
    /// Tells the user why `used` takes this one's place.
    fn note(&self, used: &HostCompiler) -> String {
        format!(
            "{} is the host compiler, as nvcc cannot use {} (from {}): {}",
            used.path.display(),
            self.host.path.display(),
            self.host.origin,
            self.reason
        )
    }
}

/// The first compiler that nvcc accepts, by itself or with the user's flags. `folder` has the empty `trial.cu`.
pub fn choose_host(nvcc: &Nvcc, request: &Request, flags: &Flags, folder: &Workspace) -> Result<Choice> {
    let mut first_refusal: Option<Refusal> = None;
    for host in request.candidates() {
        let mut trial = try_host(nvcc, request, &host, &[], folder)?;
        let needs_flags = matches!(trial, Trial::Refused { .. });
        let depends_on_flags = first_refusal.is_some() || needs_flags;
        if needs_flags {
            let args = stage_flags(flags, &host, folder, first_refusal.is_none())?;
            trial = try_host(nvcc, request, &host, &args, folder)?;
        }
        match trial {
            Trial::Accepted { runtime_header } => {
                let note = first_refusal.map(|refusal| refusal.note(&host));
                return Ok(Choice { host, runtime_header, depends_on_flags, note });
            }
            Trial::Refused { reason } => {
                first_refusal.get_or_insert(Refusal { host, reason });
            }
        }
    }
    Err(no_host_error(nvcc, request, first_refusal))
}

fn no_host_error(nvcc: &Nvcc, request: &Request, first_refusal: Option<Refusal>) -> Error {
    let lacks_header = |reason: &str| reason.contains("No such file") || reason.contains("file not found");
    Error::new(match (first_refusal, &request.explicit) {
        (Some(Refusal { reason, .. }), _) if lacks_header(&reason) => format!(
            "{} cannot find a header that every CUDA file needs; install it, or add its folder to CPATH or, with -I, to \
             NVCC_APPEND_FLAGS\n{reason}",
            nvcc.path.display()
        ),
        (Some(Refusal { host, reason }), _) => format!(
            "nvcc cannot use the host compiler {} (from {}); set NVCC_CCBIN to one that it supports\n{reason}",
            host.path.display(),
            host.origin
        ),
        (None, Some(NamedCompiler { value, origin })) => {
            format!("{origin} is `{value}`, which is not a program; set it to a C++ compiler")
        }
        (None, None) => "there is no C++ compiler, which nvcc needs; install g++ or MSVC, or set NVCC_CCBIN".to_owned(),
    })
}

/// The arguments that give a trial the user's flags. With `is_first`, this also makes the files that they name.
fn stage_flags(flags: &Flags, host: &HostCompiler, folder: &Workspace, is_first: bool) -> Result<Vec<String>> {
    let mut args = vec![host.read_first("trial.h")];
    if is_first {
        folder.write("trial.h", defines_header(&flags.defines).as_bytes())?;
        folder.link(ROOT_LINK, &env::crate_root())?;
    }
    for (index, include) in flags.includes.iter().enumerate().filter(|(_, include)| include.folder.path.is_dir()) {
        if is_first {
            folder.link(&format!("dir{index}"), &include.folder.path)?;
        }
        args.push(format!("-Idir{index}"));
    }
    args.extend(flags.nvcc.iter().cloned());
    Ok(args)
}

/// Has nvcc preprocess the empty file with `host`.
fn try_host(nvcc: &Nvcc, request: &Request, host: &HostCompiler, args: &[String], folder: &Workspace) -> Result<Trial> {
    let mut command = nvcc_command(&nvcc.wrapper, &nvcc.path, folder.path());
    host.configure(&mut command);
    command
        .args(request.allow_unsupported.then_some("-allow-unsupported-compiler"))
        .args(["-E", "trial.cu"])
        .args(args);
    let output = command.output().map_err(Error::io("run", command.get_program().as_ref()))?;
    let header = included_files(&output.stdout).into_iter().find(|path| path.ends_with("cuda_runtime.h"));
    if output.status.success()
        && let Some(header) = header
    {
        let header = folder.path().join(header);
        return Ok(Trial::Accepted { runtime_header: header.canonicalize().unwrap_or(header) });
    }
    let log = String::from_utf8_lossy(&output.stderr);
    let on_stdout = String::from_utf8_lossy(&output.stdout);
    let of_nvcc = on_stdout.lines().filter(|line| line.starts_with("nvcc "));
    let reason = log.lines().chain(of_nvcc).find(|line| line.contains("error") || line.contains("fatal"));
    Ok(Trial::Refused { reason: reason.unwrap_or(log.trim()).to_owned() })
}
