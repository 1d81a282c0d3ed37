//! Finds the headers that could be read in place of the ones that were.
//!
//! The preprocessor does not say how each header was asked for or where it looked first. So every ending of a header's
//! path is tried in every folder that is searched; a new match means that a prepared bundle is out of date.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

/// Every existing file `folder/ending`, for each ending of each of `names`. `resolve` turns such text into a path.
pub fn lookalikes<'a>(
    folders: &BTreeSet<&str>,
    names: impl IntoIterator<Item = &'a str>,
    resolve: impl Fn(&str) -> PathBuf,
) -> BTreeSet<String> {
    // By first component, in lower case for file systems that ignore it.
    let mut endings: HashMap<String, BTreeSet<&str>> = HashMap::new();
    for name in names {
        for ending in path_endings(name) {
            let first = ending.split('/').next().unwrap_or_default();
            endings.entry(first.to_ascii_lowercase()).or_default().insert(ending);
        }
    }
    let mut found = BTreeSet::new();
    for folder in folders {
        let listing = std::fs::read_dir(resolve(&format!("{folder}/"))).into_iter().flatten().flatten();
        let present =
            listing.map(|entry| entry.file_name().to_string_lossy().to_ascii_lowercase()).chain(["..".to_owned()]);
        let candidates = present.filter_map(|first| endings.get(&first)).flatten();
        found.extend(candidates.map(|ending| format!("{folder}/{ending}")).filter(|name| resolve(name).is_file()));
    }
    found
}

/// The whole name, and then what follows each of its slashes: `a/b.h` gives `a/b.h` and `b.h`.
pub fn path_endings(name: &str) -> impl Iterator<Item = &str> {
    let after_slashes = name.match_indices('/').map(|(slash, _)| &name[slash + 1..]);
    std::iter::once(name).chain(after_slashes)
}
