//! The NVIDIA driver's functions, handles and numbers, as `cuda.h` has them.

mod code;
pub mod handles;
pub mod numbers;
mod table;

pub use code::ResultCode;
pub use table::{Driver, RawLaunch, RawLaunchAttribute, describe, open};
