//! The Rust types that stand for C++ types, and the traits that say which stands for which.
//!
//! A type that implements [`DeviceType`] describes itself in two ways. Its [`Shape`] is compared with a kernel's
//! parameter, and its [`Values`] check the bytes that are read from a variable. [`Element`] says which buffers can be
//! passed for a pointer.

mod float;
mod pointer;
mod shape;
mod traits;
mod values;

pub use float::{Bf16, F8E4M3, F8E5M2, F16};
pub use pointer::{ConstPtr, DevicePointer, MutPtr, PassedAs, Void};
pub use shape::{Shape, agree};
pub use traits::{DeviceType, Element, Signature, Untyped};
pub use values::{Invalid, Values};
