//! Checks that a macro of `define_for` changes no type that host code passes to a kernel, or copies to a variable.
//!
//! One host code serves every GPU, and has none of those macros. So the compiler reads the device code with and without them.

use super::members::MemberTexts;
use super::recipe::{LibraryRecipe, Role};
use crate::base::error::{Cause, Error, Result, bail};
use crate::plan::ProductKind;
use crate::product::api::in_full;
use crate::product::pipeline::Pipeline;
use crate::runner::{Job, all};
use crate::stage::front_end::FrontEnd;
use crate::stage::interface::Interface;
use crate::stage::preprocess::{Side, Text, View};
use cuda_image::__private::{demangle, list};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The types of each kernel's parameters and of each variable, by symbol.
type SharedTypes = BTreeMap<String, String>;

pub async fn check<'env>(
    pipeline: &Pipeline<'env>,
    recipe: &'env LibraryRecipe<'env>,
    texts: &MemberTexts<'env>,
) -> Result<()> {
    let input = texts.member.unit.input;
    let read = |text: Arc<Text<'env>>| -> Job<SharedTypes> {
        let (tools, mode) = (pipeline.tools(), recipe.mode_of(texts.member));
        let work = move || {
            let front_end = FrontEnd::new(tools, &text, mode, &recipe.plan.options)?;
            Ok(shared_types(&Interface::read(&front_end, &front_end.check()?, ProductKind::Library)?))
        };
        pipeline.spawn(pipeline.priority([input]), work).may_fail()
    };
    let read_as_host = async |arch| {
        read(pipeline.preprocess(texts.member.unit, View { arch, side: Side::DeviceWithHostMacros }).may_fail().await?)
            .await
    };
    let compare = async |text: &Arc<Text<'env>>| {
        let arch = text.view.arch;
        let of_device = read(text.clone()).await?;
        // The macro may be what lets the source compile for this architecture. Another then shows what the host sees.
        let others = recipe.targets.archs().into_iter().rev().chain(pipeline.tools().toolkit.archs.last().copied());
        let mut refusal = Error::new("");
        for other in [arch].into_iter().chain(others) {
            match read_as_host(other).await {
                Ok(of_host) => return check_same(&input.label, arch, &of_host, &of_device),
                Err(error) if error.cause() == Cause::Rejected => refusal = error,
                Err(error) => return Err(error),
            }
        }
        Err(refusal.with_remedy("host code has no macro of `define_for`, so the source must also compile without them"))
    };
    let has_own_macros = |text: &&Arc<Text<'env>>| !input.flags.defines_for(text.view.arch).is_empty();
    let to_compare = texts.device.iter().filter(|_| texts.member.role != Role::LeftOut).filter(has_own_macros);
    all(to_compare.map(&compare)).await.map(drop)
}

fn shared_types(interface: &Interface) -> SharedTypes {
    let kernels = interface.kernels.iter().map(|kernel| {
        (kernel.symbol.clone(), list(kernel.params.iter().map(|param| in_full(param.ty(), &interface.types))))
    });
    let variables =
        interface.variables.iter().map(|variable| (variable.symbol.clone(), in_full(&variable.ty, &interface.types)));
    kernels.chain(variables).collect()
}

fn check_same(label: &str, arch: cuda_image::Arch, of_host: &SharedTypes, of_device: &SharedTypes) -> Result<()> {
    for (symbol, on_device) in of_device {
        if let Some(on_host) = of_host.get(symbol).filter(|on_host| *on_host != on_device) {
            bail!(
                "`{}` in {label} has other types for {arch} than in the host code, which serves all GPUs; keep the macros of \
                 `define_for` out of them\n  host: {on_host}\n  {arch}: {on_device}",
                demangle(symbol).name
            );
        }
    }
    Ok(())
}
