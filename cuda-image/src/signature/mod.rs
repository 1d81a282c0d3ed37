//! Kernels as their callers see them: a C++ name, and parameters with names and types.
//!
//! A [`KernelInfo`] is made at build time from a kernel's source, or from its symbol if there is no source. The
//! manifest and the kernel table store it, and the run-time library checks launches against it.

pub(crate) mod demangle;
pub(crate) mod lookup;
mod scalar;
mod ty;
pub(crate) mod type_name;
pub(crate) mod untyped;

pub use scalar::Scalar;
pub use ty::Type;

use crate::Arch;
use crate::error::Result;
use std::collections::BTreeSet;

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

    /// The stored form: the name, a space, and the stored form of the type.
    pub(crate) fn encode(&self) -> String {
        format!("{} {}", self.name, self.ty.encode())
    }

    pub(crate) fn decode(text: &str) -> Result<Self> {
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
    /// What `instantiate` has called it, in Rust and in C++. None has a `;` or a tab. From format 2.
    #[cfg_attr(feature = "manifest", serde(default, skip_serializing_if = "BTreeSet::is_empty"))]
    pub(crate) other_names: BTreeSet<String>,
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
        let id = *self.layout_ids.get(param)?;
        match self.params.get(param)?.ty.leaf() {
            Type::Named { .. } => Some(id),
            _ => None,
        }
    }
}

/// What [`kernel_info`] makes a [`KernelInfo`] from.
pub struct KernelFacts {
    /// The qualified C++ name.
    pub name: String,
    /// The C++ declaration, for people to read.
    pub signature: String,
    /// The name that the driver knows it by.
    pub symbol: String,
    /// The parameters, in order.
    pub params: Vec<Param>,
    /// The architectures whose images have this kernel.
    pub archs: Vec<Arch>,
    /// The architectures that would have this kernel, but were left out of this build.
    pub unbuilt_archs: Vec<Arch>,
}

/// The constructor of [`KernelInfo`].
pub fn kernel_info(facts: KernelFacts) -> KernelInfo {
    let KernelFacts { name, signature, symbol, params, archs, unbuilt_archs } = facts;
    KernelInfo {
        name,
        signature,
        symbol,
        params,
        archs,
        unbuilt_archs,
        other_names: BTreeSet::new(),
        layout_ids: Vec::new(),
    }
}

/// Notes that the images of all but the `kept` architectures are left out.
pub fn narrow_archs(kernel: &mut KernelInfo, kept: &BTreeSet<Arch>) {
    kernel.unbuilt_archs.extend(kernel.archs.extract_if(.., |arch| !kept.contains(arch)));
    kernel.unbuilt_archs.sort();
}

/// The kernel, with more names that find it.
pub fn with_other_names(mut kernel: KernelInfo, names: impl IntoIterator<Item = String>) -> KernelInfo {
    kernel.other_names.extend(names);
    kernel
}
