//! The steps from preprocessed text to fatbin entries.

mod assemble;
mod front_end;
mod pack;
mod unchanged;

pub use assemble::{assemble, retarget};
pub use front_end::{FrontEnd, Mode, Translation, shares_front_end};
pub use pack::Packer;

use crate::FastCompile;
use crate::builder::BundleOptions;
use crate::error::Result;
use crate::plan::Input;
use crate::toolkit::Toolkit;

/// The nvcc arguments that decide an input's machine code. nvcc passes each on to the tools that it concerns.
pub fn code_args(input: &Input, options: &BundleOptions, toolkit: &Toolkit) -> Result<Vec<String>> {
    let (level, since) = match options.fast_compile {
        FastCompile::Off => return Ok(input.flags.nvcc.clone()),
        FastCompile::Min => ("min", (13, 0)),
        FastCompile::Mid => ("mid", (13, 0)),
        FastCompile::Max => ("max", (12, 9)),
    };
    toolkit.require(since, &format!("the fast-compile level `{level}`"))?;
    Ok([&input.flags.nvcc[..], &[format!("-Ofc={level}")]].concat())
}
