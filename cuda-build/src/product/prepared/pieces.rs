//! Gets the pieces of the configurations that a build has chosen.

use super::choice::{Chosen, PREPARE_AGAIN};
use super::configuration::{FOLDER, PIECES};
use crate::base::env;
use crate::base::error::Result;
use crate::runner::cache::Cache;
use crate::runner::fetch::{self, Effort, Failure, Pin, Wanted};
use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

/// Open files, which have been checked.
pub struct Pieces(HashMap<Pin, File>);

/// What has become of one configuration's pieces.
pub enum Obtained {
    All(Pieces),
    /// One cannot be had, for this reason.
    Unavailable(String),
}

impl Pieces {
    pub(super) fn file(&self, pin: &Pin) -> &File {
        &self.0[pin]
    }
}

/// All that must be downloaded is downloaded side by side. The results are in the order of `chosen`.
pub fn obtain(chosen: &[&Chosen], out_dir: &Path, effort: Effort) -> Result<Vec<Obtained>> {
    let pins = |chosen: &Chosen| chosen.configuration.pins(&chosen.archs);
    let mut wanted = Vec::new();
    for one in chosen {
        if let Some(url) = one.configuration.url() {
            wanted.extend(pins(one).into_iter().map(|pin| Wanted { pin, url: url.clone() }));
        }
    }
    let outcomes = match wanted.is_empty() {
        true => HashMap::new(),
        false => fetch::all(
            &Cache::open(out_dir)?,
            &wanted,
            effort,
            &format!("{} {}", env::package(), env::package_version()),
        )?,
    };
    for outcome in wanted.iter().map(|one| &outcomes[&one.pin]) {
        if let Err(Failure::Fatal(error)) = outcome {
            return Err(error.clone());
        }
    }
    let fetched = |pin: Pin| match &outcomes[&pin] {
        Ok(file) => Ok((pin, file.try_clone().map_err(|error| format!("cannot read a piece: {error}"))?)),
        Err(Failure::Unavailable(why)) => Err(why.clone()),
        Err(Failure::Fatal(error)) => Err(error.to_string()),
    };
    let of_one = |one: &&Chosen| {
        let pieces = match one.configuration.url {
            Some(_) => pins(one).into_iter().map(fetched).collect::<Result<_, _>>().map(Pieces),
            None => in_crate(&pins(one)).map_err(|why| format!("{why}; {PREPARE_AGAIN}")),
        };
        pieces.map_or_else(Obtained::Unavailable, Obtained::All)
    };
    Ok(chosen.iter().map(of_one).collect())
}

/// The pieces from the crate's own folder, or words on what is wrong with one.
pub(super) fn in_crate(pins: &[Pin]) -> Result<Pieces, String> {
    let open = |pin: &Pin| {
        let name = format!("{FOLDER}/{PIECES}/{}", pin.file_name());
        let file = File::open(env::crate_root().join(&name)).map_err(|error| format!("{name}: {error}"))?;
        match pin.matches(&file) {
            Ok(true) => Ok((*pin, file)),
            Ok(false) => {
                Err(format!("{name}: it is not the file that the manifest describes (is it a Git LFS pointer?)"))
            }
            Err(error) => Err(format!("{name}: {error}")),
        }
    };
    pins.iter().map(open).collect::<Result<_, _>>().map(Pieces)
}
