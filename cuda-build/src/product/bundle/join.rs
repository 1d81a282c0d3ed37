//! Joins the code of a bundle's architectures into one fatbin and one manifest, which the cache keeps as a whole.

use crate::base::error::Result;
use crate::plan::Plan;
use crate::product::api;
use crate::product::artifacts::Artifacts;
use crate::product::device::{ArchCode, Warning};
use crate::product::life_cycle::Built;
use cuda_image::__private::{container, entry_bytes};
use cuda_image::Fatbin;
use std::collections::BTreeSet;

pub fn join(plan: &Plan, archs: Vec<ArchCode>) -> Result<Built<Artifacts>> {
    let mut entries = Vec::new();
    for packed in archs.iter().flat_map(|code| &code.packed) {
        entries.extend_from_slice(Fatbin::parse(&packed.fatbin)?.entries());
    }
    let built_archs: BTreeSet<_> = entries.iter().map(|entry| entry.arch()).collect();

    let api::Description { mut manifest, warnings: mut notes } = api::describe(&archs, plan.options.relocatable)?;
    manifest.name = plan.name.clone();
    manifest.archs = built_archs.into_iter().collect();
    manifest.libdevice = archs.iter().any(|code| code.findings.uses_libdevice);
    api::check_budgets(plan, manifest.kernels.iter().flat_map(api::usage_of))?;

    let name = &plan.name;
    if entries.is_empty() {
        notes.push(format!("the bundle `{name}` is empty: its sources are limited to archs that are not being built"));
    } else if manifest.kernels.is_empty() && manifest.variables.is_empty() && !plan.options.relocatable {
        notes.push(format!("the bundle `{name}` has no kernel; a template needs `instantiate` to become one"));
    }
    let stored_entries: Vec<_> = entries.iter().filter_map(entry_bytes).collect();
    let artifacts = Artifacts::new(container(&stored_entries), manifest);

    let mut warnings: Vec<_> = archs.into_iter().flat_map(|code| code.findings.warnings).collect();
    warnings.extend(notes.into_iter().map(Warning::plain));
    Ok(Built { code: artifacts, warnings })
}
