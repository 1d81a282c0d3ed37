//! `cargo fatbin extract` writes each image in a file to a file of its own.

use super::contents::{self, Item};
use super::report::Report;
use crate::base::error::Result;
use crate::base::files::update;
use cuda_image::EntryKind;
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// A fatbin, cubin, PTX file, object, library or executable
    file: PathBuf,
    /// The folder to write to. Each file is called `<stem>.<number>.<arch>.<kind>`
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn run(Options { file, out }: &Options, report: &mut Report) -> Result<()> {
    let bytes = contents::map(file)?;
    let groups = contents::groups(file, &bytes)?;
    let items = groups.iter().flat_map(|group| &group.items);
    // No name from inside the file is used, so none can lead outside the folder.
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let mut written = Vec::new();
    for (number, item) in (1..).zip(items) {
        let path = out.join(format!("{stem}.{number}.{}.{}", item.image.arch, extension(item)));
        let data = item.data().map_err(contents::unreadable(file))?;
        update(&path, &data)?;
        written.push(path.display().to_string());
    }
    report.either(json!({ "files": written }), written.join("\n"))
}

fn extension(item: &Item<'_>) -> &'static str {
    if item.entry().is_some_and(|entry| entry.flags().is_opaque()) {
        return "fatbin";
    }
    match item.image.kind {
        EntryKind::Sass => "cubin",
        EntryKind::Ptx => "ptx",
        EntryKind::LtoIr => "ltoir",
        _ => "bin",
    }
}
