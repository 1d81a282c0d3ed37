//! The driver's entry points.
//!
//! They are looked up here and not through cudarc, whose bindings panic on a missing library or symbol, and return an
//! enum that lacks the result codes of newer drivers.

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
const FILES: &[&str] = if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so", "libcuda.so.1"] };

/// What cudarc calls, and would panic without, to create and drop a context.
const CONTEXT_SYMBOLS: [&str; 4] =
    ["cuDeviceGet", "cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease_v2", "cuCtxSetCurrent"];

/// A `CUresult`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Code(pub u32);

impl Code {
    pub const INVALID_VALUE: Self = Self(1);
    pub const NOT_FOUND: Self = Self(500);
    pub const COOPERATIVE_LAUNCH_TOO_LARGE: Self = Self(720);
    pub const INVALID_CLUSTER_SIZE: Self = Self(912);

    /// Fails with "cannot `action`: ..." unless this is success.
    #[inline]
    pub fn check(self, action: impl Display) -> Result<()> {
        if self.0 == 0 { Ok(()) } else { Err(Error::from_code(self.0, action)) }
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

type Values = *mut *mut c_void;
type HostFunction = unsafe extern "system" fn(*mut c_void);

macro_rules! entry_points {
    ($($name:ident($($ty:ty),*);)*) => {
        #[expect(non_snake_case, reason = "these are the names in cuda.h")]
        pub struct Driver {
            $(pub $name: unsafe extern "system" fn($($ty),*) -> Code,)*
            /// It only spares a wait, so a driver that lacks it is still of use.
            pub cuLaunchHostFunc: Option<unsafe extern "system" fn(CUstream, HostFunction, *mut c_void) -> Code>,
        }

        impl Driver {
            /// Fails with the first symbol that is missing.
            fn resolve(library: &'static Library) -> Result<Self, &'static str> {
                // SAFETY: each type is the signature in cuda.h, and the library is never unloaded.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name)).or(Err(stringify!($name)))?,)*
                        cuLaunchHostFunc: library.get("cuLaunchHostFunc").ok().map(|symbol| *symbol),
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
    cuModuleLoadDataEx(&mut CUmodule, *const c_void, u32, *mut u32, Values);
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
    cuLaunchKernel(CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, Values, Values);
    cuLaunchKernelEx(&RawLaunch, CUfunction, Values, Values);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuStreamSynchronize(CUstream);
    cuStreamIsCapturing(CUstream, &mut u32);
    cuLinkCreate_v2(u32, *mut u32, Values, &mut CUlinkState);
    cuLinkAddData_v2(CUlinkState, u32, *const c_void, usize, *const c_char, u32, *mut u32, Values);
    cuLinkComplete(CUlinkState, &mut *const u8, &mut usize);
    cuLinkDestroy(CUlinkState);
}

static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();

pub fn driver() -> Result<&'static Driver> {
    DRIVER.get_or_init(open).as_ref().map_err(Error::clone)
}

fn open() -> Result<Driver> {
    // SAFETY: this is NVIDIA's driver, whose initialisers have no preconditions.
    let found = FILES.iter().find_map(|file| Some((file, unsafe { Library::new(*file) }.ok()?)));
    let Some((file, library)) = found else {
        bail!(NoDriver, "there is no NVIDIA driver: {} cannot be loaded; install one", FILES[FILES.len() - 1]);
    };
    // The driver starts threads, so it must never be unloaded.
    let library = &*Box::leak(Box::new(library));
    // SAFETY: the symbol is only looked up.
    let lacks = |name: &&str| unsafe { library.get::<*const c_void>(*name) }.is_err();
    match Driver::resolve(library).and_then(|driver| CONTEXT_SYMBOLS.into_iter().find(lacks).map_or(Ok(driver), Err)) {
        Ok(driver) => Ok(driver),
        Err(symbol) => bail!(
            NoDriver,
            "{file} has no `{symbol}`, so it is a stub or a driver older than CUDA 12.0; install driver 525 or later"
        ),
    }
}

impl Driver {
    /// The CUDA release that the driver supports.
    pub fn version(&self) -> Result<Version> {
        let mut number = 0;
        // SAFETY: the call only writes the number.
        unsafe { (self.cuDriverGetVersion)(&mut number) }.check("ask for the driver's version")?;
        Ok(Version::new(number / 1000, number % 1000 / 10))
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
    let text = |ask: unsafe extern "system" fn(u32, &mut *const c_char) -> Code| {
        let mut text = std::ptr::null();
        // SAFETY: the driver leaves the pointer null, or points it to a static C string.
        unsafe { (ask(code, &mut text).0 == 0 && !text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy()) }
    };
    let words = driver().ok().and_then(|driver| Some((text(driver.cuGetErrorString)?, text(driver.cuGetErrorName)?)));
    words.map_or_else(|| format!("CUDA error {code}"), |(meaning, name)| format!("{meaning} ({name})"))
}
