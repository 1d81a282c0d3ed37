//! Adapts the crate to cudarc 0.19. No other folder uses cudarc.

mod buffers;
mod capture;
mod contexts;
mod errors;
mod events;
#[cfg(feature = "cudarc-module")]
mod function;
#[cfg(feature = "cudarc-module")]
mod leases;
mod tracking;
mod values;

pub use capture::capture;
pub use contexts::context;
pub use cudarc::driver::CudaStream;
pub use cudarc::driver::sys::{CUfunction, CUlinkState, CUmodule, CUstream};
