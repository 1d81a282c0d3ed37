//! A scratch crate that Cargo builds. All of them share one target folder, so that dependencies compile once.

use crate::project::{Outcome, Project};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub fn target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("downstream")
}

/// The dependency sections for these two sources, such as `path = "..."`.
pub fn dependencies(rt: &str, build: &str) -> String {
    format!(
        "[dependencies]\ncuda-rt = {{ package = 'cuda-bundle-rt', {rt} }}\n[build-dependencies]\ncuda-build = {{ {build} }}\n"
    )
}

pub fn on_this_checkout() -> String {
    dependencies(&format!("path = '{ROOT}/cuda-rt'"), &format!("path = '{ROOT}/cuda-build'"))
}

impl Project {
    /// A package whose build script calls `compile_manifest`, unless `files` has another.
    pub fn package(name: &str, manifest: &str, files: &[(&str, &str)]) -> Self {
        let project = Self::new("", &[("build.rs", "//! Build.\nfn main() { cuda_build::compile_manifest(); }")]);
        project.write("Cargo.toml", format!("[package]\nname = '{name}'\nedition = '2024'\n[workspace]\n{manifest}"));
        project.write("Cargo.lock", std::fs::read(Path::new(ROOT).join("Cargo.lock")).unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
            .with("CARGO_TARGET_DIR", target())
            .with("CARGO_PROFILE_DEV_DEBUG", "false")
            .with("CARGO_INCREMENTAL", "0")
            .with("CARGO_TERM_COLOR", "never")
    }

    /// The same package on a machine without CUDA, but with Rust.
    pub fn with_only_rust(&self) -> Self {
        let rust = Path::new(env!("CARGO")).parent().unwrap();
        self.without_toolkit().with("PATH", format!("{}:{}", rust.display(), *crate::tools::PROGRAMS))
    }

    pub fn cargo(&self, args: &str) -> Command {
        let mut command = self.command(env!("CARGO"));
        command.args(args.split(' '));
        command
    }

    /// Runs `cargo fatbin` in the package.
    pub fn fatbin_command(&self, args: &[&str]) -> Outcome {
        self.outcome(self.command(env!("CARGO_BIN_EXE_fatbin")).env("CARGO", env!("CARGO")).arg("fatbin").args(args))
    }

    /// Everything that Cargo prints, after asserting whether it succeeds.
    #[track_caller]
    pub fn expect(&self, args: &str, succeeds: bool) -> String {
        let outcome = self.outcome(&mut self.cargo(args));
        assert_eq!(outcome.succeeded, succeeds, "cargo {args}:\n{}", outcome.text);
        outcome.text
    }
}
