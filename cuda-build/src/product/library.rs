//! Builds a static library of `.cu` files that have host code, and has Cargo link it with the CUDA runtime.

use super::pipeline::{Pipeline, Resources};
use super::recipe::Recipe;
use super::{output, search};
use crate::base::error::{Error, Result, bail};
use crate::base::files::update;
use crate::base::{cargo, env};
use crate::plan::{InputKind, Plan};
use crate::runner::{Demand, all};
use crate::stage::host::{self, HostInput, HostObject};
use crate::stage::preprocess::{Side, Unit, View};
use crate::toolkit::archs::Request;
use crate::toolkit::{Log, Search, Toolkit};
use cuda_image::{Arch, Suffix};
use std::path::PathBuf;

pub fn build(plan: &Plan) -> Result<()> {
    output::claim(plan, "library")?;
    check(plan)?;
    let name = &plan.name;
    let nvcc = match search::find_nvcc_for(plan)? {
        Search::Missing(_) if search::is_for_docs() => {
            cargo::warn(&format!(
                "the static library `{name}` is not built, because DOCS_RS is set and there is no toolkit"
            ));
            return Ok(());
        }
        search => search.required()?,
    };
    let resources = Resources::open(&nvcc, &[plan])?;
    let toolkit = &resources.tools.toolkit;
    if toolkit.host.stands_in {
        bail!("the static library `{name}` needs a C++ compiler for {}; install one, or set NVCC_CCBIN", env::target());
    }
    let targets = Request::new(plan.archs.as_deref(), Some(toolkit))?.targets(toolkit)?;
    let recipe = Recipe::for_library(plan, targets, toolkit)?;
    let pipeline = Pipeline::new(&resources);
    let compiled = pipeline.scheduler.run(all(recipe.units().map(|unit| compile(&pipeline, &recipe, unit))))?;

    let mut objects = Vec::new();
    for (unit, compiled) in recipe.units().zip(compiled) {
        let Some(HostObject { object, log }) = compiled else {
            cargo::warn(&format!("{} is left out: it is limited to archs that are not being built", unit.input.label));
            continue;
        };
        for warning in Log::new(&log, &unit.aliases).warnings() {
            cargo::warn(&warning);
        }
        let path = plan.out_dir.join(format!("{name}.objects")).join(format!("{}.o", unit.id.0));
        update(&path, &object)?;
        objects.push(path);
    }
    archive(plan, &objects)?;
    tell_linker(plan, toolkit)
}

/// Refuses what only a bundle can have.
fn check(plan: &Plan) -> Result<()> {
    let Plan { name, options, .. } = plan;
    if let Some(input) = plan.inputs.iter().find(|input| input.kind != InputKind::Cuda) {
        bail!("the static library `{name}` takes only .cu files, and {} is not one; put it in a bundle", input.label);
    }
    let is_linked = options.lto || options.relocatable || plan.inputs.iter().any(|input| input.flags.rdc);
    let has_budget = options.deny_spills || options.register_budget.is_some();
    if is_linked || has_budget || plan.external {
        bail!(
            "the static library `{name}` cannot have `lto`, `relocatable`, -rdc, `embed` or budgets; those are for bundles"
        );
    }
    Ok(())
}

/// The unit's object, unless the unit is for none of the architectures.
async fn compile<'env>(
    pipeline: &Pipeline<'env>,
    recipe: &'env Recipe<'env>,
    unit: &'env Unit<'env>,
) -> Result<Option<HostObject>> {
    let mut targets = recipe.targets.clone();
    targets.cubins.retain(|&arch| unit.input.is_built_for(arch));
    targets.ptx.retain(|&arch| unit.input.is_built_for(arch));
    let archs = targets.archs();
    let Some(first) = archs.first() else { return Ok(None) };

    let device_texts: Vec<_> =
        archs.iter().map(|&arch| pipeline.preprocess(unit, View { arch, side: Side::Device })).collect();
    // The host's view has none of the macros of an `a` or `f` target.
    let host_text = pipeline.preprocess(unit, View { arch: Arch::new(first.number(), Suffix::None), side: Side::Host });
    let device_texts = all(device_texts).await?;
    let host_text = host_text.await?;

    let tools = pipeline.tools();
    let priority = unit.input.weight();
    let demand = if archs.len() > 1 { Demand::spare_threads(priority) } else { Demand::one_thread(priority) };
    let job = pipeline.scheduler.spawn(demand, move |threads| {
        let device_texts = device_texts.iter().map(AsRef::as_ref).collect();
        let input = HostInput { host_text: &host_text, device_texts, targets, options: &recipe.plan.options };
        host::compile(tools, &input, threads)
    });
    job.await.map(Some)
}

fn archive(plan: &Plan, objects: &[PathBuf]) -> Result<()> {
    let mut archiver = cc::Build::new();
    archiver.target(&env::target()).host(&env::host()).opt_level(0).debug(false);
    archiver.out_dir(&plan.out_dir).cargo_metadata(false).objects(objects);
    let name = &plan.name;
    archiver
        .try_compile(name)
        .map_err(|error| Error::new(format!("cannot archive the static library `{name}`: {error}")))
}

fn tell_linker(plan: &Plan, toolkit: &Toolkit) -> Result<()> {
    let msvc = toolkit.host.msvc;
    let runtime = toolkit.library(if msvc { "cudart_static.lib" } else { "libcudart_static.a" })?;
    for folder in [&plan.out_dir, runtime.parent().unwrap_or(&runtime)] {
        cargo::directive("rustc-link-search", &format!("native={}", cargo::path_as_str(folder)?))?;
    }
    cargo::directive("rustc-link-lib", &format!("static={}", plan.name))?;
    // Unbundled, the runtime is linked once however many crates ask for it.
    cargo::directive("rustc-link-lib", "static:-bundle=cudart_static")?;
    if !msvc {
        for library in ["stdc++", "dl", "rt", "pthread"] {
            cargo::directive("rustc-link-lib", library)?;
        }
    }
    Ok(())
}
