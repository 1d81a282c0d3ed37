//! `cargo fatbin prepare` builds a crate's bundles in advance, so that its users need no toolkit.
//!
//! The crate's own build script does the work, so its options need not be repeated.

use super::report::Report;
use super::workspace::Workspace;
use crate::base::error::{Error, Result, bail};
use crate::base::files::update;
use crate::base::{cargo, env};
use crate::plan::{PREPARE_VARIABLE, repository};
use crate::product::prepared::FOLDER;
use crate::runner::Scratch;
use cuda_image::__private::list;
use serde_json::json;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Options {
    /// Change nothing, and fail unless the prepared bundles are up to date. It needs no toolkit
    #[arg(long)]
    check: bool,
    /// Remove the prepared bundles that this build does not have, or with --check fail if there are any
    #[arg(long)]
    prune: bool,
    /// The package of the workspace [default: the one in the current folder]
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
    #[command(flatten)]
    workspace: Workspace,
}

struct Package {
    name: String,
    /// Where its prepared bundles are kept.
    prepared_folder: PathBuf,
}

impl Options {
    /// The package that `--package` names, or else the one in the current folder.
    fn find_package(&self) -> Result<Package> {
        let packages = self.workspace.metadata()?.packages;
        let here = self.workspace.current_manifest()?;
        let is_wanted = |package: &&cargo_metadata::Package| match &self.package {
            Some(name) => package.name == *name,
            None => package.manifest_path == here,
        };
        let Some(package) = packages.iter().find(is_wanted) else {
            let names = list(packages.iter().map(|package| &package.name));
            bail!("say which package to prepare, with -p and one of {names}");
        };
        Ok(Package {
            name: package.name.to_string(),
            prepared_folder: package.manifest_path.with_file_name(FOLDER).into(),
        })
    }

    /// Runs the package's build script through `cargo check`, and has it leave its bundles in `results`.
    fn run_build_script(&self, package: &str, results: &Path) -> Result<()> {
        let mode = if self.check { "check" } else { "write" };
        let mut command = self.workspace.check(&["--package", package]);
        command.stdout(std::io::stderr());
        // What is shipped is the crate's own list, not the one that suits this machine.
        for variable in ["CUDA_BUILD_ARCHS", "CUDAARCHS", "CUDA_COMPUTE_CAP", "TORCH_CUDA_ARCH_LIST"] {
            command.env_remove(variable);
        }
        // And it is made of the commits that the crate names, which a local copy may differ from.
        for variable in env::names_starting_with(repository::VARIABLE_PREFIX) {
            command.env_remove(variable);
        }
        command.env(PREPARE_VARIABLE, format!("{mode}:{package}:{}", cargo::path_as_str(results)?));
        let status = command.status().map_err(Error::io("run", Path::new("cargo")))?;
        if !status.success() {
            let outcome = if self.check { "its prepared bundles do not pass" } else { "nothing was written" };
            bail!("`cargo check` of {package} failed as shown above, so {outcome}");
        }
        Ok(())
    }
}

/// The files in the folder that belong to a bundle.
fn bundle_files(folder: &Path) -> BTreeSet<String> {
    let mut files = BTreeSet::new();
    let Ok(entries) = fs::read_dir(folder) else { return files };
    for entry in entries.flatten() {
        let Ok(name) = entry.file_name().into_string() else { continue };
        if let Some(bundle) = name.strip_suffix(".manifest.json") {
            files.insert(format!("{bundle}.fatbin"));
            files.insert(name);
        }
    }
    files
}

/// Removes those of the files that exist.
fn remove_files(folder: &Path, files: &BTreeSet<String>) -> Result<()> {
    for file in files {
        let path = folder.join(file);
        if path.exists() {
            fs::remove_file(&path).map_err(Error::io("remove", &path))?;
        }
    }
    Ok(())
}

/// Keeps git from converting the line ends in a fatbin. The rule goes first, so that the user's own hold over it.
fn mark_as_binary(folder: &Path) -> Result<()> {
    let path = folder.join(".gitattributes");
    let rules =
        if path.exists() { fs::read_to_string(&path).map_err(Error::io("read", &path))? } else { String::new() };
    let rules = rules.trim_start_matches('\u{feff}');
    if rules.lines().any(|rule| rule.split_whitespace().next() == Some("*.fatbin")) {
        return Ok(());
    }
    update(&path, format!("*.fatbin binary\n{rules}").as_bytes())
}

pub fn run(options: &Options, report: &mut Report) -> Result<()> {
    let Package { name: package, prepared_folder: folder } = options.find_package()?;
    let scratch = Scratch::new(&std::env::temp_dir())?;
    let results = scratch.folder()?;
    options.run_build_script(&package, results.path())?;

    let wanted = bundle_files(results.path());
    if wanted.is_empty() {
        bail!("the build script of {package} compiles no bundle; if it needs a feature, add `-- --features NAME`");
    }
    // The others may be those of features that are off.
    let surplus = if options.prune { &bundle_files(&folder) - &wanted } else { BTreeSet::new() };
    if !options.check {
        for file in &wanted {
            update(&folder.join(file), &results.read(file)?)?;
        }
        mark_as_binary(&folder)?;
        remove_files(&folder, &surplus)?;
    } else if !surplus.is_empty() {
        let surplus = list(surplus);
        bail!("{} has {surplus}, which the crate does not build; run `cargo fatbin prepare --prune`", folder.display());
    }
    let bundles: Vec<_> = wanted.iter().filter_map(|file| file.strip_suffix(".fatbin")).collect();
    let verb = if options.check { "Up to date" } else { "Prepared" };
    let text = format!("{verb} in {}: {}", folder.display(), list(&bundles));
    report.either(json!({ "folder": folder.to_string_lossy(), "bundles": bundles }), text)
}
