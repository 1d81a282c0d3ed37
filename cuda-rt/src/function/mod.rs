//! A kernel in a loaded module, without its parameter types: its attributes, and how much of it fits on the GPU.

mod attributes;
mod handle;
mod occupancy;

pub use attributes::{Attributes, CachePreference, Carveout};
pub use handle::Function;
pub use occupancy::BlockSize;
