//! One architecture of a recipe: compiles every input, links them if there are several, and packs the images.

use super::findings::{Findings, Warning};
use super::inputs::{CompiledObject, InputCompiler, compile_input};
use super::merged::compile_merged;
use super::stages::Stages;
use crate::base::error::{Result, bail};
use crate::plan::Plan;
use crate::product::recipe::Joining;
use crate::runner::{Job, all};
use crate::stage::assemble::PtxModule;
use crate::stage::front_end::Mode;
use crate::stage::link::{LinkInput, LtoScope};
use crate::stage::preprocess::UnitId;
use cuda_image::{Arch, EntryKind, Ptx};
use memchr::memmem;
use std::sync::Arc;

/// What one architecture contributes.
pub struct ArchCode {
    pub arch: Arch,
    pub packed: Vec<Packed>,
    /// The images that the declarations are checked against. An architecture that is only declared has none.
    pub images: Vec<UnpackedImage>,
    pub findings: Findings,
}

/// A fatbin of one entry.
pub struct Packed {
    pub fatbin: Vec<u8>,
    /// The unit whose own PTX it has, if it has that.
    pub ptx_of: Option<UnitId>,
}

/// A [`Packed`] to be.
struct Packing {
    job: Job<Vec<u8>>,
    ptx_of: Option<UnitId>,
}

pub struct UnpackedImage {
    pub kind: EntryKind,
    pub bytes: Vec<u8>,
}

impl ArchCode {
    pub fn empty(arch: Arch) -> Self {
        Self { arch, packed: Vec::new(), images: Vec::new(), findings: Findings::default() }
    }
}

/// The PTX that is shipped for an architecture.
enum Fallback {
    Packing(Vec<Packing>),
    /// There is none, because these inputs have none.
    Lacking(Vec<String>),
}

pub async fn build_arch(stages: &Stages<'_, '_>, arch: Arch) -> Result<ArchCode> {
    let recipe = stages.recipe;
    let mut objects = match recipe.joining {
        Joining::Merged => compile_merged(stages, arch).await?,
        Joining::Linked => {
            let compiled = all(recipe.inputs_for(arch).map(|ready| compile_input(stages, ready, arch))).await?;
            compiled.into_iter().flatten().collect()
        }
    };
    let mut code = ArchCode::empty(arch);
    for object in &mut objects {
        code.findings.extend(std::mem::take(&mut object.findings));
    }
    optimise_partly(stages, arch, &mut objects, &mut code.findings).await?;

    let link_inputs: Vec<_> = objects.iter().map(|object| object.link_input.clone()).collect();
    let is_linked = (recipe.mode() != Mode::WholeProgram || objects.len() > 1) && !recipe.plan.options.relocatable;
    let cubins = if is_linked {
        let linked = stages.link(arch, link_inputs, |link| link.to_cubin()).await?;
        code.findings.read_log(None, &linked.log);
        vec![linked.cubin]
    } else {
        link_inputs.into_iter().map(|input| input.bytes).collect()
    };

    let mut packing = Vec::new();
    if recipe.targets.cubins.contains(&arch) {
        let has_debug_info =
            recipe.all_inputs().any(|input| input.flags.is_debug() && (!input.is_variant || input.is_built_for(arch)));
        let jobs = cubins.iter().map(|cubin| stages.pack_cubin(arch, cubin.clone(), has_debug_info));
        packing.extend(jobs.map(|job| Packing { job, ptx_of: None }));
    }
    if recipe.targets.ptx.contains(&arch) {
        match fallback(stages, arch, objects, is_linked).await? {
            Fallback::Packing(jobs) => packing.extend(jobs),
            Fallback::Lacking(labels) => {
                let why = format!("{} has no PTX for {}", labels.join(" and "), arch.virtual_name());
                code.findings.warnings.push(without_ptx(recipe.plan, &why, !packing.is_empty())?);
            }
        }
    }
    let finish = async |Packing { job, ptx_of }| Ok(Packed { fatbin: job.await?, ptx_of });
    code.packed = all(packing.into_iter().map(&finish)).await?;
    code.images = cubins.into_iter().map(|bytes| UnpackedImage { kind: EntryKind::Sass, bytes }).collect();
    Ok(code)
}

/// Where only some objects are LTO-IR, turns those into one ordinary object.
///
/// nvlink 13.0 would silently drop their code, and this also gives PTX for the driver to link on newer GPUs.
async fn optimise_partly(
    stages: &Stages<'_, '_>,
    arch: Arch,
    objects: &mut Vec<CompiledObject>,
    findings: &mut Findings,
) -> Result<()> {
    let Some(first_lto) = objects.iter().find(|object| object.link_input.is_lto) else { return Ok(()) };
    if objects.iter().all(|object| object.link_input.is_lto) {
        return Ok(());
    }
    let compiler = InputCompiler::with_args(stages, arch, first_lto.code_args.clone());
    let inputs: Vec<LinkInput> =
        objects.extract_if(.., |object| object.link_input.is_lto).map(|object| object.link_input).collect();
    let labels: Vec<_> = inputs.iter().map(|input| input.label.clone()).collect();
    let ptx = stages.link(arch, inputs, |link| link.to_ptx(LtoScope::Partial)).await?;
    let mut optimised = compiler.assemble(&labels.join(" or "), ptx).await?;
    findings.extend(std::mem::take(&mut optimised.findings));
    objects.push(optimised);
    Ok(())
}

/// The PTX for GPUs that no cubin fits. An ordinary link yields none, so each object's own is shipped for the driver to link.
async fn fallback(
    stages: &Stages<'_, '_>,
    arch: Arch,
    objects: Vec<CompiledObject>,
    is_linked: bool,
) -> Result<Fallback> {
    if objects.iter().all(|object| object.link_input.is_lto) {
        let inputs = objects.into_iter().map(|object| object.link_input).collect();
        let text = stages.link(arch, inputs, |link| link.to_ptx(LtoScope::Whole)).await?;
        let code_args = stages.code_args(stages.recipe.leading_input(arch))?;
        let ptx = Arc::new(PtxModule { text, arch, relocatable: false, code_args });
        let job = stages.pack_ptx(stages.task(arch), ptx.clone());
        // Only as a check of what is shipped.
        stages.assemble(stages.task(arch), ptx).await?;
        return Ok(Fallback::Packing(vec![Packing { job, ptx_of: None }]));
    }

    let mut packing = Vec::new();
    let mut lacking = Vec::new();
    let mut needs_device_runtime = false;
    for object in objects {
        match object.ptx {
            Some(ptx) => {
                needs_device_runtime |= is_linked && calls_device_runtime(&ptx.module.text);
                packing.push(Packing { job: ptx.packed, ptx_of: object.unit });
            }
            None if object.brings_own_ptx => {}
            None => lacking.push(object.link_input.label),
        }
    }
    if needs_device_runtime {
        lacking.push("the CUDA device runtime".to_owned());
    }
    Ok(if lacking.is_empty() { Fallback::Packing(packing) } else { Fallback::Lacking(lacking) })
}

/// The warning for PTX that cannot be shipped. With no cubin either, it is an error.
fn without_ptx(plan: &Plan, why: &str, has_cubin: bool) -> Result<Warning> {
    let title = plan.title();
    if !has_cubin {
        bail!("cannot build {title} as PTX: {why}; rebuild it with PTX, or change `archs`");
    }
    Ok(Warning::plain(format!(
        "{title} will run only on GPUs that one of its cubins fits, because {why}; rebuild it with PTX, or \
         accept this by adding `-real` to the archs"
    )))
}

/// Whether the PTX needs `libcudadevrt`, as a launch from a kernel does. The driver cannot supply that at load.
fn calls_device_runtime(ptx: &[u8]) -> bool {
    let may_call = memmem::find(ptx, b" __cudaCDP").is_some() || memmem::find(ptx, b" cuda").is_some();
    let is_of_runtime = |name: &&str| name.starts_with("__cudaCDP") || name.starts_with("cuda");
    may_call && Ptx::parse(ptx).is_ok_and(|ptx| ptx.external_functions().iter().any(is_of_runtime))
}
