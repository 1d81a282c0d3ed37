//! Expands the macros for a library of host functions.
//!
//! [`find`] reads the manifest that the build script wrote. [`include`] generates bindings from it, and [`declare`] checks
//! those that the user wrote.

mod binding;
pub mod declare;
mod find;
pub mod include;
mod raw;
mod signature;
mod variants;

pub use binding::{Call, SAFETY, callee, the_calls_stream};
pub use find::{Found, find, owner};
pub use include::device_modules;
