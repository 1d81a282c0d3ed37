//! `cargo fatbin prepare` builds a crate's bundles and libraries in advance, so that its users need no toolkit.
//!
//! The crate's own build script does the work, so its options need not be repeated.

mod shelf;
mod summary;

pub use shelf::{Destination, Shelf};

use super::report::Report;
use super::workspace::Workspace;
use crate::base::error::{Error, Result, bail};
use crate::base::{cargo, env};
use crate::plan::{PREPARE_VARIABLE, repository};
use crate::product::prepared::configuration::FOLDER;
use crate::runner::Scratch;
use crate::runner::fetch::Url;
use cuda_image::__private::list;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Options {
    /// Change nothing, and fail unless the prepared code is up to date. It needs no toolkit
    #[arg(long)]
    check: bool,
    /// Remove the configurations that this build does not have, or with --check fail if there are any
    #[arg(long)]
    prune: bool,
    /// Keep the code out of the crate, and have builds download it from this folder of a server
    #[arg(long, requires = "out")]
    url: Option<String>,
    /// The folder that the code goes to, for you to upload
    #[arg(long, value_name = "DIR", requires = "url")]
    out: Option<PathBuf>,
    /// The package of the workspace [default: the one in the current folder]
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
    #[command(flatten)]
    workspace: Workspace,
}

struct Package {
    name: String,
    shelf: Shelf,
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
            shelf: Shelf { folder: package.manifest_path.with_file_name(FOLDER).into() },
        })
    }

    fn destination(&self) -> Result<Destination> {
        let (Some(text), Some(folder)) = (&self.url, &self.out) else { return Ok(Destination::Crate) };
        let Some(url) = Url::parse(text) else {
            bail!("--url is not an address for HTTP; write it like https://example.com/v1.2/")
        };
        if url.to_string() != url.with_secrets() {
            bail!(
                "--url has a user or a query, which the crate would publish; leave them out, and have users set CUDA_BUILD_MIRROR"
            );
        }
        Ok(Destination::Server { url: url.to_string(), folder: folder.clone() })
    }

    /// Runs the package's build script through `cargo check`, and has it leave its answers in `results`.
    fn run_build_script(&self, package: &str, results: &Path) -> Result<()> {
        let mode = if self.check { "check" } else { "write" };
        let mut command = self.workspace.check(&["--package", package]);
        command.stdout(std::io::stderr());
        // What is shipped is the crate's own list, not the one that suits this machine.
        for variable in
            ["CUDA_BUILD_ARCHS", "CUDAARCHS", "CUDA_COMPUTE_CAP", "TORCH_CUDA_ARCH_LIST", crate::plan::DEBUG_VARIABLE]
        {
            command.env_remove(variable);
        }
        // And it is made of the commits that the crate names, which a local copy may differ from.
        for variable in env::names_starting_with(repository::VARIABLE_PREFIX) {
            command.env_remove(variable);
        }
        command.env(PREPARE_VARIABLE, format!("{mode}:{package}:{}", cargo::path_as_str(results)?));
        let status = command.status().map_err(Error::io("run", Path::new("cargo")))?;
        if !status.success() {
            let outcome = if self.check { "its prepared code does not pass" } else { "nothing was written" };
            bail!("`cargo check` of {package} failed as shown above, so {outcome}");
        }
        Ok(())
    }
}

pub fn run(options: &Options, report: &mut Report) -> Result<()> {
    let destination = options.destination()?;
    let Package { name: package, shelf } = options.find_package()?;
    let scratch = Scratch::new(&std::env::temp_dir())?;
    let results = scratch.folder()?;
    options.run_build_script(&package, results.path())?;

    let files = if options.check {
        shelf.check(results.path(), &destination)?
    } else {
        shelf.stock(results.path(), &destination)?
    };
    if files.is_empty() {
        bail!(
            "the build script of {package} compiles nothing; if it needs a feature, add `-- --features NAME`, and if it has another \
             release of cuda-build, install that one's `cargo fatbin`"
        );
    }
    // The others may be those of other features, targets and toolkits.
    let surplus = if options.prune { shelf.others_than(&files) } else { Vec::new() };
    if !options.check {
        shelf.remove(&surplus)?;
    } else if !surplus.is_empty() {
        let (folder, surplus) = (shelf.folder.display(), list(surplus));
        bail!("{folder} has {surplus}, which the crate does not build; run `cargo fatbin prepare --prune`");
    }
    summary::write(if options.check { "Up to date" } else { "Prepared" }, &shelf, &files, &destination, report)
}
