//! Tries the environment's flags on the host compiler.
//!
//! `CXXFLAGS` are written for the machine's usual compiler, and nvcc often needs an older one. A flag for messages that it
//! refuses is dropped. To refuse any other is an error, because code that was built without it could have another ABI, or
//! lack a protection.

use super::tools::Tools;
use crate::base::cargo;
use crate::base::error::{Error, Result, bail};
use crate::plan::HostOptions;

pub fn without_refused_flags(tools: &Tools, options: HostOptions) -> Result<HostOptions> {
    if tools.toolkit.host.msvc {
        // MSVC only warns of an option that it does not know.
        return Ok(options);
    }
    Ok(HostOptions {
        cpp_flags: accepted(tools, "CXXFLAGS", "c++", options.cpp_flags)?,
        c_flags: accepted(tools, "CFLAGS", "c", options.c_flags)?,
        ..options
    })
}

fn accepted(tools: &Tools, variable: &str, language: &str, mut flags: Vec<String>) -> Result<Vec<String>> {
    let host = &tools.toolkit.host;
    let folder = tools.runner.scratch.folder()?;
    folder.write("trial", b"")?;
    while !flags.is_empty() {
        let mut command = host.command(folder.path());
        command.args(&flags).args(["-E", "-x", language, "trial"]).env("LC_ALL", "C");
        let output = command.output().map_err(Error::io("run", &host.path))?;
        if output.status.success() {
            break;
        }
        let log = String::from_utf8_lossy(&output.stderr);
        let Some(refused) = flags.iter().position(|flag| log.contains(&format!("'{flag}'"))) else {
            // The build itself will report the error, with the file that it is for.
            break;
        };
        let flag = flags.remove(refused);
        if !only_shapes_messages(&flag) {
            bail!(
                "{} refuses the flag `{flag}` in {variable}, which may change the code; remove it, or set NVCC_CCBIN to a \
                 compiler that has it",
                host.path.display()
            );
        }
        cargo::warn(&format!("the flag `{flag}` in {variable} is skipped: {} refuses it", host.path.display()));
    }
    Ok(flags)
}

fn only_shapes_messages(flag: &str) -> bool {
    // `-Wl,`, `-Wa,` and `-Wp,` pass options on to other tools.
    let is_warning = flag.starts_with("-W") && flag.get(3..4) != Some(",");
    is_warning || (flag.starts_with("-f") && flag.contains("diagnostics")) || flag == "-Qunused-arguments"
}
