//! `cargo fatbin sanitize` runs a crate's tests or programs under compute-sanitizer.

use super::tool;
use super::workspace::cargo;
use crate::base::error::{Error, Result};
use crate::base::{cargo::path_as_str, env};
use crate::plan::DEBUG_VARIABLE;
use clap::ValueEnum;
use std::path::Path;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Options {
    /// What to look for
    #[arg(long, value_enum, default_value_t = Check::Memcheck)]
    tool: Check,
    /// Cargo's command and its arguments, such as `test` or `run --release`
    #[arg(last = true, required = true)]
    cargo_args: Vec<String>,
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
pub fn run(Options { tool, cargo_args }: &Options) -> Result<ExitCode> {
    let sanitizer = tool::find("compute-sanitizer", "nvidia-cuda-sanitizer-api")?;
    let tool = format!("--tool={}", tool.to_possible_value().expect("none is hidden").get_name());
    // A GPU test runs in a child process, a test may have no kernel, and a failed call is the program's own to report.
    let options = ["--error-exitcode=1", "--target-processes=all", "--require-cuda-init=no", "--report-api-errors=no"];
    let runner = Vec::from_iter([path_as_str(&sanitizer)?, &tool].into_iter().chain(options));
    // A list of strings in JSON is one in TOML too.
    let setting = format!("target.{:?}.runner={}", env::host(), serde_json::json!(runner));
    let status = cargo().args(["--config", &setting]).args(cargo_args).env(DEBUG_VARIABLE, "1").status();
    let code = status.map_err(Error::io("run", Path::new("cargo")))?.code();
    Ok(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}
