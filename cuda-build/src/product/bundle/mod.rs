//! Compiles a bundle, which is a fatbin with its manifest and its kernel table.

mod compile;
mod finished;
mod join;
mod scope;
mod texts;

use super::artifacts::Description;
use super::output;
use crate::base::error::{Error, Result};
use crate::plan::Plan;
use cuda_image::__private::manifest::{Manifest, Storage};
pub use scope::BundleRecipe;
pub use texts::{BundleTexts, preprocess};

/// Explains the error of ptxas or nvlink for a call that only OptiX can resolve.
pub fn naming_optix(error: Error) -> Error {
    let text = error.to_string();
    let Some((summary, log)) = text.split_once('\n').filter(|(_, log)| log.contains("'_optix_")) else { return error };
    let what = summary.split(';').next().unwrap_or(summary);
    Error::new(format!(
        "{what}: it is a program for OptiX, which the CUDA driver cannot load; leave it out of the bundle, and give \
         its PTX to OptiX yourself\n{log}"
    ))
}

/// Writes a bundle that has no kernels and no code.
pub fn write_absent(plan: &Plan) -> Result<()> {
    let manifest = Manifest { name: plan.name.clone(), ..Manifest::default() };
    output::announce(plan, &Description::new(0, manifest), Storage::Absent)
}
