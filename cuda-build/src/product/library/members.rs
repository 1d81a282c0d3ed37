//! Takes one of a library's sources through the host stages.

use super::recipe::{LibraryRecipe, Member, Role};
use crate::base::error::{Cause, Error, Result};
use crate::plan::{InputKind, Instance};
use crate::product::pipeline::Pipeline;
use crate::runner::{Job, all, both};
use crate::stage::exports::{self, Exports, InstanceVariable, Known};
use crate::stage::front_end::FrontEnd;
use crate::stage::host::{self, HostCompile, HostObject, HostSource, SplitInput};
use crate::stage::interface::{Interface, item_path};
use crate::stage::preprocess::{Side, Text, View, instance_symbol};
use crate::toolkit::Tools;
use cuda_image::{Arch, Suffix};
use std::sync::Arc;

pub struct MemberTexts<'env> {
    pub member: Member<'env, 'env>,
    pub host: Arc<Text<'env>>,
    /// One for each architecture that it is built for, in rising order. A source for the host alone has none.
    pub device: Vec<Arc<Text<'env>>>,
}

impl<'env> MemberTexts<'env> {
    pub fn all(&self) -> impl Iterator<Item = &Arc<Text<'env>>> {
        self.device.iter().chain([&self.host])
    }
}

/// What the host stages have made of one source.
pub enum HostPart<'env> {
    Built(BuiltMember<'env>),
    /// It is only compared with the variant that is built.
    Shadowed(Arc<HostSource<'env>>),
    LeftOut {
        member: Member<'env, 'env>,
        exports: Exports,
    },
    /// It is left out, and the compiler refuses it.
    Unread(Error),
}

pub struct BuiltMember<'env> {
    pub member: Member<'env, 'env>,
    pub source: Arc<HostSource<'env>>,
    pub object: Arc<HostObject>,
    pub exports: Exports,
}

/// The warning for a source that is left out, and that the compiler refuses.
pub fn unread(error: &Error) -> String {
    let error = error.to_string();
    let reason: Vec<_> = error.lines().take(2).collect();
    format!("the functions of a file that is left out get no binding: {}", reason.join(": "))
}

pub fn compiler<'env>(tools: &'env Tools, recipe: &'env LibraryRecipe<'_>) -> HostCompile<'env> {
    HostCompile { tools, options: &recipe.host_options, keeper: &recipe.keeper }
}

/// Only what is built must succeed.
fn as_needed<T>(job: Job<T>, member: Member<'_, '_>) -> Job<T> {
    if member.role == Role::LeftOut { job.may_fail() } else { job }
}

pub async fn preprocess_member<'env>(
    pipeline: &Pipeline<'env>,
    recipe: &LibraryRecipe<'env>,
    member: Member<'env, 'env>,
) -> Result<MemberTexts<'env>> {
    let Member { unit, arch, role } = member;
    let archs = match role {
        _ if unit.input.kind != InputKind::Cuda => Vec::new(),
        Role::LeftOut => vec![arch],
        _ => recipe.targets.archs().into_iter().filter(|&arch| unit.input.is_built_for(arch)).collect(),
    };
    let start = |view| as_needed(pipeline.preprocess(unit, view), member);
    let device: Vec<_> = archs.into_iter().map(|arch| start(View { arch, side: Side::Device })).collect();
    // The host's view has none of the macros of an `a` or `f` target.
    let host = start(View { arch: Arch::new(arch.number(), Suffix::None), side: Side::Host });
    let (device, host) = both(all(device), host).await?;
    Ok(MemberTexts { member, host, device })
}

pub async fn build_member<'env>(
    pipeline: &Pipeline<'env>,
    recipe: &'env LibraryRecipe<'env>,
    texts: &MemberTexts<'env>,
) -> Result<HostPart<'env>> {
    let member = texts.member;
    if member.role == Role::LeftOut {
        let exports = async { describe(pipeline, recipe, host_source(pipeline, recipe, texts).await?).await };
        return match exports.await {
            Ok(exports) => Ok(HostPart::LeftOut { member, exports }),
            Err(error) if error.cause() == Cause::Rejected => Ok(HostPart::Unread(error)),
            Err(error) => Err(error),
        };
    }

    let source = host_source(pipeline, recipe, texts).await?;
    if member.role == Role::Shadowed {
        return Ok(HostPart::Shadowed(source));
    }
    let compiler = compiler(pipeline.tools(), recipe);
    let to_compile = source.clone();
    let object =
        pipeline.spawn(pipeline.priority([member.unit.input]), move || compiler.compile(&to_compile).map(Arc::new));
    let exports = describe(pipeline, recipe, source.clone());
    let object = object.await?;
    let exports = match exports.await {
        // The object that is linked still has the functions' names.
        Err(error) if error.cause() == Cause::Rejected => {
            let (source, object) = (source.clone(), object.clone());
            let read = move || host::confirm(compiler, &source, exports::read(&object.object, &known(&source))?);
            pipeline.spawn(0, read).await?
        }
        other => other?,
    };
    Ok(HostPart::Built(BuiltMember { member, source, object, exports }))
}

/// What `export` asks of a source, on each architecture that it is read for.
pub async fn read_constants<'env>(
    pipeline: &Pipeline<'env>,
    recipe: &'env LibraryRecipe<'env>,
    texts: &MemberTexts<'env>,
) -> Result<Vec<(Arch, Interface)>> {
    let (input, tools, mode) = (texts.member.unit.input, pipeline.tools(), recipe.mode_of(texts.member));
    let mut distinct = Vec::from_iter(texts.device.iter().filter(|_| !input.exports.is_empty()).cloned());
    distinct.dedup_by_key(|text| text.digest);
    let read = |text: Arc<Text<'env>>| {
        pipeline.spawn(pipeline.priority([input]), move || {
            Ok((text.view.arch, Interface::read_exports(&FrontEnd::new(tools, &text, mode, &recipe.plan.options)?)?))
        })
    };
    all(distinct.into_iter().map(read)).await
}

fn host_source<'env>(
    pipeline: &Pipeline<'env>,
    recipe: &LibraryRecipe<'env>,
    texts: &MemberTexts<'env>,
) -> Job<Arc<HostSource<'env>>> {
    let tools = pipeline.tools();
    let mode = recipe.mode_of(texts.member);
    let host_text = texts.host.clone();
    let device_text = texts.device.last().cloned();
    let work = move || match &device_text {
        Some(device_text) => host::split(tools, &SplitInput { host_text: &host_text, device_text, mode }).map(Arc::new),
        None => HostSource::of_host_only(tools, &host_text).map(Arc::new),
    };
    as_needed(pipeline.spawn(pipeline.priority([texts.member.unit.input]), work), texts.member)
}

fn describe<'env>(
    pipeline: &Pipeline<'env>,
    recipe: &'env LibraryRecipe<'env>,
    source: Arc<HostSource<'env>>,
) -> Job<Exports> {
    let tools = pipeline.tools();
    let priority = pipeline.priority([source.unit.input]);
    let work = move || {
        if tools.toolkit.host.msvc {
            return Ok(Exports::default());
        }
        let compiler = compiler(tools, recipe);
        let read = |step: Result<_>| exports::describe(&tools.runner, &step?, &known(&source));
        let exports = match read(compiler.quick_describing_step(&source)) {
            Err(error) if error.cause() == Cause::Rejected => read(compiler.describing_step(&source)),
            other => other,
        };
        host::confirm(compiler, &source, exports?)
    };
    pipeline.spawn(priority, work).may_fail()
}

fn known(source: &HostSource<'_>) -> Known {
    let anchor = source.unit.anchor();
    let variable = |instance: &Instance| InstanceVariable {
        symbol: instance_symbol(anchor, instance),
        cpp: instance.cpp.clone(),
        rust_name: instance.rust_name.clone().unwrap_or_else(|| item_path(&instance.cpp).join("_")),
    };
    Known {
        kernels: source.registered.kernels.clone(),
        anchor: anchor.to_owned(),
        instances: source.unit.input.instances.iter().map(variable).collect(),
    }
}
