//! One architecture that is only declared: reads its units' interfaces, and generates no code.

use super::arch::ArchCode;
use super::stages::Stages;
use crate::base::error::{Cause, Result};
use crate::runner::all;
use crate::runner::cache::Digest;
use crate::stage::interface::Interface;
use crate::stage::preprocess::{Side, Unit, UnitId, View};
use cuda_image::Arch;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Says that a unit declares for `arch` what it does for another architecture, less some kernels.
pub struct Likeness {
    pub unit: UnitId,
    pub arch: Arch,
    pub like: Arch,
    /// The kernels' names, without their namespaces.
    pub lacking: BTreeSet<String>,
    /// Stands for the text that the unit would have, in the key of the whole bundle.
    pub scan: Digest,
}

pub async fn declare_arch(stages: &Stages<'_, '_>, arch: Arch, likenesses: &[Likeness]) -> Result<ArchCode> {
    let interface = async |unit| {
        let likeness = likenesses.iter().find(|likeness| likeness.applies_to(unit, arch));
        match likeness {
            Some(likeness) => borrow_interface(stages, unit, likeness).await,
            None => read_interface(stages, unit, arch).await,
        }
    };
    let mut code = ArchCode::empty(arch);
    code.findings.interfaces = all(stages.recipe.units().map(&interface)).await?.into_iter().flatten().collect();
    Ok(code)
}

impl Likeness {
    fn applies_to(&self, unit: &Unit<'_>, arch: Arch) -> bool {
        self.unit == unit.id && self.arch == arch
    }
}

/// It gives `None` if the unit has no text for `arch`.
async fn read_interface(stages: &Stages<'_, '_>, unit: &Unit<'_>, arch: Arch) -> Result<Option<Arc<Interface>>> {
    let Some(text) = stages.front_ends.text_for_declarations(unit.id, arch) else { return Ok(None) };
    stages.front_ends.interface(text).await.map(Some)
}

async fn borrow_interface<'env>(
    stages: &Stages<'_, 'env>,
    unit: &'env Unit<'env>,
    likeness: &Likeness,
) -> Result<Option<Arc<Interface>>> {
    match read_interface(stages, unit, likeness.like).await {
        Ok(interface) => Ok(interface.map(|interface| Arc::new(interface.without_kernels(&likeness.lacking)))),
        // What the compiler refuses may be in a function's body, which is not the same here.
        Err(error) if error.cause() == Cause::Rejected && !stages.recipe.targets.archs().contains(&likeness.like) => {
            let text = stages.pipeline.preprocess(unit, View { arch: likeness.arch, side: Side::Device }).may_fail();
            stages.front_ends.interface(&text.await?).await.map(Some)
        }
        Err(error) => Err(error),
    }
}
