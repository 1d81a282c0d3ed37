//! One bundle: preprocess, look for the whole result in the cache, and otherwise build every architecture.

use super::arch::{ArchBuild, Context};
use super::{Product, Warning, finished};
use crate::api::{self, ArchReport};
use crate::archs::Request;
use crate::cache::Key;
use crate::compile::Packer;
use crate::error::{Cause, Result};
use crate::link::{self, Object};
use crate::plan::Plan;
use crate::preprocess::{Side, Text, Unit};
use crate::session::{Log, Memo, Session};
use crate::{InputKind, env, prepared};
use cuda_image::__private::{container, entry_bytes, list};
use cuda_image::{Arch, Fatbin, Targets};
use std::collections::BTreeSet;

/// The bundle, and the warnings to show.
pub fn build(session: &Session, plan: &Plan) -> Result<(Product, Vec<String>)> {
    let is_compiled = |kind| !matches!(kind, InputKind::Cuda | InputKind::NvvmIr);
    let objects =
        plan.inputs.iter().map(|input| if is_compiled(input.kind) { link::objects(input) } else { Ok(Vec::new()) });
    let objects: Vec<Vec<Object<'_>>> = objects.collect::<Result<_>>()?;
    let as_they_are = finished::applies(plan, &objects)?;

    let request = Request::new(plan.archs.as_deref(), Some(&session.toolkit))?;
    let targets = if as_they_are { Targets::default() } else { request.targets(&session.toolkit)? };
    let (unbuilt, mut notes) = declared_but_unbuilt(session, plan, &request, &targets)?;
    let sources = plan.inputs.iter().filter(|input| input.kind == InputKind::Cuda);
    let units =
        sources.map(|input| Unit::new(input, &session.toolkit, &targets.archs())).collect::<Result<Vec<_>>>()?;

    let archs = targets.archs().into_iter().map(|arch| (arch, true)).chain(unbuilt.iter().map(|&arch| (arch, false)));
    let pairs = archs.flat_map(|(arch, built)| units.iter().map(move |unit| (unit, arch, built)));
    let texts =
        session.parallel(pairs.filter(|(unit, arch, _)| unit.input.is_built_for(*arch)), |(unit, arch, built)| {
            match Text::new(session, unit, arch, Side::Device) {
                Err(error) if !built && error.cause() == Cause::Rejected => Ok(Err(skipped(arch, &error))),
                other => other.map(Ok),
            }
        })?;
    notes.extend(texts.iter().filter_map(|text| text.as_ref().err().cloned()));
    let texts: Vec<_> = texts.into_iter().flatten().collect();

    let key = Key::of_this_revision("bundle").part(&session.toolkit.id).part(env::package()).part(&plan.name);
    let key = key.debug((plan.describe(), &targets, &unbuilt));
    let key = texts.iter().fold(key, |key, text| key.debug(text.arch).digest(text.digest));
    let key =
        plan.inputs.iter().filter(|input| input.kind != InputKind::Cuda).fold(key, |key, input| key.part(&input.bytes));
    let cached = session.cache.get_array(key.finish()).filter(|_| !session.is_verbose());
    let cached = cached.and_then(|[fatbin, manifest, table, warnings]| {
        Some((Product { fatbin, manifest, table }, serde_json::from_slice(&warnings).ok()?))
    });
    let (product, warnings) = match cached {
        Some(found) => found,
        None => {
            let packer = Packer::new(session, plan.options.compression)?;
            let (units, texts, objects) = (&units[..], &texts[..], &objects[..]);
            let context = Context {
                session,
                plan,
                targets: &targets,
                units,
                texts,
                objects,
                packer,
                interfaces: Memo::default(),
            };
            let builds = if as_they_are { finished::build(&context)? } else { build_archs(&context, &unbuilt)? };
            let (product, warnings) = join(plan, builds)?;
            let json = serde_json::to_vec(&warnings).unwrap_or_default();
            session.cache.put(key.finish(), &[&product.fatbin, &product.manifest, &product.table, &json]);
            (product, warnings)
        }
    };
    prepared::stage(session, plan, &request, &product, &texts)?;

    let preprocessor = texts.iter().filter(|text| !unbuilt.contains(&text.arch));
    notes.extend(preprocessor.flat_map(|text| Log::new(&text.log, &text.unit.names).warnings()));
    for Warning { unit, text } in warnings {
        notes.extend(unit.map_or_else(|| vec![text.clone()], |unit| Log::new(&text, &units[unit].names).warnings()));
    }
    Ok((product, notes))
}

/// The architectures that the environment took away from the crate's list. Their kernels stay in the API.
fn declared_but_unbuilt(
    session: &Session,
    plan: &Plan,
    request: &Request,
    targets: &Targets,
) -> Result<(BTreeSet<Arch>, Vec<String>)> {
    let declared = Request::declared(plan.archs.as_deref())?;
    if declared.origin == request.origin || plan.inputs.iter().all(|input| input.kind != InputKind::Cuda) {
        return Ok(Default::default());
    }
    let left_out = &declared.archs_without_native(&session.toolkit)? - &targets.archs();
    let (known, unknown): (BTreeSet<_>, BTreeSet<_>) =
        left_out.into_iter().partition(|&arch| session.toolkit.supports(arch));
    let note = format!(
        "kernels that only {} has get no handle, as CUDA {} does not support it",
        list(&unknown),
        session.toolkit.version
    );
    Ok((known, Vec::from_iter((!unknown.is_empty()).then_some(note))))
}

fn skipped(arch: Arch, error: &crate::Error) -> String {
    let reason = error.to_string().lines().take(2).collect::<Vec<_>>().join(": ");
    format!("kernels that only {arch} has get no handle: {reason}")
}

fn build_archs(context: &Context<'_>, unbuilt: &BTreeSet<Arch>) -> Result<Vec<ArchBuild>> {
    let built = context
        .targets
        .archs()
        .into_iter()
        .filter(|&arch| context.plan.inputs.iter().any(|input| input.is_built_for(arch)));
    context.session.parallel(built.chain(unbuilt.iter().copied()), |arch| {
        if !unbuilt.contains(&arch) {
            return context.build(arch);
        }
        match context.declare(arch) {
            Err(error) if error.cause() == Cause::Rejected => Ok(ArchBuild::with_warning(arch, skipped(arch, &error))),
            other => other,
        }
    })
}

/// Joins the architectures into one fatbin and one API.
fn join(plan: &Plan, builds: Vec<ArchBuild>) -> Result<(Product, Vec<Warning>)> {
    let (mut reports, mut packed, mut warnings, mut libdevice) =
        (Vec::<ArchReport>::new(), Vec::new(), Vec::new(), false);
    for build in builds {
        libdevice |= build.libdevice;
        reports.push(build.report);
        packed.extend(build.packed);
        warnings.extend(build.warnings);
    }
    let fatbins = packed.iter().map(|bytes| Fatbin::parse(bytes)).collect::<Result<Vec<_>, _>>()?;
    let entries: Vec<_> = fatbins.iter().flat_map(Fatbin::entries).collect();
    let (mut manifest, mut notes) = api::describe(&reports, plan.options.relocatable)?;
    let name = &plan.name;
    if entries.is_empty() {
        notes.push(format!("the bundle `{name}` is empty: its sources are limited to archs that are not being built"));
    } else if manifest.kernels.is_empty() && manifest.variables.is_empty() && !plan.options.relocatable {
        notes.push(format!("the bundle `{name}` has no kernel; a template needs `instantiate` to become one"));
    }
    warnings.extend(notes.into_iter().map(Warning::plain));
    manifest.name = plan.name.clone();
    manifest.archs = Vec::from_iter(BTreeSet::from_iter(entries.iter().map(|entry| entry.arch())));
    manifest.libdevice = libdevice;
    api::check_budgets(&manifest, &plan.options)?;
    let fatbin = container(&Vec::from_iter(entries.into_iter().filter_map(entry_bytes)));
    Ok((Product::new(fatbin, manifest), warnings))
}
