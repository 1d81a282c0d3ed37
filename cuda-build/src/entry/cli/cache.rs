//! `cargo fatbin cache`.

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
    for path in store.files().iter().map(|file| &file.path).filter(|_| options.action == Action::Clean) {
        // A running build may have removed it first.
        std::fs::remove_file(path)
            .or_else(|error| if path.exists() { Err(error) } else { Ok(()) })
            .map_err(Error::io("remove", path))?;
        removed += 1;
    }
    let (entries, folder) = (store.files(), store.folder.to_string_lossy());
    let (count, bytes) = (entries.len(), entries.iter().map(|file| file.size).sum::<u64>());
    let [used, limit] = [bytes, store.limit].map(|bytes| bytes as f64 / f64::from(1 << 20));
    let cleaned = if options.action == Action::Clean { format!("Removed {removed} entries.\n") } else { String::new() };
    report.either(
        json!({ "folder": folder, "entries": count, "bytes": bytes, "limit_bytes": store.limit, "removed": removed }),
        format_args!("{cleaned}{folder}: {count} entries, {used:.1} of {limit:.0} MiB"),
    )
}
