//! What a crate has said that its C++ types mean in Rust.
//!
//! It changes no compiled code, so it travels beside the manifest, in a variable, and is never stored.

use crate::error::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// The meanings for one bundle or library. The Rust in it is text that the macros have yet to parse.
#[derive(Clone, PartialEq, Debug, Default, Serialize, Deserialize)]
pub struct Mapping {
    /// By the C++ type's name.
    pub types: BTreeMap<String, RustType>,
    /// The path of the function that judges a status, by the status's C++ type.
    pub statuses: BTreeMap<String, String>,
    /// The host functions whose result is no status, although it has the type of one.
    pub plain_results: BTreeSet<String>,
}

/// The Rust type that stands for a C++ type.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct RustType {
    /// As the crate wrote it.
    pub text: String,
    /// Whether what cannot be compared is accepted.
    pub is_unchecked: bool,
}

impl Mapping {
    /// The name of the variable, given that of the one which says where the bundle or library is.
    pub fn variable(location_variable: &str) -> String {
        format!("MAPPING_OF_{location_variable}")
    }

    /// The variable's value.
    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("a mapping has only strings")
    }

    /// Reads the variable's value.
    pub fn decode(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(|_| Error::new("cuda-build and cuda-rt differ in version; update both"))
    }
}
