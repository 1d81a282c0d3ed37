//! Signatures for kernels that come without their source.
//!
//! [`untyped_kernel`] takes a kernel as a cubin or PTX describes it, and gives a [`KernelInfo`]. The mangled symbol
//! tells the types of pointers and numbers. Any other parameter is only so many bytes.

use super::demangle::demangle;
use super::type_name::parse_type;
use super::{KernelFacts, KernelInfo, Param, Type, kernel_info};
use crate::{Arch, CompiledKernel};

/// Types a kernel that has no source, as far as its mangled name and its parameters' sizes allow.
pub fn untyped_kernel(kernel: &CompiledKernel<'_>, archs: Vec<Arch>) -> KernelInfo {
    let demangled = demangle(kernel.symbol);
    let type_names = demangled.params.filter(|names| names.len() == kernel.params.len());

    let mut params = Vec::with_capacity(kernel.params.len());
    for (index, slot) in kernel.params.iter().enumerate() {
        let size = u64::from(slot.size);
        let ty = match &type_names {
            Some(names) => param_type(&names[index], size),
            None => Type::Untyped(size),
        };
        params.push(Param::new(format!("arg{index}"), ty));
    }

    let shown_params = match type_names {
        Some(names) => names,
        None => kernel.params.iter().map(|slot| format!("/* {} bytes */", slot.size)).collect(),
    };
    let signature = format!("void {}({})", demangled.name, shown_params.join(", "));
    kernel_info(KernelFacts {
        name: demangled.name,
        signature,
        symbol: kernel.symbol.to_owned(),
        params,
        archs,
        unbuilt_archs: Vec::new(),
    })
}

/// The type that `type_name` spells, if that has the `size` that the compiled code states.
fn param_type(type_name: &str, size: u64) -> Type {
    let mut ty = parse_type(type_name);
    // A symbol names a struct or enum, but does not give its layout.
    if matches!(ty.leaf(), Type::Named { .. }) {
        ty = ty.with_leaf(Type::Void);
    }
    if ty.size() == size { ty } else { Type::Untyped(size) }
}
