//! Checks what each kernel uses against the budgets in the options.
//!
//! A bundle's manifest comes in. If a kernel is over a budget, an error that lists every excess goes out.

use crate::base::error::{Result, bail};
use crate::plan::BundleOptions;
use cuda_image::__private::manifest::{Manifest, Resources};

/// Fails if a kernel uses more than the options allow.
pub fn check_budgets(manifest: &Manifest, options: &BundleOptions) -> Result<()> {
    let mut excesses = Vec::new();
    for kernel in &manifest.kernels {
        let name = kernel.info.name();
        for Resources { arch, registers, spill_bytes, .. } in &kernel.resources {
            if let Some(budget) = options.register_budget.filter(|budget| registers > budget) {
                excesses.push(format!("`{name}` uses {registers} registers on {arch}, over the budget of {budget}"));
            }
            if options.deny_spills && *spill_bytes > 0 {
                excesses.push(format!("`{name}` spills {spill_bytes} bytes on {arch}, and spills are denied"));
            }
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
