//! Gets files that a crate pins by their hashes: from the cache, from a mirror's folder, or over HTTP into the cache.
//!
//! A file is given out open and checked, so that nothing can take its place before it is read.

#[cfg(feature = "download")]
mod downloads;
mod failure;
#[cfg(feature = "download")]
mod http;
mod pin;
mod place;
#[cfg(feature = "download")]
mod settings;

pub use failure::Failure;
#[cfg(feature = "cli")]
pub use pin::Hash;
pub use pin::Pin;
pub use place::Url;

use super::cache::Cache;
use crate::base::error::Result;
use place::{MIRROR_VARIABLE, Mirror};
use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

/// A file, and the folder on a server that has it.
pub struct Wanted {
    pub pin: Pin,
    pub url: Url,
}

/// How hard the network is tried.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    None,
    OneAttempt,
    Full,
}

pub type Outcomes = HashMap<Pin, Result<File, Failure>>;

/// An outcome for each of the files. The terminal says that they are for `owner`.
pub fn all(cache: &Cache, wanted: &[Wanted], effort: Effort, owner: &str) -> Result<Outcomes> {
    let mirror = Mirror::from_environment()?;
    let mut outcomes = Outcomes::new();
    let mut to_download: Vec<Wanted> = Vec::new();
    for Wanted { pin, url } in wanted {
        if outcomes.contains_key(pin) || to_download.iter().any(|earlier| earlier.pin == *pin) {
            continue;
        }
        match (pin.in_cache(cache), &mirror) {
            (Some(file), _) => _ = outcomes.insert(*pin, Ok(file)),
            (None, Some(Mirror::Folder(folder))) => _ = outcomes.insert(*pin, in_mirror(folder, pin)),
            (None, Some(Mirror::Url(url))) => to_download.push(Wanted { pin: *pin, url: url.clone() }),
            (None, None) => to_download.push(Wanted { pin: *pin, url: url.clone() }),
        }
    }
    if !to_download.is_empty() {
        outcomes.extend(download(cache, &to_download, effort, owner)?);
    }
    Ok(outcomes)
}

fn in_mirror(folder: &Path, pin: &Pin) -> Result<File, Failure> {
    let path = folder.join(pin.file_name());
    let unreadable = |error| {
        let path = path.display();
        Failure::Unavailable(format!(
            "cannot read {path}: {error}; fill {MIRROR_VARIABLE} with `cargo fatbin fetch --out`"
        ))
    };
    let file = File::open(&path).map_err(unreadable)?;
    match pin.matches(&file).map_err(unreadable)? {
        true => Ok(file),
        false => Err(Failure::mismatch(&path.display(), "its size or its hash differs")),
    }
}

#[cfg(feature = "download")]
fn download(cache: &Cache, wanted: &[Wanted], effort: Effort, owner: &str) -> Result<Outcomes> {
    let files = Vec::from_iter(wanted.iter().map(|Wanted { pin, url }| (*pin, url.of(pin))));
    let settings = settings::Settings::of_cargo()?;
    if effort == Effort::None || settings.is_offline {
        let remedy = format!("run `cargo fatbin fetch` first, or set {MIRROR_VARIABLE} to a folder");
        let offline =
            |url| Failure::Unavailable(format!("{url} is not in the cache, and the build is offline; {remedy}"));
        return Ok(files.into_iter().map(|(pin, url)| (pin, Err(offline(url)))).collect());
    }
    let retries = if effort == Effort::Full { settings.retries } else { 0 };
    Ok(downloads::run(cache, &http::Client::new(settings), &files, retries, owner))
}

#[cfg(not(feature = "download"))]
fn download(_: &Cache, wanted: &[Wanted], _: Effort, _: &str) -> Result<Outcomes> {
    let refuse = |url| Failure::Unavailable(format!("{url} needs cuda-build's feature `download`; turn it on"));
    Ok(wanted.iter().map(|Wanted { pin, url }| (*pin, Err(refuse(url.of(pin))))).collect())
}
