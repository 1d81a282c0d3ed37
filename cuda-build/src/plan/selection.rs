//! Decides which sources a build has.

use super::pattern::{Exclusion, matching_files};
use super::range::ArchLimit;
use super::source::Source;
use crate::base::env;
use crate::base::error::{Result, bail};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The inputs as the user gave them.
#[derive(Clone, Default, Debug)]
pub struct Selection {
    pub patterns: Vec<String>,
    pub named: Vec<Named>,
    pub exclusions: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Named {
    File(PathBuf),
    /// It has been given options of its own, so no exclusion is meant for it.
    Source(Source),
}

impl Selection {
    /// The sources of each file, in the order that they were given in.
    pub fn variants_by_file(&self) -> Result<Vec<Vec<Source>>> {
        let exclusions = self.exclusions.iter().map(|pattern| Exclusion::new(pattern)).collect::<Result<Vec<_>>>()?;
        let mut given = Vec::new();
        for pattern in &self.patterns {
            given.extend(matching_files(pattern)?.into_iter().map(Named::File));
        }
        given.extend(self.named.iter().cloned());

        let mut by_path: BTreeMap<PathBuf, Vec<Source>> = BTreeMap::new();
        for named in given {
            match named {
                Named::File(path) if exclusions.iter().any(|exclusion| exclusion.covers(&path)) => {}
                // It says nothing of the file's options, so it leaves those that a source has given.
                Named::File(path) => _ = by_path.entry(identity(&path)).or_insert_with(|| vec![Source::new(path)]),
                Named::Source(source) => {
                    let variants = by_path.entry(identity(&source.path)).or_default();
                    let mut kept = Vec::new();
                    for earlier in variants.drain(..) {
                        kept.extend((!replaces(&source, &earlier)?).then_some(earlier));
                    }
                    kept.push(source);
                    *variants = kept;
                }
            }
        }
        Ok(by_path.into_values().collect())
    }
}

/// What is the same for every way to write a file's path. A link to a file is another file, as its neighbours differ.
fn identity(path: &Path) -> PathBuf {
    let path = env::crate_root().join(path);
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    in_real_folder().unwrap_or(path)
}

/// Whether a source takes the place of an earlier one of the same file.
fn replaces(later: &Source, earlier: &Source) -> Result<bool> {
    let (Some(later_text), Some(earlier_text)) = (&later.archs, &earlier.archs) else { return Ok(true) };
    let file = later.path.display().to_string();
    let later_archs = ArchLimit::new(later_text, &file)?.ranges;
    let earlier_archs = ArchLimit::new(earlier_text, &file)?.ranges;
    let overlaps = later_archs.overlaps(&earlier_archs);
    if overlaps && !later_archs.covers(&earlier_archs) {
        bail!(
            "{file} is given for `{earlier_text}` and for `{later_text}`, which overlap; make the two disjoint, or remove one"
        );
    }
    Ok(overlaps)
}
