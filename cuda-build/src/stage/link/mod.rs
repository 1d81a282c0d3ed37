//! The link stage, and the inputs that only it can take: compiled files and NVVM IR.

mod binary;
mod nvlink;
pub mod nvvm;

pub use binary::{DeviceObject, Storage, StoredImage, device_objects, read_objects};
pub use nvlink::{DEVICE_RUNTIME, Link, LinkInput, LtoScope};
