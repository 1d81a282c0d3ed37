//! Libraries of host functions: how they are built, bound, checked, linked and called.

mod bindings;
mod building;
mod calls;
pub mod linking;
mod mapping;
mod mistakes;
mod neighbours;
mod oddities;
mod random_declarations;
mod random_passing;
mod variants;

use crate::project::Project;
use std::path::PathBuf;

/// A launcher of one kernel.
pub const LAUNCHER: &str = "static __global__ void k(int *p) { *p = 1; }
extern \"C\" void launch(int *p) { k<<<1, 1>>>(p); }
";

impl Project {
    /// A crate with the library `k`, which has these keys.
    pub fn with_library(keys: &str, files: &[(&str, &str)]) -> Self {
        Self::new(&format!("static = true\n{keys}"), files)
    }

    pub fn archive(&self) -> PathBuf {
        self.out.join("libk.a")
    }

    /// The C++ declaration of each function that has a binding.
    fn bound(&self) -> Vec<String> {
        self.library("k").functions.into_iter().map(|function| function.signature).collect()
    }
}
