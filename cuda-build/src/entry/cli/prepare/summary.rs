//! Tells an author what has been prepared, what it needs of a user's machine, and what is left to do.

use super::shelf::{Destination, Shelf};
use crate::base::error::Result;
use crate::base::size::in_megabytes;
use crate::entry::cli::report::Report;
use crate::plan::ProductKind;
use crate::product::prepared::configuration::{Configuration, HostCode, Product, StoredLibrary};
use crate::product::prepared::folder;
use cuda_image::__private::list;
use cuda_image::__private::manifest::files_under;
use serde_json::json;
use std::collections::{BTreeSet, HashSet};

/// The most that crates.io takes of a packed crate.
const CRATE_LIMIT: u64 = 10 << 20;

pub fn write(
    verb: &str,
    shelf: &Shelf,
    files: &[String],
    destination: &Destination,
    report: &mut Report,
) -> Result<()> {
    let configurations = files.iter().map(|file| folder::read(&shelf.folder, file)).collect::<Result<Vec<_>>>()?;
    let names =
        |kind| BTreeSet::from_iter(configurations.iter().filter(|one| one.kind() == kind).map(Configuration::name));
    let (bundles, libraries) = (names(ProductKind::Bundle), names(ProductKind::Library));
    let mut lines = vec![format!("{verb} in {}: {}", shelf.folder.display(), list(bundles.iter().chain(&libraries)))];

    let mut described = Vec::new();
    for (file, configuration) in files.iter().zip(&configurations) {
        let needs =
            Vec::from_iter(configuration.shipped().into_iter().flat_map(|code| &code.needs).map(ToString::to_string));
        if let Product::Library(StoredLibrary { target, host, manifest }) = &configuration.product {
            lines.push(match host {
                HostCode::Shipped(_) => format!("The library `{}` for {target} needs {}.", manifest.name, list(&needs)),
                HostCode::Withheld(reason) => {
                    format!("The library `{}` has only its signatures prepared, because {reason}.", manifest.name)
                }
            });
        }
        let Configuration { toolkit, url, .. } = configuration;
        let (archs, target) = (configuration.archs(), configuration.target());
        described.push(
            json!({ "file": file, "toolkit": toolkit, "target": target, "archs": archs, "url": url, "needs": needs }),
        );
    }
    if configurations.iter().any(|configuration| configuration.shipped().is_some()) {
        lines
            .push("The pieces include NVIDIA's CUDA runtime, which you may pass on only under its licence.".to_owned());
    }
    lines.extend(advice(shelf, &configurations, destination));
    let json = json!({ "folder": shelf.folder.to_string_lossy(), "bundles": bundles, "libraries": libraries, "configurations": described });
    report.either(json, lines.join("\n"))
}

fn advice(shelf: &Shelf, configurations: &[Configuration], destination: &Destination) -> Option<String> {
    let Destination::Server { url, folder } = destination else {
        let size = files_under(&shelf.folder).iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        let advice = format!(
            "The folder has {}, which may be too much for crates.io; --url keeps the code out of it.",
            in_megabytes(size)
        );
        return (size > CRATE_LIMIT).then_some(advice);
    };
    let pins: HashSet<_> = configurations.iter().flat_map(|one| one.pins(&one.archs())).collect();
    let size = in_megabytes(pins.iter().map(|pin| pin.size).sum());
    Some(format!(
        "Upload the {} pieces ({size}) in {} to {url}, and keep them out of the package.",
        pins.len(),
        folder.display()
    ))
}
