//! Reads the prepared bundles of format 1. That format is frozen, and so is this folder.

mod doubts;
mod options;

use super::stored_sources::StoredSources;
use super::tree::Tree;
use crate::base::error::Result;
use crate::plan::{InputKind, Plan};
use cuda_image::__private::manifest::{Kernel, Manifest};
use cuda_image::__private::with_other_names;

pub use doubts::possible_fault;
pub use options::describe;

/// The plan's files, as format 1 names them.
pub fn tree(plan: &Plan) -> Result<Tree> {
    let inputs = plan.inputs.iter().map(|input| Ok((input.kind, options::folders(plan, input)?)));
    Ok(Tree::of_inputs(inputs.collect::<Result<Vec<_>>>()?).following_links())
}

/// Adds what format 1 does not record. Where the sources cannot tell, it takes the safe side.
pub fn complete(manifest: &mut Manifest, plan: &Plan, sources: &StoredSources<'_>) {
    let has_compiled_input = plan.inputs.iter().any(|input| input.kind != InputKind::Cuda);
    manifest.fixed_blocks = has_compiled_input || sources.mention("block_size__");
    manifest.hidden_variables = has_compiled_input || sources.mention("static");

    // The names that `instantiate` gives a kernel are its handle's and the plan's.
    for instance in plan.inputs.iter().flat_map(|input| &input.instances) {
        let has_its_handle = |kernel: &&mut Kernel| kernel.path == instance.rust_name.as_slice();
        if let Some(kernel) = manifest.kernels.iter_mut().find(has_its_handle) {
            kernel.info = with_other_names(kernel.info.clone(), instance.names());
        }
    }
}
