//! The manifest: everything that cuda-macros needs to know of a bundle, as JSON.
//!
//! Prepared bundles store it, so a later release must read every [`FORMAT`] that was ever written.

use crate::error::{Error, Result};
use crate::{Arch, KernelInfo, Param, Type, Version};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::collections::{BTreeMap, BTreeSet};

/// The version of the format that this release writes.
///
/// Format 2 has the same fields as format 1, and those that are marked as its own. Its [`Origin`] follows other rules.
pub const FORMAT: u32 = 2;

/// Followed by a bundle's name, the variable through which cuda-build tells the macros where its files are.
pub const LOCATION_VARIABLE: &str = "CUDA_BUNDLE_AT_";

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
    /// What a prepared bundle was made from.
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
}

/// What a kernel uses on one architecture.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[serde(from = "(Arch, u32, u64, u64)", into = "(Arch, u32, u64, u64)")]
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

/// A variable.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Variable {
    /// The handle's path within the bundle's module.
    pub path: Vec<String>,
    /// The qualified C++ name.
    pub name: String,
    /// The name that the driver knows it by.
    pub symbol: String,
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
    /// The path that an earlier release gave the type, if that was another. From format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_path: Option<Vec<String>>,
    /// The qualified C++ name. Of several types that print alike, the later ones have a number after it.
    pub name: String,
    /// The size in bytes.
    pub size: u64,
    /// The alignment in bytes.
    pub align: u64,
    /// What is inside.
    pub body: Body,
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

/// What a prepared bundle was made from.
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
    /// The include folders that are the toolkit's or the system's own, and so are not compared. From format 2.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub system_folders: BTreeSet<String>,
}

/// Where this build put a bundle. It travels in a variable and is never stored.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Location {
    /// The manifest's path.
    pub manifest: String,
    /// The path of the kernel table.
    pub table: String,
    /// The hash that names the archive and its symbols, and keys the loaded modules.
    pub id: u64,
    /// Where the fatbin is.
    pub storage: Storage,
}

/// Where a bundle's fatbin is.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub enum Storage {
    /// In a static library, with the kernel table. These are their lengths.
    Archive(usize, usize),
    /// In this file, to be included: the target has no object format that cuda-build writes.
    Include(String),
    /// In a file that the program opens.
    External,
    /// Nowhere: only documentation is being built.
    Absent,
}

impl Location {
    /// The name of the static library, and the prefix of its symbols.
    pub fn library(id: u64) -> String {
        format!("cuda_bundle_{id:016x}")
    }

    /// The variable's value.
    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("a location has only strings and numbers")
    }

    /// Reads the variable's value.
    pub fn decode(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(|_| Error::new("cuda-build and cuda-rt differ in version; update both"))
    }
}

impl Manifest {
    /// Reads a manifest of this or an earlier format.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Probe {
            format: u32,
        }
        let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
        let parsed = serde_json::from_slice::<Self>(bytes);
        let format = match &parsed {
            Ok(manifest) => manifest.format,
            Err(_) => serde_json::from_slice::<Probe>(bytes).map_or(FORMAT, |probe| probe.format),
        };
        if format > FORMAT {
            let message = format!("the manifest has format {format}, but this release reads up to {FORMAT}; update it");
            return Err(Error::new(message));
        }
        parsed.map_err(|error| Error::new(format!("the manifest is damaged: {error}")))
    }

    /// The JSON text, with a line for each kernel, variable and type so that diffs stay readable.
    pub fn to_json(&self) -> String {
        // The pattern cannot occur inside a string, where its quotes would be escaped.
        let json = serde_json::to_string(self).expect("a manifest has only strings and numbers");
        json.replace("{\"path\":", "\n{\"path\":").replace(",\"origin\":", ",\n\"origin\":") + "\n"
    }
}

impl From<(Arch, u32, u64, u64)> for Resources {
    fn from((arch, registers, spill_bytes, shared_bytes): (Arch, u32, u64, u64)) -> Self {
        Self { arch, registers, spill_bytes, shared_bytes }
    }
}

impl From<Resources> for (Arch, u32, u64, u64) {
    fn from(used: Resources) -> Self {
        (used.arch, used.registers, used.spill_bytes, used.shared_bytes)
    }
}

macro_rules! stored_as_text {
    ($($ty:ty: $encode:expr, $decode:expr;)*) => {$(
        impl Serialize for $ty {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&$encode(self))
            }
        }

        impl<'de> Deserialize<'de> for $ty {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $decode(&String::deserialize(deserializer)?).map_err(de::Error::custom)
            }
        }
    )*};
}

stored_as_text! {
    Arch: Arch::to_string, str::parse;
    Version: Version::to_string, str::parse;
    Type: Type::encode, Type::decode;
    Param: Param::encode, Param::decode;
}
