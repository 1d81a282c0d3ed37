//! Gets contexts, and asks the driver what their GPUs can do.
//!
//! [`context`] turns a GPU's ordinal into its primary context. [`Gpu`] takes a context, and holds the compute
//! capability and the limits that images are chosen by and launches are checked against.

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

    let driver = driver()?;
    // SAFETY: the call has no preconditions.
    unsafe { (driver.cuInit)(0) }.check("start the NVIDIA driver")?;
    let mut count = 0;
    // SAFETY: the call only writes the count.
    unsafe { (driver.cuDeviceGetCount)(&mut count) }.check("count the GPUs")?;
    if ordinal >= count as usize {
        bail!(NoDevice, "there is no GPU {ordinal}: the driver finds {count}; check CUDA_VISIBLE_DEVICES");
    }
    let ctx = CudaContext::new(ordinal)?;
    live.insert(ordinal, Arc::downgrade(&ctx));
    Ok(ctx)
}

/// Fails unless `other` is the same context of the driver's as `own`. `describe` names what `other` belongs to.
#[inline]
pub fn check_same_context(own: &CudaContext, other: &CudaContext, describe: impl Fn() -> String) -> Result<()> {
    if own.cu_ctx() != other.cu_ctx() {
        let own = own.ordinal();
        let other = other.ordinal();
        bail!(
            WrongContext,
            "{} belongs to another context (on GPU {other}) than the handle (on GPU {own}); get the handle from that \
             context",
            describe()
        );
    }
    Ok(())
}

/// Makes the context current in a destructor, which cannot return an error.
///
/// Binding would take an error that cudarc has put off. That error, or else the failure to bind, is stored for the next
/// call to report.
pub fn bind_for_drop(ctx: &CudaContext) {
    let pending = ctx.check_err();
    let bound = ctx.bind_to_thread();
    ctx.record_err(pending.and(bound));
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
        let query = |attribute| device_attribute(driver, ctx, attribute);
        let major = query(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? as u32;
        let minor = query(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)? as u32;
        Ok(Self {
            driver,
            device: Device::new(Capability::new(major, minor), driver.version()?),
            max_grid: [
                query(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                query(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                query(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ],
            max_block: [
                query(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                query(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                query(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
            max_shared_bytes: query(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            multiprocessors: query(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            has_clusters: query(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)? != 0,
        })
    }

    /// Whether the context is this thread's current one.
    #[inline]
    pub fn is_current(&self, ctx: &CudaContext) -> bool {
        let mut current = std::ptr::null_mut();
        // SAFETY: the call only writes the handle.
        let code = unsafe { (self.driver.cuCtxGetCurrent)(&mut current) };
        code.is_success() && current == ctx.cu_ctx()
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

fn device_attribute(driver: &Driver, ctx: &CudaContext, attribute: CUdevice_attribute) -> Result<usize> {
    let mut value = 0;
    // SAFETY: the call only writes the value.
    let code = unsafe { (driver.cuDeviceGetAttribute)(&mut value, attribute, ctx.cu_device()) };
    code.check("ask for the GPU's properties")?;
    Ok(value as usize)
}
