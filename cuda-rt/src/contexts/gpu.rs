//! Asks the driver for the compute capability and the limits that images are chosen by and launches are checked against.

use super::handle::Context;
use crate::driver::Driver;
use crate::driver::numbers::DeviceAttribute::*;
use crate::error::Result;
use cuda_image::{Capability, Device, Version};
use std::ffi::{CStr, c_int};

/// A context's GPU and driver.
#[derive(Clone, Copy)]
pub struct Gpu {
    pub driver: &'static Driver,
    /// It is also the driver's handle of the GPU.
    pub ordinal: c_int,
    pub device: Device,
    pub max_grid: [usize; 3],
    pub max_block: [usize; 3],
    /// For one block, static and dynamic together, after opting in.
    pub max_shared_bytes: usize,
    pub multiprocessors: usize,
    pub has_clusters: bool,
}

impl Gpu {
    /// Describes the context's GPU, and makes the context current.
    pub fn bind(ctx: &Context) -> Result<Self> {
        Self::of_current(ctx.bind()?)
    }

    /// Describes the current context's GPU.
    pub fn of_current(driver: &'static Driver) -> Result<Self> {
        let (mut ordinal, mut release) = (0, 0);
        // SAFETY: each call only writes its number.
        unsafe {
            (driver.cuCtxGetDevice)(&mut ordinal).check("ask for the context's GPU")?;
            (driver.cuDriverGetVersion)(&mut release).check("ask for the driver's version")?;
        }
        let query = |attribute| {
            let mut value = 0;
            // SAFETY: the call only writes the value.
            let code = unsafe { (driver.cuDeviceGetAttribute)(&mut value, attribute, ordinal) };
            code.check("ask for the GPU's properties").map(|()| value as usize)
        };
        let capability = Capability::new(query(CapabilityMajor)? as u32, query(CapabilityMinor)? as u32);
        Ok(Self {
            driver,
            ordinal,
            device: Device::new(capability, Version::new(release / 1000, release % 1000 / 10)),
            max_grid: [query(MaxGridX)?, query(MaxGridY)?, query(MaxGridZ)?],
            max_block: [query(MaxBlockX)?, query(MaxBlockY)?, query(MaxBlockZ)?],
            max_shared_bytes: query(MaxSharedBytesAfterOptIn)?,
            multiprocessors: query(Multiprocessors)?,
            has_clusters: query(ClusterLaunch)? != 0,
        })
    }

    /// "GPU 0 (NVIDIA H100, compute capability 9.0, driver for CUDA 13.0)".
    pub fn describe(&self) -> String {
        let mut name = [0; 256];
        // SAFETY: the buffer has the stated size. On failure the name stays empty.
        let _ = unsafe { (self.driver.cuDeviceGetName)(&mut name, 256, self.ordinal) };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let Device { capability, driver, .. } = self.device;
        format!("GPU {} ({name}, compute capability {capability}, driver for CUDA {driver})", self.ordinal)
    }
}
