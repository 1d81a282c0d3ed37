//! Reads a unit's own code for several architectures, to learn which of them need more than that.

use super::pipeline::Pipeline;
use crate::base::error::Result;
use crate::runner::all;
use crate::stage::preprocess::{OtherViews, OwnCode, OwnCodeReader, Side, Sources, Unit, View};
use cuda_image::Arch;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// What the cache has of a unit's views.
#[derive(Clone)]
enum Recalled<'env> {
    Codes(Vec<OwnCode>),
    Nothing(Option<OtherViews<'env>>),
}

/// The code for each of `archs` that the preprocessor accepts. The unit is going to be preprocessed for `built`.
pub async fn own_codes<'env>(
    pipeline: &Pipeline<'env>,
    unit: &'env Unit<'env>,
    built: Arch,
    archs: &BTreeSet<Arch>,
) -> Result<HashMap<Arch, OwnCode>> {
    let resources = pipeline.resources;
    let priority = pipeline.front_end_priority(unit.input);
    let view = |arch| View { arch, side: Side::Device };
    let views = Vec::from_iter(archs.iter().copied().map(view));

    let recall = move || {
        let shortcut = OtherViews::new(&resources.tools, &resources.files, unit, view(built), &views)?;
        let Some((codes, sources)) = shortcut.as_ref().and_then(OtherViews::recall) else {
            return Ok(Recalled::Nothing(shortcut));
        };
        resources.watch(unit, &sources).map(|()| Recalled::Codes(codes))
    };
    let shortcut = match pipeline.spawn(priority, recall).await? {
        Recalled::Codes(codes) => return Ok(archs.iter().copied().zip(codes).collect()),
        Recalled::Nothing(shortcut) => shortcut,
    };

    let reader = Arc::new(OwnCodeReader::new(&resources.tools, &resources.files, unit));
    let read = |&arch| {
        let reader = reader.clone();
        pipeline.spawn(priority, move || reader.read(view(arch)))
    };
    let readings = all(archs.iter().map(read)).await?;
    let codes = archs.iter().zip(&readings).filter_map(|(&arch, reading)| Some((arch, reading.code?))).collect();
    let finish = move || {
        shortcut.inspect(|shortcut| shortcut.record(&readings));
        let files = readings.into_iter().flat_map(|reading| reading.files).collect();
        resources.watch(unit, &Sources::of(&files, unit))
    };
    pipeline.spawn(priority, finish).await?;
    Ok(codes)
}
