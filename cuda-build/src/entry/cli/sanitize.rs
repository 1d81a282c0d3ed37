//! `cargo fatbin sanitize` runs a crate's tests or programs under compute-sanitizer.
//!
//! Cargo starts each of them through this program, which starts the sanitizer, which starts this program again to be a witness.
//! Without one, a program that the sanitizer has failed to start could not be told from one that has no kernel.

use super::tool;
use super::workspace::cargo;
use crate::base::error::{Error, Result, bail};
use crate::base::{cargo::path_as_str, env};
use crate::plan::DEBUG_VARIABLE;
use clap::ValueEnum;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

/// A GPU test runs in a child process, a test may have no kernel, and a failed call is the program's own to report.
const OPTIONS: [&str; 4] =
    ["--error-exitcode=1", "--target-processes=all", "--require-cuda-init=no", "--report-api-errors=no"];

#[derive(clap::Args)]
pub struct Options {
    /// What to look for
    #[arg(long, value_enum, default_value_t = Check::Memcheck)]
    tool: Check,
    /// Cargo's command and its arguments, such as `test` or `run --release`
    #[arg(last = true, required = true, value_name = "CARGO_ARGS")]
    args: Vec<OsString>,
    /// The arguments are a program's, to be run under this sanitizer
    #[arg(long, hide = true)]
    under: Option<PathBuf>,
    /// The arguments are a program's, and this file is to be made if that succeeds
    #[arg(long, hide = true)]
    witness: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Check {
    /// Accesses that are out of bounds or misaligned
    Memcheck,
    /// Races on shared memory
    Racecheck,
    /// Reads of memory that nothing has written
    Initcheck,
    /// Wrong uses of barriers
    Synccheck,
}

/// It gives Cargo's status, which is a failure if the sanitizer has found anything.
pub fn run(Options { tool, args, under, witness }: &Options) -> Result<ExitCode> {
    let tool = format!("--tool={}", tool.to_possible_value().expect("none is hidden").get_name());
    let this = std::env::current_exe().map_err(Error::io("find", Path::new("cargo-fatbin")))?;
    let code = match (under, witness) {
        (_, Some(file)) => {
            let code = status_of(Command::new(&args[0]).args(&args[1..]))?;
            if code == 0 {
                fs::write(file, "").map_err(Error::io("write", file))?;
            }
            code
        }
        (Some(sanitizer), None) => {
            let folder = tempfile::tempdir().map_err(Error::io("create a folder in", &std::env::temp_dir()))?;
            let passed = folder.path().join("passed");
            let mut command = Command::new(sanitizer);
            command.arg(tool).args(OPTIONS).arg(this).args(["sanitize", "--witness"]).arg(&passed).arg("--").args(args);
            let code = status_of(&mut command)?;
            if code == 0 && !passed.exists() {
                bail!("compute-sanitizer has not run {} to its end; it needs a GPU and its driver", args[0].display());
            }
            code
        }
        (None, None) => {
            let sanitizer = tool::find("compute-sanitizer", "nvidia-cuda-sanitizer-api")?;
            let runner = [path_as_str(&this)?, "sanitize", &tool, "--under", path_as_str(&sanitizer)?, "--"];
            // A list of strings in JSON is one in TOML too.
            let setting = format!("target.{:?}.runner={}", env::host(), serde_json::json!(runner));
            status_of(cargo().args(["--config", &setting]).args(args).env(DEBUG_VARIABLE, "1"))?
        }
    };
    Ok(code.into())
}

fn status_of(command: &mut Command) -> Result<u8> {
    let status = command.status().map_err(Error::io("run", command.get_program().as_ref()))?;
    let code = status
        .code()
        .ok_or_else(|| Error::new(format!("{} has ended with {status}", command.get_program().display())))?;
    Ok(code.try_into().unwrap_or(1))
}
