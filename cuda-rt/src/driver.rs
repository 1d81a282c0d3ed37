//! Opens the NVIDIA driver's library, and finds the functions that this crate calls.
//!
//! [`driver`] returns a table of those functions, or an error if the driver is missing or too old. Each function
//! returns a [`ResultCode`], which becomes an [`Error`] unless it is success.
//!
//! The functions are looked up here and not through cudarc, whose bindings panic on a missing library or symbol, and
//! return an enum that lacks the result codes of newer drivers.

use crate::error::{Error, Result, bail};
use cuda_image::Version;
use cudarc::driver::CudaStream;
use cudarc::driver::sys::{CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUfunction, CUfunction_attribute};
use cudarc::driver::sys::{CUlinkState, CUmodule, CUstream};
use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt::Display;
use std::sync::OnceLock;

/// In cudarc's order, so that both use the same library.
const LIBRARY_NAMES: &[&str] = if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so", "libcuda.so.1"] };

/// What cudarc calls, and would panic without, to create and drop a context.
const CONTEXT_SYMBOLS: [&str; 4] =
    ["cuDeviceGet", "cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease_v2", "cuCtxSetCurrent"];

/// A `CUresult`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct ResultCode(pub u32);

impl ResultCode {
    pub const SUCCESS: Self = Self(0);
    pub const INVALID_VALUE: Self = Self(1);
    pub const NOT_INITIALIZED: Self = Self(3);
    pub const STUB_LIBRARY: Self = Self(34);
    pub const INSUFFICIENT_DRIVER: Self = Self(35);
    pub const NO_DEVICE: Self = Self(100);
    pub const INVALID_IMAGE: Self = Self(200);
    pub const NO_BINARY_FOR_GPU: Self = Self(209);
    pub const INVALID_PTX: Self = Self(218);
    pub const JIT_COMPILER_NOT_FOUND: Self = Self(221);
    pub const UNSUPPORTED_PTX_VERSION: Self = Self(222);
    pub const JIT_COMPILATION_DISABLED: Self = Self(223);
    pub const NOT_FOUND: Self = Self(500);
    pub const COOPERATIVE_LAUNCH_TOO_LARGE: Self = Self(720);
    pub const SYSTEM_DRIVER_MISMATCH: Self = Self(803);
    pub const COMPAT_NOT_SUPPORTED_ON_DEVICE: Self = Self(804);
    pub const INVALID_CLUSTER_SIZE: Self = Self(912);

    #[inline]
    pub fn is_success(self) -> bool {
        self.0 == Self::SUCCESS.0
    }

    /// Whether it is one of the errors from `STREAM_CAPTURE_UNSUPPORTED` to `STREAM_CAPTURE_WRONG_THREAD`.
    pub fn is_capture_error(self) -> bool {
        (900..=908).contains(&self.0)
    }

    /// Whether it is a kernel's fault, which every later call in that context then gives too.
    pub fn is_fault(self) -> bool {
        matches!(self.0, 214 | 226 | 700 | 702 | 710 | 714..=719 | 721)
    }

    /// Fails with "cannot `action`: ..." unless this is success.
    #[inline]
    pub fn check(self, action: impl Display) -> Result<()> {
        if self.is_success() { Ok(()) } else { Err(Error::from_code(self.0, action)) }
    }
}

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

/// An array of untyped pointers, as the driver takes a kernel's arguments and the values of options.
type PointerArray = *mut *mut c_void;
type HostFunction = unsafe extern "system" fn(*mut c_void);

/// Defines [`Driver`], with a field for each function that is listed.
macro_rules! entry_points {
    ($($name:ident($($ty:ty),*);)*) => {
        #[expect(non_snake_case, reason = "these are the names in cuda.h")]
        pub struct Driver {
            $(pub $name: unsafe extern "system" fn($($ty),*) -> ResultCode,)*
            /// It only spares a wait, so a driver that lacks it is still of use.
            pub cuLaunchHostFunc: Option<unsafe extern "system" fn(CUstream, HostFunction, *mut c_void) -> ResultCode>,
            /// Without it, cudarc's functions and our handles cannot share a module.
            #[cfg(feature = "cudarc-module")]
            pub cuFuncGetModule: Option<unsafe extern "system" fn(&mut CUmodule, CUfunction) -> ResultCode>,
        }

        impl Driver {
            /// Fails with the first symbol that is missing.
            fn resolve(library: &'static Library) -> Result<Self, &'static str> {
                // SAFETY: each type is the signature in cuda.h, and the library is never unloaded.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name)).or(Err(stringify!($name)))?,)*
                        cuLaunchHostFunc: library.get("cuLaunchHostFunc").ok().map(|symbol| *symbol),
                        #[cfg(feature = "cudarc-module")]
                        cuFuncGetModule: library.get("cuFuncGetModule").ok().map(|symbol| *symbol),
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
    cuDeviceGetAttribute(&mut u32, CUdevice_attribute, CUdevice);
    cuCtxGetCurrent(&mut CUcontext);
    cuCtxGetId(CUcontext, &mut u64);
    cuModuleLoadDataEx(&mut CUmodule, *const c_void, u32, *mut u32, PointerArray);
    cuModuleUnload(CUmodule);
    cuModuleGetFunction(&mut CUfunction, CUmodule, *const c_char);
    cuModuleGetGlobal_v2(&mut CUdeviceptr, &mut usize, CUmodule, *const c_char);
    cuFuncGetAttribute(&mut c_int, CUfunction_attribute, CUfunction);
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, c_int);
    cuFuncSetCacheConfig(CUfunction, u32);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut u32, CUfunction, u32, usize);
    cuOccupancyMaxPotentialBlockSize(&mut u32, &mut u32, CUfunction, *const c_void, usize, u32);

    cuOccupancyMaxActiveClusters(&mut u32, CUfunction, &RawLaunch);
    cuOccupancyMaxPotentialClusterSize(&mut u32, CUfunction, &RawLaunch);
    cuLaunchKernel(CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, PointerArray, PointerArray);
    cuLaunchKernelEx(&RawLaunch, CUfunction, PointerArray, PointerArray);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuStreamSynchronize(CUstream);
    cuStreamIsCapturing(CUstream, &mut u32);
    cuLinkCreate_v2(u32, *mut u32, PointerArray, &mut CUlinkState);
    cuLinkAddData_v2(CUlinkState, u32, *const c_void, usize, *const c_char, u32, *mut u32, PointerArray);
    cuLinkComplete(CUlinkState, &mut *const u8, &mut usize);
    cuLinkDestroy(CUlinkState);
}

static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();

/// The driver, which the first call opens. A failure is remembered too.
pub fn driver() -> Result<&'static Driver> {
    DRIVER.get_or_init(open).as_ref().map_err(Error::clone)
}

fn open() -> Result<Driver> {
    for file in LIBRARY_NAMES {
        // SAFETY: this is NVIDIA's driver, whose initialisers have no preconditions.
        let Ok(library) = (unsafe { Library::new(*file) }) else { continue };
        // The driver starts threads, so it must never be unloaded.
        let library = Box::leak(Box::new(library));
        match find_symbols(library) {
            Ok(driver) => return Ok(driver),
            Err(symbol) => bail!(
                NoDriver,
                "{file} has no `{symbol}`, so it is a stub or a driver older than CUDA 12.0; install driver 525 or \
                 later"
            ),
        }
    }
    let file = LIBRARY_NAMES[LIBRARY_NAMES.len() - 1];
    bail!(NoDriver, "there is no NVIDIA driver: {file} cannot be loaded; install one")
}

/// Fails with the first symbol that is missing, of those that this crate or cudarc needs.
fn find_symbols(library: &'static Library) -> Result<Driver, &'static str> {
    let driver = Driver::resolve(library)?;
    for name in CONTEXT_SYMBOLS {
        // SAFETY: the symbol is only looked up.
        let symbol = unsafe { library.get::<*const c_void>(name) };
        if symbol.is_err() {
            return Err(name);
        }
    }
    Ok(driver)
}

impl Driver {
    /// The CUDA release that the driver supports.
    pub fn version(&self) -> Result<Version> {
        let mut number = 0;
        // SAFETY: the call only writes the number.
        unsafe { (self.cuDriverGetVersion)(&mut number) }.check("ask for the driver's version")?;
        let major = number / 1000;
        let minor = number % 1000 / 10;
        Ok(Version::new(major, minor))
    }

    /// Whether work on the stream is being recorded as a graph. Its context must be current.
    pub fn is_capturing(&self, stream: &CudaStream) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the stream is alive, and the call only writes the status.
        unsafe { (self.cuStreamIsCapturing)(stream.cu_stream(), &mut status) }.check("ask for a stream's state")?;
        Ok(status != 0)
    }
}

/// A result code in the driver's own words, or only its number if there is no driver.
pub fn describe(code: u32) -> String {
    if let Ok(driver) = driver()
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

#[test]
fn a_fault_is_an_error_that_outlasts_its_call() {
    assert!([226, 700, 721].iter().all(|&code| ResultCode(code).is_fault()));
    assert!(![1, 701, 720].iter().any(|&code| ResultCode(code).is_fault()));
}
