//! Opens the NVIDIA driver's library, and finds the functions that this crate calls.
//!
//! They are looked up at run time, so a program links and starts on a machine that has no driver.

use super::code::ResultCode;
use super::handles::{
    CUcontext, CUevent, CUfunction, CUgraph, CUgraphExec, CUgraphNode, CUlinkState, CUmodule, CUstream,
};
use super::numbers::{DeviceAttribute, FunctionAttribute, LinkInput};
use super::structs::{PointerArray, RawCopy, RawKernelNode, RawLaunch, RawTensorMap};
use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt;
use std::sync::OnceLock;

/// In the order in which other Rust bindings try them, so that all use the same library.
const LIBRARY_NAMES: &[&str] = if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so", "libcuda.so.1"] };

type CUdevice = c_int;
type CUdeviceptr = u64;

/// Defines [`Driver`], with a field for each function that is listed.
macro_rules! entry_points {
    ($($name:ident($($ty:ty),*);)*) => {
        #[expect(non_snake_case, reason = "these are the names in cuda.h")]
        #[allow(dead_code, reason = "only an adapter calls some of them")]
        pub struct Driver {
            $(pub $name: unsafe extern "system" fn($($ty),*) -> ResultCode,)*
        }

        impl Driver {
            /// Fails with the first symbol that is missing.
            fn resolve(library: &'static Library) -> Result<Self, &'static str> {
                // SAFETY: each type is the signature in cuda.h, and the library is never unloaded.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name)).or(Err(stringify!($name)))?,)*
                    })
                }
            }
        }
    };
}

entry_points! {
    cuInit(u32);
    cuDriverGetVersion(&mut u32);
    cuGetErrorName(u32, &mut *const c_char);
    cuGetErrorString(u32, &mut *const c_char);
    cuDeviceGetCount(&mut u32);
    cuDeviceGetName(&mut [u8; 256], c_int, CUdevice);
    cuDeviceGetAttribute(&mut u32, DeviceAttribute, CUdevice);
    cuDeviceGet(&mut CUdevice, c_int);
    cuDevicePrimaryCtxRetain(&mut CUcontext, CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuCtxGetCurrent(&mut CUcontext);
    cuCtxSetCurrent(CUcontext);
    cuCtxGetDevice(&mut CUdevice);
    cuCtxSynchronize();
    cuCtxGetId(CUcontext, &mut u64);
    cuModuleLoadDataEx(&mut CUmodule, *const c_void, u32, *mut u32, PointerArray);
    cuModuleUnload(CUmodule);
    cuModuleGetFunction(&mut CUfunction, CUmodule, *const c_char);
    cuModuleGetGlobal_v2(&mut CUdeviceptr, &mut usize, CUmodule, *const c_char);
    cuFuncGetAttribute(&mut c_int, FunctionAttribute, CUfunction);
    cuFuncSetAttribute(CUfunction, FunctionAttribute, c_int);
    cuFuncSetCacheConfig(CUfunction, u32);
    cuFuncGetModule(&mut CUmodule, CUfunction);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut u32, CUfunction, u32, usize);
    cuOccupancyMaxPotentialBlockSize(&mut u32, &mut u32, CUfunction, *const c_void, usize, u32);

    cuOccupancyMaxActiveClusters(&mut u32, CUfunction, &RawLaunch);
    cuOccupancyMaxPotentialClusterSize(&mut u32, CUfunction, &RawLaunch);
    cuLaunchKernel(CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, PointerArray, PointerArray);
    cuLaunchKernelEx(&RawLaunch, CUfunction, PointerArray, PointerArray);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream);
    cuMemAlloc_v2(&mut CUdeviceptr, usize);
    cuMemFree_v2(CUdeviceptr);
    cuMemHostGetDevicePointer_v2(&mut CUdeviceptr, *const c_void, u32);
    cuPointerGetAttribute(&mut u32, u32, CUdeviceptr);
    cuTensorMapEncodeTiled(&mut RawTensorMap, u32, u32, CUdeviceptr, *const u64, *const u64, *const u32, *const u32, u32, u32, u32, u32);
    cuStreamCreate(&mut CUstream, u32);
cuStreamSynchronize(CUstream);
    cuStreamIsCapturing(CUstream, &mut u32);
    cuStreamGetCtx(CUstream, &mut CUcontext);
    cuStreamGetId(CUstream, &mut u64);
    cuStreamWaitEvent(CUstream, CUevent, u32);
    cuStreamDestroy_v2(CUstream);
    cuEventCreate(&mut CUevent, u32);
    cuEventRecord(CUevent, CUstream);
    cuEventQuery(CUevent);
    cuEventDestroy_v2(CUevent);
    cuStreamBeginCapture_v2(CUstream, u32);
    cuStreamEndCapture(CUstream, &mut CUgraph);
    cuGraphCreate(&mut CUgraph, u32);
    cuGraphDestroy(CUgraph);
    cuGraphAddKernelNode_v2(&mut CUgraphNode, CUgraph, *const CUgraphNode, usize, &RawKernelNode);
    cuGraphAddChildGraphNode(&mut CUgraphNode, CUgraph, *const CUgraphNode, usize, CUgraph);
    cuGraphGetNodes(CUgraph, *mut CUgraphNode, &mut usize);
    cuGraphNodeGetType(CUgraphNode, &mut u32);
    cuGraphMemcpyNodeGetParams(CUgraphNode, &mut RawCopy);
    cuGraphInstantiateWithFlags(&mut CUgraphExec, CUgraph, u64);
    cuGraphExecKernelNodeSetParams_v2(CUgraphExec, CUgraphNode, &RawKernelNode);
    cuGraphExecChildGraphNodeSetParams(CUgraphExec, CUgraphNode, CUgraph);
    cuGraphLaunch(CUgraphExec, CUstream);
    cuGraphExecDestroy(CUgraphExec);
cuLinkCreate_v2(u32, *mut u32, PointerArray, &mut CUlinkState);
    cuLinkAddData_v2(CUlinkState, LinkInput, *const c_void, usize, *const c_char, u32, *mut u32, PointerArray);
    cuLinkComplete(CUlinkState, &mut *const u8, &mut usize);
    cuLinkDestroy(CUlinkState);
}

/// Why there is no [`Driver`].
#[derive(Clone, Copy)]
pub enum Unusable {
    Missing,
    Lacks { file: &'static str, symbol: &'static str },
}

impl fmt::Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => {
                let file = LIBRARY_NAMES[LIBRARY_NAMES.len() - 1];
                write!(f, "there is no NVIDIA driver: {file} cannot be loaded; install one")
            }
            Self::Lacks { file, symbol } => write!(
                f,
                "{file} has no `{symbol}`, so it is a stub or a driver older than CUDA 12.0; install driver 525 or later"
            ),
        }
    }
}

/// The driver, which the first call opens. A failure is remembered too.
#[inline]
pub fn open() -> Result<&'static Driver, Unusable> {
    static DRIVER: OnceLock<Result<Driver, Unusable>> = OnceLock::new();
    DRIVER.get_or_init(load).as_ref().map_err(|unusable| *unusable)
}

fn load() -> Result<Driver, Unusable> {
    for &file in LIBRARY_NAMES {
        // SAFETY: this is NVIDIA's driver, whose initialisers have no preconditions.
        let Ok(library) = (unsafe { Library::new(file) }) else { continue };
        // The driver starts threads, so it must never be unloaded.
        let library = Box::leak(Box::new(library));
        return Driver::resolve(library).map_err(|symbol| Unusable::Lacks { file, symbol });
    }
    Err(Unusable::Missing)
}

/// A result code in the driver's own words, or only its number if there is no driver.
pub fn describe(code: u32) -> String {
    if let Ok(driver) = open()
        && let Some(meaning) = error_text(driver.cuGetErrorString, code)
        && let Some(name) = error_text(driver.cuGetErrorName, code)
    {
        format!("{meaning} ({name})")
    } else {
        format!("CUDA error {code}")
    }
}

/// What `cuGetErrorString` or `cuGetErrorName` says of a code, if the driver knows it.
fn error_text(get_text: unsafe extern "system" fn(u32, &mut *const c_char) -> ResultCode, code: u32) -> Option<String> {
    let mut text = std::ptr::null();
    // SAFETY: the call only writes the pointer.
    let result = unsafe { get_text(code, &mut text) };
    if !result.is_success() || text.is_null() {
        return None;
    }
    // SAFETY: the driver has pointed it to a static C string.
    let text = unsafe { CStr::from_ptr(text) };
    Some(text.to_string_lossy().into_owned())
}
