//! Makes the outline of a source for one architecture, in a small part of the time that its whole text takes.
//!
//! A scan comes in. Of the system's headers only the macros are kept, and the host's preprocessor expands what is left.

use super::outline::Outline;
use super::scan::Scan;
use crate::base::error::Result;
use crate::runner::Content;
use crate::runner::cache::Key;
use crate::toolkit::line_markers::{included_files, keep_only_macros_of};
use crate::toolkit::{Tool, Tools};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;

const FILE: &str = "own.cpp";

#[derive(Serialize, Deserialize)]
pub struct OwnCode {
    pub outline: Outline,
    /// Every file that the source reads, as the preprocessor spelled them.
    pub files: BTreeSet<String>,
    /// Those whose code is not in the outline.
    system_files: BTreeSet<String>,
    /// How often their code says `__global__`.
    system_kernel_words: usize,
}

impl OwnCode {
    /// It gives `None` if the preprocessor refuses the code.
    pub fn of(tools: &Tools, scan: &Scan<'_>) -> Result<Option<Self>> {
        let cache = &tools.runner.cache;
        let key = Key::of_this_revision("own code").digest(scan.key).finish();
        if let Some(known) = cache.get_record(key) {
            return Ok(Some(known));
        }
        let subject = scan.unit.subject_in(scan.view);
        let files = included_files(&scan.printed);
        let is_system = |name: &&String| Path::new(name).is_absolute() && tools.toolkit.is_system_path(Path::new(name));
        let system_files: BTreeSet<_> = files.iter().filter(is_system).cloned().collect();
        let code = tools.runner.time("extract the own code of", &subject, || {
            keep_only_macros_of(&scan.printed, |name| system_files.contains(name))
        });
        let kernel_words = |text: &[u8]| memchr::memmem::find_iter(text, "__global__").count();
        let system_kernel_words = kernel_words(&scan.printed).saturating_sub(kernel_words(&code));

        let mut step = tools
            .step(Tool::HostCompiler, "expand", subject.clone())
            .args(["-E", "-P", "-w", "-undef", "-nostdinc", FILE])
            .input(FILE, Content::bytes(code));
        step.prints_result = true;
        let finished = tools.runner.execute(&step)?;
        if !finished.status.success() {
            return Ok(None);
        }
        let outline =
            tools.runner.time("outline", &subject, || Outline::read(&String::from_utf8_lossy(&finished.printed)));
        let own_code = Self { outline, files, system_files, system_kernel_words };
        cache.put_record(key, &own_code);
        Ok(Some(own_code))
    }

    /// The names of the kernels that it lacks, if it can declare nothing that `model` does not.
    pub fn lacking_of(&self, model: &Self) -> Option<BTreeSet<String>> {
        let may_have_more_system_kernels =
            !self.system_files.is_subset(&model.system_files) || self.system_kernel_words > model.system_kernel_words;
        if may_have_more_system_kernels { None } else { self.outline.lacking_of(&model.outline) }
    }
}
