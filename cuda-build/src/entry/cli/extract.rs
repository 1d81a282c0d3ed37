//! `cargo fatbin extract`.

use super::contents;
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
    let (groups, mut written) = (contents::groups(file, &bytes)?, Vec::new());
    for (number, item) in (1..).zip(groups.iter().flat_map(|group| &group.items)) {
        let extension = match item.image.kind {
            _ if item.source.is_ok_and(|entry| entry.flags().is_opaque()) => "fatbin",
            EntryKind::Sass => "cubin",
            EntryKind::Ptx => "ptx",
            EntryKind::LtoIr => "ltoir",
            _ => "bin",
        };
        // No name from inside the file is used, so none can lead outside the folder.
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let path = out.join(format!("{stem}.{number}.{}.{extension}", item.image.arch));
        update(&path, &item.data().map_err(contents::unreadable(file))?)?;
        written.push(path.display().to_string());
    }
    report.either(json!({ "files": written }), written.join("\n"))
}
