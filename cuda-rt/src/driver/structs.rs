//! The structs of `cuda.h` that this crate passes to the driver.

use super::handles::{CUfunction, CUstream};
use std::ffi::c_void;

/// An array of untyped pointers, as the driver takes a kernel's arguments and the values of options.
pub type PointerArray = *mut *mut c_void;

/// `CUlaunchConfig`.
#[repr(C)]
pub struct RawLaunch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stream: CUstream,
    pub attributes: *const RawLaunchAttribute,
    pub attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct RawLaunchAttribute {
    pub id: u32,
    pub padding: u32,
    pub value: [u32; 16],
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[repr(C)]
pub struct RawKernelNode {
    pub function: CUfunction,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub arguments: PointerArray,
    /// Other ways to give the arguments and the function.
    pub unused: [usize; 3],
}

/// `CUDA_MEMCPY3D`.
#[derive(Default)]
#[repr(C)]
pub struct RawCopy {
    /// The source and the destination.
    pub ends: [RawCopyEnd; 2],
    size: [usize; 3],
}

/// The fields that `CUDA_MEMCPY3D` has for each end.
#[derive(Default)]
#[repr(C)]
pub struct RawCopyEnd {
    position: [usize; 4],
    pub memory_type: u32,
    pub host_address: usize,
    pub device_address: u64,
    array_and_pitches: [usize; 4],
}

/// `CUtensorMap`.
#[repr(C, align(128))]
pub struct RawTensorMap(pub [u64; 16]);

#[test]
fn they_have_the_sizes_of_cuda_h() {
    assert_eq!([size_of::<RawKernelNode>(), size_of::<RawCopy>(), size_of::<RawLaunchAttribute>()], [72, 200, 72]);
}
