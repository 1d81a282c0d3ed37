//! Asks NVIDIA's driver which GPUs this machine has.
//!
//! The driver's library is loaded when it is needed.

use cuda_image::{Capability, Version};
use libloading::Library;
use std::ffi::{CStr, c_int};
use std::sync::LazyLock;

pub struct Driver {
    pub version: Version,
    pub gpus: Vec<Gpu>,
}

#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only `cargo fatbin doctor` shows all of it"))]
pub struct Gpu {
    pub name: String,
    pub capability: Capability,
}

const CUDA_SUCCESS: u32 = 0;
const CUDA_ERROR_NO_DEVICE: u32 = 100;
const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;

/// The driver and at least one GPU, or why there are none.
pub fn query() -> Result<&'static Driver, String> {
    static ANSWER: LazyLock<Result<Driver, String>> = LazyLock::new(ask_driver);
    ANSWER.as_ref().map_err(String::clone)
}

fn ask_driver() -> Result<Driver, String> {
    let file = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
    // SAFETY: this is NVIDIA's driver, whose initialisers have no preconditions.
    let library = unsafe { Library::new(file) }.map_err(|_| format!("there is no NVIDIA driver ({file})"))?;
    // The driver starts threads, so it must never be unloaded.
    let library = Box::leak(Box::new(library));
    macro_rules! call {
        ($name:ident($($value:expr => $ty:ty),*)) => {
            // SAFETY: the signature is the one in cuda.h, and each pointer is to a live value of the stated size.
            match unsafe { library.get::<unsafe extern "system" fn($($ty),*) -> u32>(stringify!($name)).map(|f| f($($value),*)) } {
                Ok(CUDA_SUCCESS) => {}
                Ok(CUDA_ERROR_NO_DEVICE) => return Err("the driver finds no GPU".to_owned()),
                Ok(code) => return Err(format!("the driver's {} fails with error {code}", stringify!($name))),
                Err(_) => return Err(format!("{file} is not a working driver")),
            }
        };
    }
    let mut version = 0;
    let mut count = 0;
    let mut gpus = Vec::new();
    call!(cuInit(0 => u32));
    call!(cuDriverGetVersion(&mut version => &mut u32));
    call!(cuDeviceGetCount(&mut count => &mut c_int));
    for ordinal in 0..count {
        let mut device = 0;
        let mut name = [0; 256];
        let mut major = 0;
        let mut minor = 0;
        call!(cuDeviceGet(&mut device => &mut c_int, ordinal => c_int));
        call!(cuDeviceGetName(&mut name => &mut [u8; 256], 256 => c_int, device => c_int));
        call!(cuDeviceGetAttribute(&mut major => &mut u32, CAPABILITY_MAJOR => c_int, device => c_int));
        call!(cuDeviceGetAttribute(&mut minor => &mut u32, CAPABILITY_MINOR => c_int, device => c_int));
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        gpus.push(Gpu { name, capability: Capability::new(major, minor) });
    }
    if gpus.is_empty() {
        return Err("the driver finds no GPU".to_owned());
    }
    Ok(Driver { version: Version::new(version / 1000, version % 1000 / 10), gpus })
}
