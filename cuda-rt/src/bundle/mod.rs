//! A bundle at run time: the fatbin and the table of kernels that one `compile` call built.

mod embedded;
mod loaded_modules;
mod ptx;

pub use embedded::{Bundle, LoadTarget, Storage};
