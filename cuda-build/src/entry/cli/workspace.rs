//! Runs Cargo on the user's workspace, for the subcommands that have its build scripts do their work.

use crate::base::env;
use crate::base::error::{Error, Result};
use cargo_metadata::{Metadata, MetadataCommand};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(clap::Args)]
pub struct Workspace {
    /// The path of Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// Further arguments for `cargo check`, such as --all-features
    #[arg(last = true)]
    cargo_args: Vec<String>,
}

/// The Cargo that has started this program, if one has.
pub fn cargo() -> Command {
    Command::new(env::unwatched("CARGO").unwrap_or_else(|| "cargo".to_owned()))
}

impl Workspace {
    /// It has only the workspace's members.
    pub fn metadata(&self) -> Result<Metadata> {
        self.read_metadata(MetadataCommand::new().no_deps())
    }

    /// It has the packages that a build for `target` can use. The user's further arguments choose features.
    pub fn metadata_with_dependencies(&self, target: &str) -> Result<Metadata> {
        let options = [&[format!("--filter-platform={target}")], &self.cargo_args[..]].concat();
        self.read_metadata(MetadataCommand::new().other_options(options))
    }

    fn read_metadata(&self, command: &mut MetadataCommand) -> Result<Metadata> {
        if let Some(path) = &self.manifest_path {
            command.manifest_path(path);
        }
        let unreadable = |error| Error::new(format!("cannot read the package; run this in a crate's folder\n{error}"));
        command.exec().map_err(unreadable)
    }

    /// The `Cargo.toml` that was named, or else that of the current folder.
    pub fn current_manifest(&self) -> Result<PathBuf> {
        let output = self.cargo("locate-project").arg("--message-format=plain").output();
        let output = output.map_err(Error::io("run", Path::new("cargo")))?;
        Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
    }

    fn cargo(&self, action: &str) -> Command {
        let mut command = cargo();
        command.arg(action).stderr(Stdio::inherit());
        if let Some(path) = &self.manifest_path {
            command.arg("--manifest-path").arg(path);
        }
        command
    }

    /// `cargo check` with these arguments, and then the user's.
    pub fn check(&self, args: &[&str]) -> Command {
        let mut command = self.cargo("check");
        command.args(args).args(&self.cargo_args);
        command
    }
}
