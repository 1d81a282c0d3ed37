//! `cargo fatbin inspect`. It holds a few decompressed entries at a time, however large the file.

mod coverage;
mod kernels;

use super::contents::{self, Group, Item};
use super::{report::Report, table::table};
use crate::base::error::Result;
use coverage::Coverage;
use cuda_image::{Arch, Compression, Device, EntryKind, FallbackStrategy, FileKind, Image, Version, select};
use kernels::Kernels;
use serde_json::{Value, json};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// A fatbin, cubin, PTX file, object, library or executable
    file: PathBuf,
    /// Explain which image this GPU would load, such as sm_86 or 8.6
    #[arg(long, value_name = "ARCH")]
    device: Option<Arch>,
    /// The CUDA release that the driver supports, such as 12.4 [default: new enough]
    #[arg(long, value_name = "VERSION")]
    driver: Option<Version>,
    /// List only the entries, which needs no decompression
    #[arg(long)]
    no_kernels: bool,
}

pub fn run(options: &Options, report: &mut Report) -> Result<()> {
    let (path, bytes) = (&options.file, contents::map(&options.file)?);
    let (groups, kind) = (contents::groups(path, &bytes)?, FileKind::detect(&bytes).unwrap_or(FileKind::Fatbin));
    let driver = options.driver.unwrap_or(Version::new(999, 0));
    let mut coverage = Coverage::new(driver);
    let head = match report.json {
        true => format!("{{\"file\":{},\"kind\":\"{kind}\",\"fatbins\":[", json!(path.to_string_lossy())),
        false => format!("{}: {kind}\n", path.display()),
    };
    report.text(head)?;

    for (index, group) in groups.iter().enumerate() {
        // Only a cubin itself says which toolkit built it, and so which driver it needs.
        let read = (!options.no_kernels || options.driver.is_some())
            .then(|| Kernels::read(group, path, &bytes))
            .transpose()?;
        let images = read
            .as_ref()
            .map_or_else(|| group.items.iter().map(|item| item.image).collect(), |read| read.images.clone());
        let kernels = read.filter(|_| !options.no_kernels);
        let verdicts = options.device.map(|arch| verdicts(&images, Device::new(arch.capability(), driver)));
        coverage.add(&images);
        if report.json {
            let entries =
                group.items.iter().enumerate().map(|(i, item)| entry(item, verdicts.as_ref().map(|all| &all[i])));
            let kernels = kernels.map(|kernels| kernels.json());
            let fatbin = json!({ "member": group.member, "entries": Vec::from_iter(entries), "kernels": kernels });
            report.text(format_args!("{}\n{fatbin}", if index == 0 { "" } else { "," }))?;
            continue;
        }
        let member = group.member.as_ref().map_or(String::new(), |member| format!(", in {member:?}"));
        let title =
            if groups.len() == 1 { "Entries".to_owned() } else { format!("Fatbin {} of {}", index + 1, groups.len()) };
        report.text(format_args!("\n{title}{member}\n{}", entries(group)))?;
        kernels.iter().try_for_each(|kernels| report.text(kernels.text()))?;
        if let Some((arch, verdicts)) = options.device.zip(verdicts) {
            let outcome = if verdicts.iter().any(|(rank, _)| rank.is_some()) { "" } else { ", nothing would load" };
            let rows = images.iter().zip(verdicts).map(|(image, (_, why))| [image.to_string(), why]);
            report.text(format_args!("\nOn {arch}{outcome}\n{}", table(["", ""], rows)))?;
        }
    }
    report.text(if report.json { format!("\n],\"coverage\":{}}}\n", coverage.json()) } else { coverage.text() })
}

/// For each image, its place in the order of loading and the reason.
fn verdicts(images: &[Image], device: Device) -> Vec<(Option<usize>, String)> {
    let selection = select(images, device, FallbackStrategy::default());
    let mut verdicts = vec![(None, String::new()); images.len()];
    for (rank, &index) in selection.ranked.iter().enumerate() {
        let (image, best) = (images[index], images[selection.ranked[0]]);
        let why = match (image.kind, image.arch) == (best.kind, best.arch) {
            true if best.kind == EntryKind::Ptx => "would load, after a JIT compile".to_owned(),
            true => "would load".to_owned(),
            false => format!("fits, but the {best} comes first"),
        };
        verdicts[index] = (Some(rank), why);
    }
    selection.refused.iter().for_each(|(index, refusal)| verdicts[*index].1 = format!("refused: {refusal}"));
    verdicts
}

/// The stored size, the decompressed size and the method.
fn storage(item: &Item<'_>) -> (usize, u64, &'static str) {
    let Ok(entry) = item.source else { return (item.source.err().map_or(0, <[u8]>::len), 0, "none") };
    let method = match entry.flags().compression() {
        Compression::None => "none",
        Compression::Lz4 => "lz4",
        Compression::Zstandard => "zstd",
        _ => "other",
    };
    (entry.stored_size(), entry.size(), method)
}

fn entry(item: &Item<'_>, verdict: Option<&(Option<usize>, String)>) -> Value {
    let ((stored, size, compression), Image { kind, arch, version, .. }) = (storage(item), item.image);
    let entry = item.source.ok();
    json!({
        "kind": kind.to_string(),
        "arch": arch,
        "version": (version.major > 0).then_some(version),
        "stored_bytes": stored,
        "bytes": if entry.is_some() { size } else { stored as u64 },
        "compression": compression,
        "debug": entry.map(|entry| entry.flags().has_debug_info()),
        "group": entry.and_then(|entry| entry.group()),
        "identifier": entry.and_then(|entry| entry.identifier()),
        "options": entry.and_then(|entry| entry.options()),
        "verdict": verdict.map(|(rank, reason)| json!({ "rank": rank, "reason": reason })),
    })
}

fn entries(group: &Group<'_>) -> String {
    let row = |item: &Item<'_>| {
        let entry = entry(item, None);
        let cell = |key: &str| {
            entry[key]
                .as_str()
                .map_or_else(|| entry[key].as_u64().map_or(String::new(), |n| n.to_string()), str::to_owned)
        };
        let group = entry["group"].as_u64().map_or(String::new(), |group| format!("in group {group}"));
        let debug = if entry["debug"] == true { "debug".to_owned() } else { String::new() };
        let notes: Vec<_> =
            [debug, group, cell("identifier"), cell("options")].into_iter().filter(|note| !note.is_empty()).collect();
        [
            item.image.to_string(),
            cell("version"),
            cell("bytes"),
            cell("stored_bytes"),
            cell("compression"),
            notes.join(", "),
        ]
    };
    table(["image", "version", ">bytes", ">stored", "compression", "notes"], group.items.iter().map(row))
}
