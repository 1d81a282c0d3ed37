//! Describes the entries of one fatbin from their headers, which needs no decompression.

use super::verdicts::Verdict;
use crate::entry::cli::contents::{Group, Item, ItemSource};
use crate::entry::cli::table::table;
use cuda_image::{Compression, Version};
use serde_json::{Value, json};

/// How an item is stored in its file.
struct Storage {
    stored_bytes: usize,
    /// The size after decompression.
    bytes: u64,
    compression: &'static str,
}

impl Storage {
    fn of(item: &Item<'_>) -> Self {
        match item.source {
            ItemSource::WholeFile(file) => {
                Self { stored_bytes: file.len(), bytes: file.len() as u64, compression: "none" }
            }
            ItemSource::Entry(entry) => {
                let compression = match entry.flags().compression() {
                    Compression::None => "none",
                    Compression::Lz4 => "lz4",
                    Compression::Zstandard => "zstd",
                    _ => "other",
                };
                Self { stored_bytes: entry.stored_size(), bytes: entry.size(), compression }
            }
        }
    }
}

/// The image's version, if it states one.
fn version(item: &Item<'_>) -> Option<Version> {
    let version = item.image.version;
    (version.major > 0).then_some(version)
}

/// The entries, each with its verdict if a device was named.
pub fn json(group: &Group<'_>, verdicts: Option<&[Verdict]>) -> Value {
    let mut entries = Vec::new();
    for (index, item) in group.items.iter().enumerate() {
        let verdict = verdicts.map(|verdicts| &verdicts[index]);
        entries.push(item_json(item, verdict));
    }
    entries.into()
}

fn item_json(item: &Item<'_>, verdict: Option<&Verdict>) -> Value {
    let storage = Storage::of(item);
    let entry = item.entry();
    json!({
        "kind": item.image.kind.to_string(),
        "arch": item.image.arch,
        "version": version(item),
        "stored_bytes": storage.stored_bytes,
        "bytes": storage.bytes,
        "compression": storage.compression,
        "debug": entry.map(|entry| entry.flags().has_debug_info()),
        "group": entry.and_then(|entry| entry.group()),
        "identifier": entry.and_then(|entry| entry.identifier()),
        "options": entry.and_then(|entry| entry.options()),
        "verdict": verdict.map(|verdict| json!({ "rank": verdict.rank, "reason": verdict.reason })),
    })
}

pub fn text(group: &Group<'_>) -> String {
    table(["image", "version", ">bytes", ">stored", "compression", "notes"], group.items.iter().map(cells))
}

fn cells(item: &Item<'_>) -> [String; 6] {
    let storage = Storage::of(item);
    [
        item.image.to_string(),
        version(item).map(|version| version.to_string()).unwrap_or_default(),
        storage.bytes.to_string(),
        storage.stored_bytes.to_string(),
        storage.compression.to_owned(),
        notes(item),
    ]
}

fn notes(item: &Item<'_>) -> String {
    let Some(entry) = item.entry() else { return String::new() };
    let mut notes = Vec::new();
    if entry.flags().has_debug_info() {
        notes.push("debug".to_owned());
    }
    if let Some(group) = entry.group() {
        notes.push(format!("in group {group}"));
    }
    notes.extend(entry.identifier().map(String::from));
    notes.extend(entry.options().map(String::from));
    notes.retain(|note| !note.is_empty());
    notes.join(", ")
}
