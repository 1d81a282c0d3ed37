//! Contexts, and what their GPUs can do.

use crate::driver::{Driver, driver};
use crate::error::{Result, bail};
use crate::unpoisoned;
use cuda_image::{Capability, Device};
use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUdevice_attribute::{self, *};
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, Weak};

/// The primary context of a GPU, or an error if there is no driver or no such GPU.
///
/// While the result lives, every call returns the same `Arc`. That matters, because cudarc orders work across streams
/// only among the streams and buffers of one `CudaContext` value.
pub fn context(ordinal: usize) -> Result<Arc<CudaContext>> {
    static LIVE: Mutex<BTreeMap<usize, Weak<CudaContext>>> = Mutex::new(BTreeMap::new());
    let mut live = unpoisoned(LIVE.lock());
    if let Some(ctx) = live.get(&ordinal).and_then(Weak::upgrade) {
        return Ok(ctx);
    }
    let (driver, mut count) = (driver()?, 0);
    // SAFETY: the first call has no preconditions, and the second only writes the count.
    unsafe {
        (driver.cuInit)(0).check("start the NVIDIA driver")?;
        (driver.cuDeviceGetCount)(&mut count).check("count the GPUs")?;
    }
    if ordinal >= count as usize {
        bail!(NoDevice, "there is no GPU {ordinal}: the driver finds {count}; check CUDA_VISIBLE_DEVICES");
    }
    let ctx = CudaContext::new(ordinal)?;
    live.insert(ordinal, Arc::downgrade(&ctx));
    Ok(ctx)
}

/// Fails unless `other`, the context of `what`, is `own`.
#[inline]
pub fn check_same(own: &CudaContext, other: &CudaContext, what: impl Fn() -> String) -> Result<()> {
    if own.cu_ctx() != other.cu_ctx() {
        let (own, other) = (own.ordinal(), other.ordinal());
        bail!(
            WrongContext,
            "{} belongs to another context (on GPU {other}) than the handle (on GPU {own}); get the handle from that \
             context",
            what()
        );
    }
    Ok(())
}

/// A context's GPU and driver.
#[derive(Clone, Copy)]
pub struct Gpu {
    pub driver: &'static Driver,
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
    pub fn bind(ctx: &CudaContext) -> Result<Self> {
        let driver = driver()?;
        ctx.bind_to_thread()?;
        let ask = |attribute: CUdevice_attribute| {
            let mut value = 0;
            // SAFETY: the call only writes the value.
            let code = unsafe { (driver.cuDeviceGetAttribute)(&mut value, attribute, ctx.cu_device()) };
            code.check("ask for the GPU's properties").map(|()| value as usize)
        };
        let three = |x, y, z| -> Result<_> { Ok([ask(x)?, ask(y)?, ask(z)?]) };
        let major = ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? as u32;
        let minor = ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)? as u32;
        Ok(Self {
            driver,
            device: Device::new(Capability::new(major, minor), driver.version()?),
            max_grid: three(
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
            )?,
            max_block: three(
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
            )?,
            max_shared_bytes: ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            multiprocessors: ask(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            has_clusters: ask(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)? != 0,
        })
    }

    /// Whether the context is this thread's current one.
    #[inline]
    pub fn is_current(&self, ctx: &CudaContext) -> bool {
        let mut current = std::ptr::null_mut();
        // SAFETY: the call only writes the handle.
        unsafe { (self.driver.cuCtxGetCurrent)(&mut current) }.0 == 0 && current == ctx.cu_ctx()
    }

    /// "GPU 0 (NVIDIA H100, compute capability 9.0, driver for CUDA 13.0)".
    pub fn describe(&self, ctx: &CudaContext) -> String {
        let mut name = [0; 256];
        // SAFETY: the buffer has the stated size. On failure the name stays empty.
        let _ = unsafe { (self.driver.cuDeviceGetName)(&mut name, 256, ctx.cu_device()) };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let Device { capability, driver, .. } = self.device;
        format!("GPU {} ({name}, compute capability {capability}, driver for CUDA {driver})", ctx.ordinal())
    }
}
