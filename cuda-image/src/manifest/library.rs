//! The manifest of a library: everything that cuda-macros needs to know of its host functions.
//!
//! cuda-build fills in a [`Library`] and writes it as JSON, and cuda-macros parses that JSON back.
//!
//! Prepared libraries store the JSON from format 3 on, so a field that is added later needs a default.

use super::{Exported, TypeDef};
use crate::error::{Error, Result};
use crate::{Arch, Entry, EntryKind, Image, Type, Version};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Followed by a library's name, the variable through which cuda-build tells the macros where its manifest is.
pub const LIBRARY_VARIABLE: &str = "CUDA_LIBRARY_AT_";

/// A library's description.
#[derive(Clone, PartialEq, Debug, Default, Serialize, Deserialize)]
pub struct Library {
    /// The library's name.
    pub name: String,
    /// Whether its functions are known.
    pub state: LibraryState,
    /// The CUDA release that built it.
    pub toolkit: Option<Version>,
    /// The functions that have a binding, by name.
    pub functions: Vec<HostFunction>,
    /// The functions that are defined but have no binding, each with the reason.
    pub unbound: BTreeMap<String, String>,
    /// Whether it has a file that is left out, and whose functions could not be listed.
    pub has_unread_file: bool,
    /// Whether its code can queue work that its guards do not see, as by calling cuBLAS.
    pub has_unseen_work: bool,
    /// The structs, unions and enums that the functions use.
    pub types: Vec<TypeDef>,
    /// What `export` has asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exported: Vec<Exported>,
    /// The bytes that its kernels spill, by symbol and architecture. One that spills none is left out.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub spills: BTreeMap<String, Vec<(Arch, u64)>>,
    /// The device code, in the pieces that the CUDA runtime loads.
    pub modules: Vec<DeviceModule>,
}

/// Whether a library's functions are known.
#[derive(Clone, Copy, PartialEq, Debug, Default, Serialize, Deserialize)]
pub enum LibraryState {
    /// They are.
    #[default]
    Described,
    /// The library is built, but its host compiler's description of it cannot be read.
    Undescribed,
    /// Only documentation is being built. Any functions are those of another configuration.
    Absent,
}

/// A function that a library exports.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct HostFunction {
    /// The binding's name.
    pub name: String,
    /// Its name in C++ or, for an instance, as `instantiate` spelled it.
    pub cpp_name: String,
    /// The C++ declaration, for people to read.
    pub signature: String,
    /// The file that defines it.
    pub source: String,
    /// How the linker finds it.
    pub symbol: HostSymbol,
    /// What it takes and returns.
    pub prototype: Prototype,
    /// Whether it is in this build.
    pub presence: Presence,
}

/// How the linker finds a function.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub enum HostSymbol {
    /// This is the function's own symbol.
    Function(String),
    /// This is the symbol of a variable that holds its address, as for a function that `instantiate` names.
    Pointer(String),
}

/// Whether a function is in this build.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub enum Presence {
    /// It is.
    Built {
        /// A symbol that only its own object defines.
        mark: String,
        /// The symbol of the C++ that calls it and catches its errors. A variadic function has none.
        guard: Option<String>,
        /// The index in [`Library::modules`] of its file's device code, unless that file is for the host only.
        module: Option<usize>,
    },
    /// Its file is limited to architectures that are not being built.
    LeftOut {
        /// Those architectures, as the crate wrote them.
        archs: String,
        /// The symbol of a function that says so and aborts, for a raw declaration to link to. With `_address` after it, it is
        /// that of a variable which holds that function's address.
        stub: String,
    },
}

/// What a function takes and returns.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Prototype {
    /// The parameters, in order.
    pub params: Vec<HostParam>,
    /// Whether `...` follows them.
    pub is_variadic: bool,
    /// The result.
    pub returns: HostType,
}

/// A host function's parameter.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct HostParam {
    /// The C++ name, or `arg0`, `arg1` and so on where there is none.
    pub name: String,
    /// Its type.
    pub ty: HostType,
}

/// The type of a host function's parameter or result.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub enum HostType {
    /// A type that a kernel could have too. A reference is a pointer.
    Value(Type),
    /// `cudaStream_t`.
    Stream,
    /// `cudaError_t`, as a result.
    Status,
    /// A pointer to a function.
    Callback(Box<Prototype>),
}

/// Device code that is loaded as one: that of one file, or of all the files that are linked together.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct DeviceModule {
    /// What messages call it.
    pub label: String,
    /// Its images.
    pub images: Vec<ModuleImage>,
}

/// A cubin or PTX.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub struct ModuleImage {
    /// Whether it is PTX.
    pub is_ptx: bool,
    /// Its target.
    pub arch: Arch,
    /// Its format's version.
    pub version: Version,
}

impl ModuleImage {
    /// The description of a fatbin's entry, if that is a cubin or PTX.
    pub fn of(entry: &Entry<'_>) -> Option<Self> {
        let is_loadable = matches!(entry.kind(), EntryKind::Sass | EntryKind::Ptx);
        is_loadable.then(|| Self {
            is_ptx: entry.kind() == EntryKind::Ptx,
            arch: entry.arch(),
            version: entry.version(),
        })
    }

    /// The candidate for loading.
    pub fn image(self) -> Image {
        Image::new(if self.is_ptx { EntryKind::Ptx } else { EntryKind::Sass }, self.arch, self.version)
    }
}

impl Library {
    /// Reads the JSON text.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(bytes).map_err(|error| Error::new(format!("the manifest is damaged: {error}")))
    }

    /// The JSON text.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a manifest has only strings and numbers")
    }
}

impl Prototype {
    /// The type of each parameter, and then that of the result.
    pub fn types(&self) -> impl Iterator<Item = &HostType> {
        self.params.iter().map(|param| &param.ty).chain([&self.returns])
    }

    /// Replaces each [`Type`] in it, also in the prototypes of its callbacks.
    pub fn map_types(&mut self, replace: &impl Fn(&Type) -> Type) {
        let param_types = self.params.iter_mut().map(|param| &mut param.ty);
        for ty in param_types.chain([&mut self.returns]) {
            match ty {
                HostType::Value(value) => *value = replace(value),
                HostType::Callback(prototype) => prototype.map_types(replace),
                HostType::Stream | HostType::Status => {}
            }
        }
    }
}
