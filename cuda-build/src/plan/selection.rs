//! Decides which sources a build has.
//!
//! The patterns, files and sources that the user gave come in. Out goes each file once, or once for each of its *variants*:
//! sources of one path whose architectures are disjoint.

use super::pattern::{Exclusion, matching_files};
use super::range::ArchRanges;
use super::source::Source;
use crate::base::error::Result;
use crate::base::{cargo, env};
use std::collections::BTreeMap;
use std::path::PathBuf;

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

        let root = env::crate_root();
        let mut by_path: BTreeMap<PathBuf, Vec<Source>> = BTreeMap::new();
        for named in given {
            let source = match named {
                Named::File(path) if exclusions.iter().any(|exclusion| exclusion.covers(&path)) => continue,
                Named::File(path) => Source::new(path),
                Named::Source(source) => source,
            };
            let variants = by_path.entry(root.join(&source.path)).or_default();
            variants.retain(|earlier| !replaces(&source, earlier));
            variants.push(source);
        }
        Ok(by_path.into_values().collect())
    }
}

/// Whether a source takes the place of an earlier one of the same file.
fn replaces(later: &Source, earlier: &Source) -> bool {
    let (Some(later_text), Some(earlier_text)) = (&later.archs, &earlier.archs) else { return true };
    let (Ok(later_archs), Ok(earlier_archs)) = (ArchRanges::parse(later_text), ArchRanges::parse(earlier_text)) else {
        // Both stay, so that the one that cannot be read is reported.
        return false;
    };
    if !later_archs.overlaps(&earlier_archs) {
        return false;
    }
    if later_text != earlier_text {
        let file = later.path.display();
        cargo::warn(&format!(
            "{file} for `{later_text}` replaces {file} for `{earlier_text}`, because they overlap; to build both, give \
             them disjoint archs"
        ));
    }
    true
}
