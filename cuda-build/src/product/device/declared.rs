//! One architecture that is only declared: reads its units' interfaces, and generates no code.

use super::arch::ArchCode;
use super::stages::Stages;
use crate::base::error::Result;
use crate::runner::all;
use crate::stage::preprocess::{Unit, UnitId};
use cuda_image::Arch;

/// Says that a unit declares for `arch` what it does for another architecture.
#[derive(Debug)]
pub struct Likeness {
    pub unit: UnitId,
    pub arch: Arch,
    pub like: Arch,
}

pub async fn declare_arch(stages: &Stages<'_, '_>, arch: Arch, likenesses: &[Likeness]) -> Result<ArchCode> {
    let interface = async |unit: &Unit<'_>| {
        let likeness = likenesses.iter().find(|likeness| likeness.unit == unit.id && likeness.arch == arch);
        match stages.front_ends.text_for_declarations(unit.id, likeness.map_or(arch, |likeness| likeness.like)) {
            Some(text) => stages.front_ends.interface(text).await.map(Some),
            None => Ok(None),
        }
    };
    let mut code = ArchCode::empty(arch);
    code.findings.interfaces = all(stages.recipe.units().map(&interface)).await?.into_iter().flatten().collect();
    Ok(code)
}
