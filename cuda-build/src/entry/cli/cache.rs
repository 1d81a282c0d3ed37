//! `cargo fatbin cache` shows or empties the cache that builds share.

use super::report::Report;
use crate::base::error::{Error, Result};
use crate::runner::cache::Store;
use serde_json::json;

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_enum, default_value = "show")]
    action: Action,
}

#[derive(Clone, PartialEq, clap::ValueEnum)]
enum Action {
    /// Show the folder, its size and its limit
    Show,
    /// Remove every entry. Installed toolkits stay
    Clean,
}

pub fn run(options: &Options, report: &mut Report) -> Result<()> {
    let Some(store) = Store::shared()? else {
        return report.either(json!({ "folder": null }), "The cache is off: see CUDA_BUILD_CACHE.");
    };
    let mut removed = 0;
    let mut cleaned = String::new();
    if options.action == Action::Clean {
        removed = remove_entries(&store)?;
        cleaned = format!("Removed {removed} entries.\n");
    }
    let folder = store.folder.to_string_lossy();
    let entries = store.files();
    let count = entries.len();
    let bytes: u64 = entries.iter().map(|file| file.size).sum();
    let used = mebibytes(bytes);
    let limit = mebibytes(store.limit);
    report.either(
        json!({ "folder": folder, "entries": count, "bytes": bytes, "limit_bytes": store.limit, "removed": removed }),
        format_args!("{cleaned}{folder}: {count} entries, {used:.1} of {limit:.0} MiB"),
    )
}

/// Removes every entry, and returns how many there were.
fn remove_entries(store: &Store) -> Result<usize> {
    let entries = store.files();
    for entry in &entries {
        // A running build may have removed it first.
        if let Err(error) = std::fs::remove_file(&entry.path)
            && entry.path.exists()
        {
            return Err(Error::io("remove", &entry.path)(error));
        }
    }
    Ok(entries.len())
}

fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}
