//! The nvcc arguments that decide an input's machine code. Every stage that generates code gets the same ones.

use crate::base::error::Result;
use crate::plan::{BundleOptions, FastCompile, Input};
use crate::toolkit::Toolkit;
use cuda_image::Version;

/// The user's flags, and those that the options stand for. nvcc passes each on to the tools that it concerns.
pub fn code_args(input: &Input, options: &BundleOptions, toolkit: &Toolkit) -> Result<Vec<String>> {
    let mut args = input.flags.nvcc.clone();
    let (level, since) = match options.fast_compile {
        FastCompile::Off => return Ok(args),
        FastCompile::Min => ("min", Version::new(13, 0)),
        FastCompile::Mid => ("mid", Version::new(13, 0)),
        FastCompile::Max => ("max", Version::new(12, 9)),
    };
    toolkit.require(since, &format!("the fast-compile level `{level}`"))?;
    args.push(format!("-Ofc={level}"));
    Ok(args)
}
