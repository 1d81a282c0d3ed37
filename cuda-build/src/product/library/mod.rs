//! Compiles a library, which is an archive, a manifest that the macros read, and link lines for Cargo.
//!
//! ```text
//!       +-> the device stages, for each architecture -> fatbin -> object of data -+
//! .cu --+                                                                         +-> archive
//!       +-> host code -+-> object ------------------------------------------------+
//!                      +-> exports -> manifest, and the guards' object -----------+
//! ```

pub mod archive;
mod compile;
mod join;
mod kept;
pub mod linking;
mod members;
mod modules;
pub mod objects;
mod prebuilt;
mod recipe;
mod same_types;

pub use compile::{preprocess, write_absent};
pub use linking::Libraries;
pub use recipe::LibraryRecipe;
