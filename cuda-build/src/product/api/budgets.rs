//! Checks what each kernel uses against the budgets in the options.

use crate::base::error::{Result, bail};
use crate::plan::BundleOptions;
use cuda_image::__private::manifest::{Manifest, Resources};

/// Fails if a kernel uses more than the options allow.
pub fn check_budgets(manifest: &Manifest, options: &BundleOptions) -> Result<()> {
    let mut excesses = Vec::new();
    for (name, used) in
        manifest.kernels.iter().flat_map(|kernel| kernel.resources.iter().map(|used| (kernel.info.name(), used)))
    {
        let Resources { arch, registers, spill_bytes, .. } = used;
        if let Some(budget) = options.register_budget.filter(|budget| registers > budget) {
            excesses.push(format!("`{name}` uses {registers} registers on {arch}, over the budget of {budget}"));
        }
        if options.deny_spills && *spill_bytes > 0 {
            excesses.push(format!("`{name}` spills {spill_bytes} bytes on {arch}, and spills are denied"));
        }
    }
    if !excesses.is_empty() {
        bail!(
            "the bundle `{}` is over its budget; simplify these kernels or relax it\n{}",
            manifest.name,
            excesses.join("\n")
        );
    }
    Ok(())
}
