//! Kernels as their callers see them.

pub(crate) mod demangle;
pub(crate) mod lookup;
mod ty;

pub use ty::{Scalar, Type};

use crate::{Arch, CompiledKernel};
use demangle::{demangle, parse_type};

/// A kernel's parameter.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Param {
    name: String,
    ty: Type,
}

impl Param {
    #[doc(hidden)]
    pub fn new(name: String, ty: Type) -> Self {
        Self { name, ty }
    }

    /// The C++ name, or `arg0`, `arg1` and so on where there is none.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    pub(crate) fn encode(&self) -> String {
        format!("{} {}", self.name, self.ty.encode())
    }

    pub(crate) fn decode(text: &str) -> Result<Self, crate::Error> {
        let (name, ty) = text.split_once(' ').unwrap_or((text, ""));
        Ok(Self::new(name.to_owned(), Type::decode(ty)?))
    }
}

/// A kernel's name, signature and architectures.
#[derive(Clone, PartialEq, Eq, Debug)]
#[cfg_attr(feature = "manifest", derive(serde::Serialize, serde::Deserialize))]
pub struct KernelInfo {
    pub(crate) name: String,
    pub(crate) signature: String,
    pub(crate) symbol: String,
    pub(crate) params: Vec<Param>,
    pub(crate) archs: Vec<Arch>,
    pub(crate) unbuilt_archs: Vec<Arch>,
    /// The layout ID of each parameter's type. Only a kernel that was read from a bundle's table has them.
    #[cfg_attr(feature = "manifest", serde(skip))]
    pub(crate) layout_ids: Vec<u64>,
}

impl KernelInfo {
    /// The qualified C++ name, such as `ops::reduce<float, 256>`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name that the driver knows it by.
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    /// The C++ declaration, for people to read.
    pub fn signature(&self) -> &str {
        &self.signature
    }

    /// The parameters, in order.
    pub fn params(&self) -> &[Param] {
        &self.params
    }

    /// The architectures whose images have this kernel.
    pub fn archs(&self) -> &[Arch] {
        &self.archs
    }

    /// Architectures that the crate declares and that would have this kernel, but were left out of this build.
    pub fn unbuilt_archs(&self) -> &[Arch] {
        &self.unbuilt_archs
    }

    /// Tells the struct or enum in a parameter from any other of the same name, if the kernel's source was known.
    #[doc(hidden)]
    pub fn layout_id(&self, param: usize) -> Option<u64> {
        self.layout_ids.get(param).copied().filter(|_| matches!(self.params[param].ty.leaf(), Type::Named { .. }))
    }
}

/// The constructor of [`KernelInfo`].
pub fn kernel_info(
    (name, signature): (String, String),
    symbol: String,
    params: Vec<Param>,
    (archs, unbuilt_archs): (Vec<Arch>, Vec<Arch>),
) -> KernelInfo {
    KernelInfo { name, signature, symbol, params, archs, unbuilt_archs, layout_ids: Vec::new() }
}

/// Types a kernel that has no source, as far as its mangled name and its parameters' sizes allow.
pub fn untyped_kernel(kernel: &CompiledKernel<'_>, archs: Vec<Arch>) -> KernelInfo {
    let demangled = demangle(kernel.symbol);
    let spelled = demangled.params.as_ref().filter(|params| params.len() == kernel.params.len());
    let param = |(index, slot): (usize, &crate::ParamSlot)| {
        let size = u64::from(slot.size);
        let known = spelled.map(|params| parse_type(&params[index])).map(|ty| match ty.leaf() {
            Type::Named { .. } => ty.with_leaf(Type::Void),
            _ => ty,
        });
        Param::new(format!("arg{index}"), known.filter(|ty| ty.size() == size).unwrap_or(Type::Untyped(size)))
    };
    let params: Vec<_> = kernel.params.iter().enumerate().map(param).collect();
    let sizes = || kernel.params.iter().map(|slot| format!("/* {} bytes */", slot.size)).collect();
    let signature = format!("void {}({})", demangled.name, spelled.cloned().unwrap_or_else(sizes).join(", "));
    kernel_info((demangled.name, signature), kernel.symbol.to_owned(), params, (archs, Vec::new()))
}
