//! Runs the preprocessor on a unit, and makes its output the text that later stages compile.

use super::glibc;

use super::unit::{Unit, View, WRAPPER_FILE};
use crate::base::error::{Error, Result, bail};
use crate::runner::Step;
use crate::toolkit::line_markers::{included_files, remove_working_folder, rename_files};
use crate::toolkit::portable::Root;
use crate::toolkit::{Tool, Tools, ptx_target};
use cuda_image::__private::list;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// What is known of a text without its bytes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub digest: [u8; blake3::OUT_LEN],

    /// The files, as the preprocessor spelled them.
    pub files: BTreeSet<String>,

    /// The preprocessor's messages.
    pub log: String,
    /// The functions that the toolkit and the C library declare differently.
    pub clashing: Vec<String>,
}

pub enum FullRun {
    Accepted {
        bytes: Vec<u8>,
        summary: Summary,
    },
    /// The preprocessor failed, after it had read these files.
    Refused {
        error: Error,
        files: BTreeSet<String>,
    },
}

/// The step that prints the unit's preprocessed text.
pub fn preprocessor<'a>(tools: &'a Tools, action: &'static str, unit: &'a Unit<'a>, view: View) -> Step<'a> {
    let mut step = tools
        .step(Tool::Nvcc, action, unit.subject_in(view))
        .args(["-E", WRAPPER_FILE, &ptx_target(view.arch)])
        .args(unit.language_args())
        .args(&unit.source_args)
        .args(&unit.input.flags.nvcc)
        .inputs(unit.input_files(view));
    step.prints_result = true;
    step
}

pub fn run(tools: &Tools, unit: &Unit<'_>, view: View) -> Result<FullRun> {
    let step = preprocessor(tools, "preprocess", unit, view);
    let mut finished = tools.runner.execute(&step)?;
    let mut bytes = std::mem::take(&mut finished.printed);
    remove_working_folder(&mut bytes);
    if tools.toolkit.host.msvc {
        bytes = rename_files(&bytes, |path| Some(unit.through_links(path, finished.folder.path())));
    }
    let files = included_files(&bytes);
    if !finished.status.success() {
        return Ok(FullRun::Refused { error: naming_missing_folders(finished.failure(&step), unit), files });
    }
    if !files.iter().any(|name| unit.split(name).is_some()) {
        bail!("cannot tell which headers {} reads; remove the flag that turns off line markers", unit.input.label);
    }
    if unit.input.flags.records_lines() {
        // Debuggers and profilers need the real paths.
        bytes = rename_files(&bytes, |name| Some(unit.resolve(name)?.to_str()?.to_owned()));
    }
    let clashing = glibc::rename_clashes(&mut bytes);
    // The digest ends up in symbols. Every key that has it also has the toolkit's own paths.
    let digest = blake3::hash(&Root::of(&tools.toolkit).hide_in_markers(&bytes)).into();
    let summary = Summary { digest, files, log: finished.log, clashing };
    Ok(FullRun::Accepted { bytes, summary })
}

/// The compiler passes over an include folder that does not exist, and then only misses a header.
fn naming_missing_folders(error: Error, unit: &Unit<'_>) -> Error {
    let folders = unit.input.flags.includes.iter().map(|include| &include.folder.path);
    let missing = list(folders.filter(|path| !path.is_dir()).map(|path| path.display()));
    let text = error.to_string();
    if missing.is_empty()
        || !["No such file", "file not found", "Cannot open include"].iter().any(|words| text.contains(words))
    {
        return error;
    }
    error.with_remedy(&format!(
        "the include folder {missing} does not exist, and relative paths start at the crate root"
    ))
}
