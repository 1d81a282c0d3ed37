//! Expands the macros for a library of host functions.
//!
//! [`find`] reads the manifest that the build script wrote. [`include`] generates bindings from it, and [`declare`] checks
//! those that the user wrote.

mod binding;
mod convention;
pub mod declare;
mod definition;
mod find;
pub mod include;
mod raw;
mod strict;
mod user_struct;
mod variants;

pub use binding::{SAFETY, callee};
pub use find::{Found, find};
pub use include::device_modules;
