//! The NVIDIA driver's functions, handles and numbers, as `cuda.h` has them.

mod code;
pub mod handles;
pub mod numbers;
mod structs;
mod table;

pub use code::ResultCode;
pub use structs::{PointerArray, RawCopy, RawKernelNode, RawLaunch, RawLaunchAttribute, RawTensorMap};
pub use table::{Driver, describe, open};
