//! The one answer to what an edit has changed.

use super::baseline::Baseline;
use super::doubt::Doubt;
use super::lowered::lowered_digest;
use super::survey::{Affected, Survey};
use crate::stage::front_end::FrontEnd;
use crate::syntax::c::raw_strings;
use memchr::memmem;
use std::collections::BTreeSet;

pub enum Change {
    /// The code would have the same bytes.
    Nothing,
    /// These kernels. There may be none, as when a kernel is gone or a variable is new.
    Kernels(BTreeSet<String>),
    /// So much that it is not worth telling what, or something that cannot be told.
    Everything(Doubt),
}

/// The surveys of the last text and of the current one.
#[derive(Clone, Copy)]
pub struct Surveys<'a> {
    pub before: &'a Survey,
    pub now: &'a Survey,
}

impl Change {
    /// What has changed since the `last` build. Without `surveys`, it is nothing or everything.
    pub fn since(last: &Baseline, front_end: &FrontEnd<'_>, surveys: Option<Surveys<'_>>) -> Self {
        match surveys.filter(|Surveys { before, now }| !now.is_same(before)) {
            Some(Surveys { before, now }) => now.affected_since(before).into(),
            None if has_same_code(last, front_end) == Some(true) => Self::Nothing,
            None => Self::Everything(Doubt::new("it cannot be told which have changed")),
        }
    }
}

impl From<Affected> for Change {
    fn from(Affected { kernels, total }: Affected) -> Self {
        if 2 * kernels.len() > total {
            return Self::Everything(Doubt::new(format!("{} of {total} have changed", kernels.len())));
        }
        Self::Kernels(kernels)
    }
}

/// The lowered C is quick to get, but leaves things out: it spells `[[likely]]` and `[[unlikely]]` alike. So the unoptimised IR
/// must be the same too. It gives `None` if a step fails, which a compile will then report.
fn has_same_code(last: &Baseline, front_end: &FrontEnd<'_>) -> Option<bool> {
    let text = front_end.text.bytes().ok()?;
    let lowered_before = &last.translation.declarations.as_ref()?.lowered;
    let records_lines = memmem::find(&last.translation.code, b"\t.file\t").is_some();
    // The IR is made of trimmed lines, which could hide an edit in a raw string.
    if records_lines
        || raw_strings(&last.text).ne(raw_strings(&text))
        || lowered_digest(&front_end.check().ok()?.lowered) != lowered_digest(lowered_before)
    {
        return Some(false);
    }
    let [before, now] = front_end.ir_of([&on_one_line(&last.text), &on_one_line(&text)])?;
    Some(before == now)
}

/// The text with every line numbered 1, since the IR records positions. Code that uses them shows in the lowered C.
fn on_one_line(text: &[u8]) -> Vec<u8> {
    let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let code = lines.filter(|line| !line.starts_with(b"# ") && !line.starts_with(b"#line") && !line.is_empty());
    Vec::from_iter(code).join(&b"\n# 1 \"unit\"\n"[..])
}
