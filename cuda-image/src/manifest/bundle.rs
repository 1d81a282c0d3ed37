//! The manifest: everything that cuda-macros needs to know of a bundle.
//!
//! cuda-build fills in a [`Manifest`] and writes it as JSON, and cuda-macros parses that JSON back.
//!
//! Prepared bundles store the JSON, so a later release must read every [`FORMAT`] that was ever written.

use crate::bytes::BYTE_ORDER_MARK;
use crate::error::{Error, Result};
use crate::{Arch, KernelInfo, Type, Version};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// The version of the format that this release writes.
///
/// Each format has the fields of the one before it, and those that are marked as its own. From format 2, an [`Origin`] follows
/// other rules. From format 3, the code is that which nvcc gives for relocatable code, and for each GPU's own target, and
/// a crate stores a manifest within a *configuration*, which cuda-build describes.
pub const FORMAT: u32 = 3;

/// A bundle's description.
#[derive(Clone, PartialEq, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// The format's version.
    pub format: u32,
    /// The bundle's name.
    pub name: String,
    /// The fatbin's `content_id`, in hexadecimal.
    pub fatbin_id: String,
    /// The CUDA release that decides which drivers can use the cubins: the oldest that built one or, if they are
    /// relocatable, the newest.
    pub toolkit: Option<Version>,
    /// Whether the cubins must be linked before they are loaded.
    pub relocatable: bool,
    /// Whether a kernel may require one block size, which loading must then read from the image. From format 2.
    #[serde(default)]
    pub fixed_blocks: bool,
    /// Whether it may have a variable that gets no handle, such as a function's `static` one. From format 2.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hidden_variables: bool,
    /// Whether it has variables that can change, and all are `__constant__`. From format 3.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub kernels_write_nothing: bool,
    /// Whether an NVVM IR input needed libdevice.
    pub libdevice: bool,
    /// The architectures that have an image.
    pub archs: Vec<Arch>,
    /// The kernels, in the order of their indices.
    pub kernels: Vec<Kernel>,
    /// The `__device__` and `__constant__` variables.
    pub variables: Vec<Variable>,
    /// The structs, unions and enums that the kernels and variables use.
    pub types: Vec<TypeDef>,
    /// What `export` has asked for. From format 3.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exported: Vec<Exported>,
    /// What it was made from, if it is stored by itself beside its fatbin, as in formats 1 and 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

/// A kernel.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Kernel {
    /// The handle's path within the bundle's module.
    pub path: Vec<String>,
    /// What the run-time library knows of it.
    pub info: KernelInfo,
    /// What it uses on each architecture.
    pub resources: Vec<Resources>,
    /// Where it is written. From format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceNote>,
}

/// What a kernel's source says to its readers.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct SourceNote {
    /// From the crate's root or, outside the crate, only the file's own name.
    pub file: String,
    /// The line of its name, or of the macro call that makes it.
    pub line: usize,
    /// Its documentation comment, without the comment's marks.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub comment: String,
}

/// What a kernel uses on one architecture.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[serde(from = "ResourcesRow", into = "ResourcesRow")]
pub struct Resources {
    /// The architecture.
    pub arch: Arch,
    /// Registers per thread.
    pub registers: u32,
    /// Bytes of spill stores.
    pub spill_bytes: u64,
    /// Bytes of static shared memory.
    pub shared_bytes: u64,
}

/// The fields of [`Resources`], in the order in which they are stored.
type ResourcesRow = (Arch, u32, u64, u64);

impl From<ResourcesRow> for Resources {
    fn from(row: ResourcesRow) -> Self {
        let (arch, registers, spill_bytes, shared_bytes) = row;
        Self { arch, registers, spill_bytes, shared_bytes }
    }
}

impl From<Resources> for ResourcesRow {
    fn from(resources: Resources) -> Self {
        let Resources { arch, registers, spill_bytes, shared_bytes } = resources;
        (arch, registers, spill_bytes, shared_bytes)
    }
}

/// A variable.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Variable {
    /// The handle's path within the bundle's module.
    pub path: Vec<String>,
    /// The qualified C++ name.
    pub name: String,
    /// The name that the driver knows it by.
    pub symbol: String,
    /// The symbols of its other copies. Each file that includes a header has one of that header's `static` variables. From format 3.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<String>,
    /// Its type.
    pub ty: Type,
    /// Whether it is `const`, so that kernels may have its value built in.
    pub constant: bool,
}

/// A struct, union or enum.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct TypeDef {
    /// The Rust type's path within the bundle's module.
    pub path: Vec<String>,
    /// The qualified C++ name. Of several types that print alike, the later ones have a number after it.
    pub name: String,
    /// The size in bytes.
    pub size: u64,
    /// The alignment in bytes.
    pub align: u64,
    /// What is inside.
    pub body: Body,
    /// What `T{}` is. From format 3.
    #[serde(default, skip_serializing_if = "InitialValue::is_zeros")]
    pub initial: InitialValue,
}

/// The value of a struct that is given none.
#[derive(Clone, PartialEq, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InitialValue {
    /// All its bytes are 0.
    #[default]
    Zeros,
    /// It has these bytes, and then zeros.
    Bytes(Vec<u8>),
    /// It has none, or only running code could tell it.
    Unknown,
}

impl InitialValue {
    /// The value with these bytes.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        bytes.iter().rposition(|&byte| byte != 0).map_or(Self::Zeros, |last| Self::Bytes(bytes[..=last].to_vec()))
    }

    fn is_zeros(&self) -> bool {
        *self == Self::Zeros
    }
}

/// A constant, or another name for a type.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Exported {
    /// Its path within the module. A class's constant has that of the class's type before its own name.
    pub path: Vec<String>,
    /// The qualified C++ name.
    pub name: String,
    /// The constant's type, or the type itself.
    pub ty: Type,
    /// A constant's bytes.
    pub value: Option<Vec<u8>>,
}

impl Exported {
    /// A constant's value as Rust writes it, if that is an integer or a finite `f32` or `f64`.
    pub fn number(&self) -> Option<String> {
        use crate::Scalar::*;
        let (Type::Scalar(scalar), Some(bytes)) = (&self.ty, &self.value) else { return None };
        let widened = |fill| std::array::from_fn(|at| *bytes.get(at).unwrap_or(&fill));
        let bits = u128::from_le_bytes(widened(0));
        match scalar {
            U8 | U16 | U32 | U64 | U128 | Usize => Some(bits.to_string()),
            I8 | I16 | I32 | I64 | I128 | Isize => {
                Some(i128::from_le_bytes(widened(if *bytes.last()? < 0x80 { 0 } else { 0xff })).to_string())
            }
            F32 => {
                Some(f32::from_bits(bits as u32)).filter(|float| float.is_finite()).map(|float| format!("{float:?}"))
            }
            F64 => {
                Some(f64::from_bits(bits as u64)).filter(|float| float.is_finite()).map(|float| format!("{float:?}"))
            }
            _ => None,
        }
    }
}

/// What is inside a [`TypeDef`].
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    /// A struct or union.
    Record {
        /// The fields that can be told, by rising offset.
        fields: Vec<Field>,
        /// Whether the bytes between them are data (a union, bit-fields) and not only padding.
        partial: bool,
    },
    /// An enum.
    Enum {
        /// The underlying integer.
        repr: Type,
        /// The enumerators and their values, in decimal.
        values: Vec<(String, String)>,
    },
}

/// A field of a struct.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Field {
    /// The C++ name.
    pub name: String,
    /// The offset in bytes.
    pub offset: u64,
    /// Its type.
    pub ty: Type,
}

/// What prepared code was made from.
#[derive(Clone, PartialEq, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The options that are not at their defaults.
    pub options: BTreeMap<String, Vec<String>>,
    /// The list of architectures, as it was written.
    pub archs: String,
    /// The BLAKE3 hash of each input and header, with LF line ends and no byte order mark.
    pub files: BTreeMap<String, String>,
    /// The names that a header was, or could have been, looked for under.
    pub probed: Vec<String>,
    /// Every header in the searched folders, if a macro puts together a name that is looked for. From format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listing: Option<Vec<String>>,
    /// The include folders of the toolkit, the system or a git commit, which are not compared. From format 2.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub system_folders: BTreeSet<String>,
    /// What `archs` stood for with the author's toolkit, also where no source is built for one. From format 2.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub resolved_archs: BTreeSet<Arch>,
}

impl Manifest {
    /// Reads a manifest of this or an earlier format.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        parse_stored(bytes, |manifest: &Self| manifest.format)
    }

    /// The JSON text, with a line for each kernel, variable and type so that diffs stay readable.
    pub fn to_json(&self) -> String {
        let json = serde_json::to_string(self).expect("a manifest has only strings and numbers");
        // The pattern cannot occur inside a string, where its quotes would be escaped.
        json.replace("{\"path\":", "\n{\"path\":") + "\n"
    }
}

/// Reads JSON that has the field `format`, unless a later release has written it.
pub fn parse_stored<T: DeserializeOwned>(bytes: &[u8], format_of: fn(&T) -> u32) -> Result<T> {
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let parsed = serde_json::from_slice::<T>(bytes);
    let format = match &parsed {
        Ok(stored) => format_of(stored),
        // A later format may fail to parse, and should be reported as later rather than as damaged.
        Err(_) => stated_format(bytes).unwrap_or(FORMAT),
    };
    if format > FORMAT {
        let message = format!("the manifest has format {format}, but this release reads up to {FORMAT}; update it");
        return Err(Error::new(message));
    }
    parsed.map_err(|error| Error::new(format!("the manifest is damaged: {error}")))
}

/// The `format` field of a manifest, whatever its other fields are.
fn stated_format(json: &[u8]) -> Option<u32> {
    #[derive(Deserialize)]
    struct FormatOnly {
        format: u32,
    }
    let manifest: FormatOnly = serde_json::from_slice(json).ok()?;
    Some(manifest.format)
}
