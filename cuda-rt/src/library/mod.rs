//! What the code that `include_library!` and `#[cuda_library]` generate needs, beside the [call](crate::launch) itself.
//!
//! A library is C++ that the program is linked with, so nothing is loaded here. [`failure`] turns what went wrong in a call
//! into an error, and [`abi_checks`] answers rustc's questions about a hand-written declaration.

pub mod abi_checks;
pub mod failure;
