//! Takes one whole program of PTX out of a bundle's fatbin, as text.

use crate::error::{Error, Result, bail};
use cuda_image::{EntryKind, Fatbin, Suffix};

/// The PTX that the most GPUs can run. `label` is what errors call the bundle.
pub fn text(fatbin: &Fatbin<'_>, label: &str) -> Result<String> {
    let all = fatbin.entries().iter().filter(|entry| entry.kind() == EntryKind::Ptx);
    let Some(entry) = all.min_by_key(|entry| (entry.arch().suffix() != Suffix::None, entry.arch())) else {
        bail!(NoImage, "{label} has no PTX; add an item like `80-virtual` to its archs");
    };
    if entry.is_relocatable().map_err(Error::unreadable(label))? {
        bail!(
            NoImage,
            "the PTX of {label} must still be linked, so it is no program by itself; build one file to a bundle, or set \
             `lto`"
        );
    }
    let bytes = entry.data().map_err(Error::unreadable(label))?;
    Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
}
