//! Runs a `#[gpu_test]`.
//!
//! After a kernel's fault, its process cannot use the GPU again. So the test starts its own executable anew, for itself alone.

use crate::contexts::{InContext, find_gpu};
use crate::{RawStream, Result};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitCode, Stdio, Termination};

/// The user sets it on a machine that has no GPU.
const NO_GPU_VARIABLE: &str = "CUDA_TEST_NO_GPU";
/// It has the name of the test that this process was started for.
const CHILD_VARIABLE: &str = "CUDA_TEST_CHILD";
/// What that process prints around the test's own output.
const STARTED: &str = "\n[the GPU test starts]\n";
const PASSED: &str = "[the GPU test has passed]\n";

/// What a test can ask for.
#[diagnostic::on_unimplemented(
    message = "a GPU test cannot take `{Self}`",
    note = "it takes `Arc<CudaStream>`, `Arc<CudaContext>` or `RawStream`, or a reference to one of them"
)]
pub trait TestInput: Sized {
    /// Calls the test with one of the first GPU's.
    fn with(test: impl FnOnce(Self)) -> Result<()>;
}

impl TestInput for () {
    fn with(test: impl FnOnce(Self)) -> Result<()> {
        test(());
        Ok(())
    }
}

impl TestInput for RawStream {
    fn with(test: impl FnOnce(Self)) -> Result<()> {
        let ctx = 0usize.__context()?;
        test(Self { handle: std::ptr::null_mut(), context: ctx.raw() });
        Ok(())
    }
}

/// Runs the test with this path, which starts with its crate. It panics if the test fails.
#[track_caller]
pub fn gpu_test<I: TestInput, R: Termination>(path: &str, test: impl FnOnce(I) -> R) {
    let name = path.split_once("::").map_or(path, |(_, name)| name);
    if std::env::var(CHILD_VARIABLE).is_ok_and(|own| own == name) {
        print!("{STARTED}");
        // After a failure it ends at once, so that the harness reports that only in the parent.
        match catch_unwind(AssertUnwindSafe(|| run_here(test))) {
            Ok(Ok(true)) => return print!("{PASSED}"),
            Ok(Err(error)) => eprintln!("{error}"),
            Ok(Ok(false)) | Err(_) => {}
        }
        std::process::exit(1);
    }
    let has_no_gpu = std::env::var(NO_GPU_VARIABLE).is_ok_and(|value| crate::launch::debug::means_on(&value));
    if has_no_gpu {
        // The test harness would hide what `eprintln!` says.
        let line = format!("test {name} is skipped, because {NO_GPU_VARIABLE} is set\n");
        let _ = std::io::stderr().write_all(line.as_bytes());
    } else if let Err(output) = run_apart(name) {
        panic!("{output}");
    }
}

/// Whether the test has passed. It is an error if work that it has left running faults.
fn run_here<I: TestInput, R: Termination>(test: impl FnOnce(I) -> R) -> Result<bool, String> {
    let no_gpu = |error| {
        format!("this test needs a GPU: {error}; on a machine that has none, set {NO_GPU_VARIABLE}=1 to skip it")
    };
    find_gpu(0).map_err(no_gpu)?;
    let run = || {
        let (ctx, mut has_passed) = (0usize.__context()?, false);
        ctx.bind()?;
        I::with(|input| has_passed = test(input).report() == ExitCode::SUCCESS)?;
        if has_passed {
            // SAFETY: the call has no preconditions.
            unsafe { (ctx.bind()?.cuCtxSynchronize)() }.check("finish the test's work")?;
        }
        Ok(has_passed)
    };
    run().map_err(|error: crate::Error| error.to_string())
}

/// Prints the test's output, or fails with it.
fn run_apart(name: &str) -> Result<(), String> {
    let run = |program| {
        let mut command = Command::new(program);
        command.args(["--exact", name, "--include-ignored", "--nocapture", "--quiet"]).env(CHILD_VARIABLE, name);
        command.stdin(Stdio::null()).output()
    };
    let output = std::env::current_exe()
        .and_then(run)
        .map_err(|error| format!("cannot start a process for the test: {error}"))?;
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let own = stdout.split_once(STARTED).map_or(&*stdout, |(_, own)| own);
    match own.rsplit_once(PASSED) {
        Some((printed, _)) if output.status.success() => {
            print!("{printed}");
            eprint!("{stderr}");
            Ok(())
        }
        _ => Err(format!("{own}{stderr}the test's process has ended with {}", output.status)),
    }
}
