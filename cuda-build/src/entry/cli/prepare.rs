//! `cargo fatbin prepare`. The crate's own build script does the work, so its options need not be repeated.

use super::report::Report;
use crate::base::error::{Error, Result, bail};
use crate::base::files::update;
use crate::base::{cargo, env};
use crate::product::prepared::{FOLDER, VARIABLE};
use crate::runner::Scratch;
use cuda_image::__private::list;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(clap::Args)]
pub struct Options {
    /// Change nothing, and fail unless the prepared bundles are up to date. It needs no toolkit
    #[arg(long)]
    check: bool,
    /// The package of the workspace [default: the one in the current folder]
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
    /// The path of Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// Further arguments for `cargo check`, such as --all-features
    #[arg(last = true)]
    cargo_args: Vec<String>,
}

impl Options {
    fn cargo(&self, action: &str) -> Command {
        let mut command = Command::new(env::unwatched("CARGO").unwrap_or_else(|| "cargo".to_owned()));
        command.arg(action).stderr(Stdio::inherit());
        self.manifest_path.iter().for_each(|path| _ = command.arg("--manifest-path").arg(path));
        command
    }

    fn ask(&self, action: &str, args: &[&str]) -> Result<Value> {
        let output = self.cargo(action).args(args).output().map_err(Error::io("run", Path::new("cargo")))?;
        serde_json::from_slice(&output.stdout)
            .map_err(|_| Error::new("cannot read the package; run this in a crate's folder"))
    }

    /// The package's name and folder.
    fn find_package(&self) -> Result<(String, PathBuf)> {
        let here = self.ask("locate-project", &[])?;
        let metadata = self.ask("metadata", &["--no-deps", "--format-version=1"])?;
        let packages = metadata["packages"].as_array().map_or(&[][..], Vec::as_slice);
        let is_wanted = |found: &&Value| {
            self.package.as_ref().map_or(found["manifest_path"] == here["root"], |name| found["name"] == **name)
        };
        let text = |package: &Value, key: &str| package[key].as_str().unwrap_or_default().to_owned();
        let Some(package) = packages.iter().find(is_wanted) else {
            bail!(
                "say which package to prepare, with -p and one of {}",
                list(packages.iter().map(|package| text(package, "name")))
            );
        };
        Ok((text(package, "name"), Path::new(&text(package, "manifest_path")).with_file_name(FOLDER)))
    }
}

/// The files in the folder that belong to a bundle.
fn bundle_files(folder: &Path) -> BTreeSet<String> {
    let names =
        fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let bundles = names.filter_map(|name| name.strip_suffix(".manifest.json").map(str::to_owned));
    bundles.flat_map(|bundle| [format!("{bundle}.fatbin"), format!("{bundle}.manifest.json")]).collect()
}

pub fn run(options: &Options, report: &mut Report) -> Result<()> {
    let (package, folder) = options.find_package()?;
    let scratch = Scratch::new(&std::env::temp_dir())?;
    let results = scratch.folder()?;
    let mode = if options.check { "check" } else { "write" };
    let mut check = options.cargo("check");
    check.args(["--package", &package]).args(&options.cargo_args).stdout(std::io::stderr());
    // What is shipped is the crate's own list, not the one that suits this machine.
    for variable in ["CUDA_BUILD_ARCHS", "CUDAARCHS", "CUDA_COMPUTE_CAP", "TORCH_CUDA_ARCH_LIST"] {
        check.env_remove(variable);
    }
    check.env(VARIABLE, format!("{mode}:{package}:{}", cargo::text(results.path())?));
    if !check.status().map_err(Error::io("run", Path::new("cargo")))?.success() {
        let outcome = if options.check { "its prepared bundles do not pass" } else { "nothing was written" };
        bail!("`cargo check` of {package} failed as shown above, so {outcome}");
    }

    let wanted = bundle_files(results.path());
    if wanted.is_empty() {
        bail!("the build script of {package} compiles no bundle; if it needs a feature, add `-- --features NAME`");
    }
    let surplus = &bundle_files(&folder) - &wanted;
    if !options.check {
        wanted.iter().try_for_each(|file| update(&folder.join(file), &results.read(file)?))?;
        update(&folder.join(".gitattributes"), b"*.fatbin binary\n")?;
        let paths = surplus.iter().map(|file| folder.join(file)).filter(|path| path.exists());
        paths.into_iter().try_for_each(|path| fs::remove_file(&path).map_err(Error::io("remove", &path)))?;
    } else if !surplus.is_empty() {
        bail!(
            "{} has {}, which the crate no longer builds; run `cargo fatbin prepare`",
            folder.display(),
            list(surplus)
        );
    }
    let bundles: Vec<_> = wanted.iter().filter_map(|file| file.strip_suffix(".fatbin")).collect();
    let verb = if options.check { "Up to date" } else { "Prepared" };
    let text = format!("{verb} in {}: {}", folder.display(), list(&bundles));
    report.either(json!({ "folder": folder.to_string_lossy(), "bundles": bundles }), text)
}
