//! The front-end stage: a preprocessed text comes in, and a [`Translation`] goes out.
//!
//! That is PTX or LTO-IR, with the compiler's own account of the declarations. It is the slowest stage by far.

mod passes;
mod unchanged;

pub use passes::{Declarations, FrontEnd, Mode, Translation, no_code_args};

pub use unchanged::lowered_digest;

use crate::base::error::Result;
use crate::stage::preprocess::Text;
use cuda_image::{Arch, Suffix};
use passes::TEXT_FILE;
use unchanged::History;

/// Generates code, unless the cache has it or the last build's code is sure to be the same.
///
/// `threads` counts only with `split_compile`.
pub fn translate(front_end: &FrontEnd<'_>, threads: usize) -> Result<Translation> {
    let tools = front_end.tools;
    let step = front_end.compile_step(threads);
    let outputs = tools.runner.run_by(&step, || {
        if front_end.is_launched() {
            return tools.run_through_launcher(&step, TEXT_FILE);
        }
        let Some(history) = History::of(front_end, &step) else { return tools.runner.run_uncached(&step) };
        let outputs = match history.reuse()? {
            Some(outputs) => outputs,
            None => tools.runner.run_uncached(&step)?,
        };
        history.record(step.key())?;
        Ok(outputs)
    })?;
    front_end.translation(outputs)
}

/// Like [`translate`], for a text whose code is known to have changed, and that no compiler cache is asked for.
pub fn compile_whole(front_end: &FrontEnd<'_>, threads: usize) -> Result<Translation> {
    front_end.translation(front_end.tools.runner.run(&front_end.compile_step(threads))?)
}

/// Whether the cache has the text's code.
pub fn is_compiled(front_end: &FrontEnd<'_>) -> bool {
    front_end.tools.runner.stored(front_end.compile_step(1).key()).is_some()
}

/// Whether the PTX for `base` also serves `other`, a text of the same unit.
///
/// Equal text gives the same machine code either way for the 8.x GPUs, and for a plain target and its `a` or `f` one.
pub fn can_share(base: &Text<'_>, other: &Text<'_>) -> bool {
    let (from, to) = (base.view.arch, other.view.arch);
    let is_8x = |arch: Arch| arch.capability().major == 8;
    let are_alike = from.number() == to.number() || (is_8x(from) && is_8x(to));
    from == to || (base.digest == other.digest && from.suffix() == Suffix::None && are_alike)
}
