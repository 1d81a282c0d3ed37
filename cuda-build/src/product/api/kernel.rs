//! Keeps what all architectures say of one kernel, and checks that they agree.

use super::conflict::{Declaration, Site, differs};
use crate::base::error::Result;
use crate::stage::interface;
use cuda_image::__private::manifest::Resources;
use cuda_image::__private::{demangle, list, untyped_kernel};
use cuda_image::{Arch, CompiledKernel, Param, Type};
use std::collections::BTreeSet;

pub struct MergedKernel<'a> {
    /// Where it was first seen.
    pub first: Site<'a>,
    pub declared: interface::Kernel,
    /// The architectures whose code has it.
    pub archs: BTreeSet<Arch>,
    /// The architectures that declare it but have no image.
    pub unbuilt: BTreeSet<Arch>,
    pub resources: Vec<Resources>,
}

impl MergedKernel<'_> {
    /// Fails if another declaration of this kernel takes other types.
    pub fn check_same_params(&self, site: Site<'_>, other: &interface::Kernel) -> Result<()> {
        if param_types(&self.declared) == param_types(other) {
            return Ok(());
        }
        let show =
            |kernel: &interface::Kernel| format!("{}, which takes ({})", kernel.signature, list(param_types(kernel)));
        let what = format!("the kernel `{}`", demangle(&other.symbol).name);
        let earlier = Declaration { site: self.first, text: show(&self.declared) };
        let later = Declaration { site, text: show(other) };
        Err(differs(&what, earlier, later))
    }

    /// Makes each parameter untyped whose size is not the compiled one, and gives a warning if there is any.
    pub fn fit_params(&mut self, arch: Arch, compiled: &CompiledKernel<'_>) -> Result<Option<String>> {
        let declared = &mut self.declared;
        let sizes: Vec<_> = compiled.params.iter().map(|slot| u64::from(slot.size)).collect();
        let declared_sizes: Vec<_> = declared.params.iter().map(|param| param.ty().size()).collect();
        if declared_sizes == sizes {
            return Ok(None);
        }

        let fallback = untyped_declaration(compiled);
        if let Some(&earlier_arch) = self.archs.first() {
            let what = format!("the kernel `{}`", demangle(compiled.symbol).name);
            let earlier =
                Declaration { site: Site { arch: earlier_arch, ..self.first }, text: declared.signature.clone() };
            let later = Declaration { site: Site { arch, source: "another input" }, text: fallback.signature };
            return Err(differs(&what, earlier, later));
        }
        if declared.params.len() == sizes.len() {
            for (param, size) in declared.params.iter_mut().zip(sizes) {
                if param.ty().size() != size {
                    *param = Param::new(param.name().to_owned(), Type::Untyped(size));
                }
            }
        } else {
            declared.params = fallback.params;
        }

        let untyped = declared.params.iter().filter(|param| matches!(param.ty(), Type::Untyped(_)));
        let names = list(untyped.map(|param| format!("`{}`", param.name())));
        Ok(Some(format!("`{}` takes {names} as untyped bytes, because the type is not understood", declared.signature)))
    }
}

fn param_types(kernel: &interface::Kernel) -> Vec<Type> {
    kernel.params.iter().map(|param| param.ty().fixed_width()).collect()
}

/// What the compiled code alone tells of a kernel.
pub fn untyped_declaration(compiled: &CompiledKernel<'_>) -> interface::Kernel {
    let info = untyped_kernel(compiled, Vec::new());
    interface::Kernel {
        symbol: info.symbol().to_owned(),
        signature: info.signature().to_owned(),
        params: info.params().to_vec(),
        alias: None,
        other_names: Vec::new(),
        source: None,
    }
}
