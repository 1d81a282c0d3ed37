//! One architecture of a bundle whose files share nothing, and so are each compiled as a whole program.

use super::findings::Findings;
use super::inputs::{CompiledObject, InputCompiler};
use super::stages::Stages;
use crate::base::error::{Cause, Error, Result};
use crate::plan::Input;
use crate::product::pipeline::Reuse;
use crate::product::recipe::{Code, ReadyInput};
use crate::runner::{all, both};
use crate::stage::assemble::{ptxas_command, retarget};
use crate::stage::merge::{Symbols, are_independent, combine};
use cuda_image::{Arch, EntryKind};
use std::sync::Arc;

/// One file's code, with the symbols that it would have in a link.
struct Part<'env> {
    input: &'env Input,
    ptx: Arc<Vec<u8>>,
    findings: Findings,
}

/// Whether the inputs can do without a link on `arch`.
pub async fn need_no_link(stages: &Stages<'_, '_>, arch: Arch) -> Result<bool> {
    let symbols = all(stages.recipe.inputs_for(arch).map(|ready| symbols(stages, ready, arch))).await?;
    let known: Option<Vec<_>> = symbols.into_iter().collect();
    Ok(known.is_some_and(|known| are_independent(known.iter().map(Arc::as_ref))))
}

/// One object of all the inputs. Where ptxas cannot take them together, each gives one that is yet to be linked.
pub async fn compile_merged(stages: &Stages<'_, '_>, arch: Arch) -> Result<Vec<CompiledObject>> {
    let parts = async |reuse| all(stages.recipe.inputs_for(arch).map(|ready| part(stages, ready, arch, reuse))).await;
    match assemble(stages, arch, parts(Reuse::Kernels).await?).await {
        Err(error) if stages.recipe.plan.incremental && error.cause() == Cause::Rejected => {
            assemble(stages, arch, parts(Reuse::Nothing).await?).await
        }
        assembled => assembled,
    }
}

async fn symbols<'env>(
    stages: &Stages<'_, 'env>,
    ready: &'env ReadyInput<'env>,
    arch: Arch,
) -> Result<Option<Arc<Symbols>>> {
    let Code::Cuda(unit) = &ready.code else {
        let ptx = given_ptx(stages, ready, arch).await?;
        return stages.pipeline.spawn(stages.priority(), move || Ok(Symbols::of_ptx(&ptx).map(Arc::new))).await;
    };
    stages.front_ends.symbols(stages.front_ends.text_for_declarations(unit.id, arch).expect("it is built")).await
}

async fn given_ptx<'env>(stages: &Stages<'_, 'env>, ready: &'env ReadyInput<'env>, arch: Arch) -> Result<Vec<u8>> {
    let Code::Compiled(objects) = &ready.code else { unreachable!("only sources and PTX are merged") };
    let toolkit = stages.pipeline.tools().toolkit.version;
    objects[0].best(&[EntryKind::Ptx], arch, toolkit).ok_or_else(|| objects[0].no_code_for(arch, toolkit))?.bytes()
}

async fn part<'env>(
    stages: &Stages<'_, 'env>,
    ready: &'env ReadyInput<'env>,
    arch: Arch,
    reuse: Reuse,
) -> Result<Part<'env>> {
    let input = ready.input;
    let mut findings = Findings::default();
    let Code::Cuda(unit) = &ready.code else {
        return Ok(Part { input, ptx: Arc::new(given_ptx(stages, ready, arch).await?), findings });
    };
    let front_ends = &stages.front_ends;
    let text = front_ends.text_for_code(unit.id, arch).expect("it is built");
    let declaring = front_ends.text_for_declarations(unit.id, arch).expect("it is built");
    let (translation, interface) = both(front_ends.translation(text, reuse), front_ends.interface(declaring)).await?;
    findings.read_log(Some(unit.id), &translation.log);
    findings.interfaces.push(interface);

    let changed = || Error::new(format!("{} changed during the build; build again", input.label));
    let symbols = front_ends.symbols(declaring).await?.ok_or_else(changed)?;
    let from = text.view.arch;
    let rename = move || Ok(Arc::new(symbols.apply_to(&retarget(&translation.code, from, arch))));
    Ok(Part { input, ptx: stages.pipeline.spawn(stages.priority(), rename).await?, findings })
}

async fn assemble<'env>(
    stages: &Stages<'_, 'env>,
    arch: Arch,
    mut parts: Vec<Part<'env>>,
) -> Result<Vec<CompiledObject>> {
    let mut objects = match combined(stages, arch, &parts).await? {
        Some(ptx) => {
            let compiler = InputCompiler::with_args(stages, arch, stages.code_args(parts[0].input)?);
            vec![compiler.assemble(stages.recipe.label(), ptx).await?]
        }
        None => {
            let apart = async |Part { input, ptx, .. }: &Part<'env>| {
                InputCompiler::new(stages, input, arch)?.assemble_extensible(&input.label, ptx.to_vec()).await
            };
            all(parts.iter().map(&apart)).await?
        }
    };
    parts.drain(..).for_each(|part| objects[0].findings.extend(part.findings));
    Ok(objects)
}

async fn combined<'env>(stages: &Stages<'_, 'env>, arch: Arch, parts: &[Part<'env>]) -> Result<Option<Vec<u8>>> {
    if let [only] = parts {
        return Ok(Some(only.ptx.to_vec()));
    }
    let tools = stages.pipeline.tools();
    let subject = stages.recipe.subject(arch);
    let mut args = parts.iter().map(|part| stages.code_args(part.input)).collect::<Result<Vec<_>>>()?;
    args.dedup();
    let files = Vec::from_iter(parts.iter().map(|part| part.ptx.clone()));
    let work = move || {
        for pair in args.windows(2) {
            if ptxas_command(tools, subject.clone(), &pair[0])? != ptxas_command(tools, subject.clone(), &pair[1])? {
                return Ok(None);
            }
        }
        Ok(tools.runner.time("merge", &subject, || combine(&Vec::from_iter(files.iter().map(|ptx| ptx.as_slice())))))
    };
    stages.pipeline.spawn(stages.priority(), work).await
}
