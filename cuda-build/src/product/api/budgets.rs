//! Checks what each kernel uses against the budgets in the options.

use crate::base::error::{Result, bail};
use crate::plan::Plan;
use cuda_image::__private::manifest::{Kernel, Resources};

/// What one kernel uses on one architecture.
pub struct Usage {
    pub kernel: String,
    pub resources: Resources,
}

pub fn usage_of(kernel: &Kernel) -> impl Iterator<Item = Usage> {
    kernel.resources.iter().map(|&resources| Usage { kernel: kernel.info.name().to_owned(), resources })
}

/// Fails if a kernel uses more than the plan allows.
pub fn check_budgets(plan: &Plan, usages: impl IntoIterator<Item = Usage>) -> Result<()> {
    let options = &plan.options;
    let mut excesses = Vec::new();
    for Usage { kernel, resources: Resources { arch, registers, spill_bytes, .. } } in usages {
        if let Some(budget) = options.register_budget.filter(|budget| registers > *budget) {
            excesses.push(format!("`{kernel}` uses {registers} registers on {arch}, over the budget of {budget}"));
        }
        if options.deny_spills && spill_bytes > 0 {
            excesses.push(format!("`{kernel}` spills {spill_bytes} bytes on {arch}, and spills are denied"));
        }
    }
    if !excesses.is_empty() {
        bail!("{} is over its budget; simplify these kernels or relax it\n{}", plan.title(), excesses.join("\n"));
    }
    Ok(())
}
