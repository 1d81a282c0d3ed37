//! `cargo fatbin compile-commands` writes `compile_commands.json`, from which clangd learns how each source is built.
//!
//! The workspace's own build scripts say that, so their options need not be repeated. They compile nothing meanwhile.

use super::report::Report;
use super::workspace::Workspace;
use crate::base::error::{Error, Result, bail};
use crate::base::files::update;
use crate::product::compile_commands::{Entry, VARIABLE};
use crate::runner::Scratch;
use cargo_metadata::Metadata;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{fs, io};

const FILE: &str = "compile_commands.json";
/// What Cargo's errors about a build script have in them.
const SCRIPT_FAILURES: [&str; 3] =
    ["error: failed to run custom build command", "error: build script logged errors", "(build script) due to"];

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    workspace: Workspace,
}

pub fn run(options: &Options, report: &mut Report) -> Result<()> {
    let metadata = options.workspace.metadata()?;
    let path = metadata.workspace_root.as_std_path().join(FILE);
    let earlier = read_earlier(&path)?;
    let entries = ask_build_scripts(&options.workspace, &metadata)?;

    // Another tool may have written entries of its own.
    let is_kept = |entry: &Value| {
        let file =
            Path::new(entry["directory"].as_str().unwrap_or_default()).join(entry["file"].as_str().unwrap_or_default());
        file.exists() && !entries.contains_key(&file)
    };
    let mut all: Vec<_> = earlier.into_iter().filter(is_kept).collect();
    all.extend(entries.values().map(|entry| json!(entry)));
    update(&path, format!("{:#}\n", Value::Array(all)).as_bytes())?;

    let count = entries.len();
    let text = format!("Wrote the commands of {count} sources to {}", path.display());
    report.either(json!({ "path": path.to_string_lossy(), "sources": count }), text)
}

fn read_earlier(path: &Path) -> Result<Vec<Value>> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.map_err(Error::io("read", path))?,
    };
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Error::new(format!("cannot add to {}: {error}; correct or remove it", path.display())))
}

/// The entries of the workspace's members, by file. There is at least one.
fn ask_build_scripts(workspace: &Workspace, metadata: &Metadata) -> Result<BTreeMap<PathBuf, Entry>> {
    let scratch = Scratch::new(&std::env::temp_dir())?;
    let results = scratch.folder()?;
    // Rust code that uses a kernel cannot compile while nothing is built, so only the scripts' failures count.
    let mut check = workspace.check(&["--workspace", "--keep-going", "--color=never"]);
    check.env(VARIABLE, results.path()).stderr(Stdio::piped());
    let output = check.output().map_err(Error::io("run", Path::new("cargo")))?;
    let log = String::from_utf8_lossy(&output.stderr);

    let is_of_member = |entry: &Entry| {
        metadata.packages.iter().any(|package| package.manifest_path.as_std_path().parent() == Some(&entry.directory))
    };
    let mut all = Vec::new();
    for file in fs::read_dir(results.path()).map_err(Error::io("read", results.path()))?.flatten() {
        let json = fs::read(file.path()).map_err(Error::io("read", &file.path()))?;
        all.extend(serde_json::from_slice::<Vec<Entry>>(&json).unwrap_or_default().into_iter().filter(is_of_member));
    }
    if SCRIPT_FAILURES.iter().any(|failure| log.contains(failure)) || (all.is_empty() && !output.status.success()) {
        bail!("`cargo check` failed before the build scripts had ended, so nothing was written\n{}", log.trim_end());
    }
    if all.is_empty() {
        bail!("no build script of the workspace compiles a source; if one needs a feature, add `-- --features NAME`");
    }
    // A file may be in several products, and which of its entries stays must not depend on their files' order.
    all.sort_by(|one, other| one.arguments.cmp(&other.arguments));
    Ok(all.into_iter().map(|entry| (entry.file.clone(), entry)).collect())
}
