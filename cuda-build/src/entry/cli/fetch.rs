//! `cargo fatbin fetch` gets the prepared code of a workspace and its dependencies, for a build without a network.
//!
//! No build script runs, so it takes every configuration for the target. A later build may then have other features, or no driver.

use super::report::Report;
use super::workspace::Workspace;
use crate::base::env;
use crate::base::error::{Error, Result, bail};
use crate::base::files::update_spliced;
use crate::base::size::in_megabytes;
use crate::base::spliced::Spliced;
use crate::plan::ArchOptions;
use crate::product::prepared::configuration::{Configuration, FOLDER};
use crate::product::prepared::coverage::Coverage;
use crate::product::prepared::folder;
use crate::runner::Scratch;
use crate::runner::cache::{Cache, Store};
use crate::runner::fetch::{self, Effort, Failure, Wanted};
use crate::toolkit::archs::{Origin, Request};
use serde_json::json;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(mut_arg("cargo_args", |arg| arg.help("Further arguments for `cargo metadata`, such as --all-features")))]
pub struct Options {
    /// Put the pieces in this folder too, which CUDA_BUILD_MIRROR can then name
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Only list the pieces
    #[arg(long, conflicts_with = "out")]
    list: bool,
    /// The target to get libraries for [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    #[command(flatten)]
    workspace: Workspace,
}

pub fn run(options: &Options, report: &mut Report) -> Result<()> {
    let target = options.target.clone().unwrap_or_else(env::target);
    let mut wanted = Vec::new();
    let mut listed = Vec::new();
    let mut seen = HashSet::new();
    for package in options.workspace.metadata_with_dependencies(&target)?.packages {
        let root: PathBuf = package.manifest_path.with_file_name(FOLDER).into();
        for file in folder::file_names(&root).iter().filter(|file| folder::whole_fatbin(file).is_none()) {
            let configuration =
                folder::read(&root, file).map_err(|error| Error::new(format!("in {}, {error}", root.display())))?;
            for one in needed_of(&configuration, &target)?.into_iter().filter(|one| seen.insert(one.pin)) {
                let Wanted { pin, url } = &one;
                let url = url.of(pin).to_string();
                listed.push(json!({ "package": package.name, "name": pin.file_name(), "url": url, "sha256": pin.sha256, "size": pin.size }));
                wanted.push(one);
            }
        }
    }

    let size = wanted.iter().fold(0, |total, one| one.pin.size.saturating_add(total));
    let amount = format!("{} pieces ({})", wanted.len(), in_megabytes(size));
    let text = if options.list {
        wanted.iter().map(|Wanted { pin, url }| format!("{}\n", url.of(pin))).chain([amount]).collect()
    } else {
        format!("{amount} are in {}", download(&wanted, size, options.out.as_deref())?.display())
    };
    report.either(json!({ "pieces": listed }), text)
}

/// The pieces behind a URL, of the architectures that the environment names, or else of all.
fn needed_of(configuration: &Configuration, target: &str) -> Result<Vec<Wanted>> {
    let Some(url) = configuration.url().filter(|_| configuration.target().is_none_or(|own| own == target)) else {
        return Ok(Vec::new());
    };
    // Other tools' variables do not hold for a crate that has a list of its own, and only its build script knows.
    let request = Request::new(&ArchOptions::default(), None)?;
    let archs = match request.origin {
        Origin::Override => Coverage::of(configuration, &request)?.map(|coverage| coverage.archs),
        _ => None,
    };
    let pins = configuration.pins(&archs.unwrap_or_else(|| configuration.archs()));
    Ok(pins.into_iter().map(|pin| Wanted { pin, url: url.clone() }).collect())
}

/// It gives the folder that has the pieces.
fn download(wanted: &[Wanted], size: u64, out: Option<&Path>) -> Result<PathBuf> {
    let folder = match (out, Store::shared()?) {
        (Some(out), _) => out.to_owned(),
        (None, Some(store)) if size <= store.limit => store.folder.clone(),
        (None, Some(_)) => {
            bail!("{} do not fit in the cache; raise CUDA_BUILD_CACHE_SIZE, or give --out", in_megabytes(size))
        }
        (None, None) => bail!("the cache is off; set CUDA_BUILD_CACHE to a folder, or give --out"),
    };
    std::fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
    let scratch = Scratch::new(&std::env::temp_dir())?;
    let spare = scratch.folder()?;
    let outcomes = fetch::all(&Cache::open(spare.path())?, wanted, Effort::Full, "the workspace")?;
    for Wanted { pin, .. } in wanted {
        match &outcomes[pin] {
            Ok(file) if out.is_some() => {
                update_spliced(&folder.join(pin.file_name()), &Spliced::of_file(file, 0..pin.size))?
            }
            Ok(_) => {}
            Err(Failure::Unavailable(why)) => bail!("{why}"),
            Err(Failure::Fatal(error)) => return Err(error.clone()),
        }
    }
    Ok(folder)
}
