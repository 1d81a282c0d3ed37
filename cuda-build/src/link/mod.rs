//! Inputs other than CUDA C++, and joining several inputs into one image.

mod binary;
mod nvlink;
pub mod nvvm;

pub use binary::{Content, Object, objects};
pub use nvlink::{Link, Piece};
