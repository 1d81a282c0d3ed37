//! How cuda-build tells the macros where a bundle's files are.
//!
//! The build script encodes a [`Location`] as the value of an environment variable, and the macros decode it.

use crate::error::{Error, Result};
use serde::{Deserialize, Serialize};

/// Followed by a bundle's name, the variable through which cuda-build tells the macros where its files are.
pub const LOCATION_VARIABLE: &str = "CUDA_BUNDLE_AT_";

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
    /// In a static library, with the kernel table.
    Archive {
        /// The fatbin's length in bytes.
        fatbin_len: usize,
        /// The table's length in bytes.
        table_len: usize,
    },
    /// In this file, to be included: the target has no object format that cuda-build writes.
    Include(String),
    /// In a file that the program opens.
    External,
    /// Nowhere, but the manifest is the bundle's own. The code is only being checked or documented.
    NotFetched,
    /// Nowhere: only documentation is being built. Any kernels in the manifest are those of another configuration.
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
