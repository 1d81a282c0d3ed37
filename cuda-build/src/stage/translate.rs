//! Generates a text's code, unless the cache has it or the last build's code is sure to be the same.

use crate::base::error::Result;
use crate::runner::Outputs;
use crate::stage::edit::{Baseline, Change, Shelf};
use crate::stage::front_end::{FrontEnd, Mode, Translation};

/// `threads` counts only with `split_compile`.
pub fn translate(front_end: &FrontEnd<'_>, threads: usize) -> Result<Translation> {
    let tools = front_end.tools;
    let step = front_end.compile_step(threads);
    let outputs = tools.runner.run_by(&step, || {
        // Such code changes whenever a line moves.
        if front_end.mode == Mode::Lto || front_end.text.unit.input.flags.records_lines() {
            return tools.runner.run_uncached(&step);
        }
        let shelf = Shelf::of_whole_builds(front_end, &step);
        let outputs = match shelf.last().and_then(|last| reuse(front_end, last)) {
            Some(outputs) => outputs,
            None => tools.runner.run_uncached(&step)?,
        };
        shelf.store(step.key())?;
        Ok(outputs)
    })?;
    front_end.translation(outputs)
}

/// The last code with the current declarations and warnings, if nothing has changed.
fn reuse(front_end: &FrontEnd<'_>, last: Baseline) -> Option<Outputs> {
    let Change::Nothing = Change::since(&last, front_end, None) else { return None };
    Some(front_end.check().ok()?.with_code(last.translation.code))
}
