//! One architecture that is only declared: reads its units' interfaces, and generates no code.

use super::arch::ArchCode;
use super::stages::Stages;
use crate::base::error::Result;
use crate::runner::all;
use crate::stage::interface::Interface;
use crate::stage::preprocess::{Unit, UnitId};
use cuda_image::Arch;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Says that a unit declares for `arch` what it does for another architecture, less some kernels.
#[derive(Debug)]
pub struct Likeness {
    pub unit: UnitId,
    pub arch: Arch,
    pub like: Arch,
    /// The kernels' names, without their namespaces.
    pub lacking: BTreeSet<String>,
}

pub async fn declare_arch(stages: &Stages<'_, '_>, arch: Arch, likenesses: &[Likeness]) -> Result<ArchCode> {
    let interface = async |unit: &Unit<'_>| -> Result<Option<Arc<Interface>>> {
        let likeness = likenesses.iter().find(|likeness| likeness.unit == unit.id && likeness.arch == arch);
        let read_for = likeness.map_or(arch, |likeness| likeness.like);
        let Some(text) = stages.front_ends.text_for_declarations(unit.id, read_for) else { return Ok(None) };
        let interface = stages.front_ends.interface(text).await?;
        Ok(Some(match likeness {
            Some(Likeness { lacking, .. }) if !lacking.is_empty() => Arc::new(interface.without_kernels(lacking)),
            _ => interface,
        }))
    };
    let mut code = ArchCode::empty(arch);
    code.findings.interfaces = all(stages.recipe.units().map(&interface)).await?.into_iter().flatten().collect();
    Ok(code)
}
