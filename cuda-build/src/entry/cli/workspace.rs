//! Runs Cargo on the user's workspace, for the subcommands that have its build scripts do their work.

use crate::base::env;
use crate::base::error::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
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

#[derive(Deserialize)]
pub struct Metadata {
    /// The workspace's members.
    pub packages: Vec<Package>,
    pub workspace_root: PathBuf,
}

#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    pub manifest_path: PathBuf,
}

impl Workspace {
    fn cargo(&self, action: &str) -> Command {
        let mut command = Command::new(env::unwatched("CARGO").unwrap_or_else(|| "cargo".to_owned()));
        command.arg(action).stderr(Stdio::inherit());
        if let Some(path) = &self.manifest_path {
            command.arg("--manifest-path").arg(path);
        }
        command
    }

    /// Runs a Cargo command that prints JSON.
    fn cargo_json<T: DeserializeOwned>(&self, action: &str, args: &[&str]) -> Result<T> {
        let output = self.cargo(action).args(args).output().map_err(Error::io("run", Path::new("cargo")))?;
        serde_json::from_slice(&output.stdout)
            .map_err(|_| Error::new("cannot read the package; run this in a crate's folder"))
    }

    pub fn metadata(&self) -> Result<Metadata> {
        self.cargo_json("metadata", &["--no-deps", "--format-version=1"])
    }

    /// The `Cargo.toml` that was named, or else that of the current folder.
    pub fn current_manifest(&self) -> Result<PathBuf> {
        #[derive(Deserialize)]
        struct Located {
            root: PathBuf,
        }
        self.cargo_json("locate-project", &[]).map(|Located { root }| root)
    }

    /// `cargo check` with these arguments, and then the user's.
    pub fn check(&self, args: &[&str]) -> Command {
        let mut command = self.cargo("check");
        command.args(args).args(&self.cargo_args);
        command
    }
}
