//! Finds a GPU by its ordinal, and holds its primary context where no adapter does.

use crate::driver::Driver;
use crate::error::{Result, bail, driver};

/// Starts the driver, and fails unless it has this GPU.
pub fn find_gpu(ordinal: usize) -> Result<&'static Driver> {
    let driver = driver()?;
    // SAFETY: the call has no preconditions.
    unsafe { (driver.cuInit)(0) }.check("start the NVIDIA driver")?;
    let mut count = 0;
    // SAFETY: the call only writes the count.
    unsafe { (driver.cuDeviceGetCount)(&mut count) }.check("count the GPUs")?;
    if ordinal >= count as usize {
        bail!(NoDevice, "there is no GPU {ordinal}: the driver finds {count}; check CUDA_VISIBLE_DEVICES");
    }
    Ok(driver)
}

#[cfg(not(feature = "cudarc"))]
mod retained {
    use crate::contexts::handle::{Context, InContext};
    use crate::driver::Driver;
    use crate::error::Result;
    use std::ffi::c_int;
    use std::sync::Arc;

    /// One count on a GPU's primary context.
    struct Retained {
        driver: &'static Driver,
        device: c_int,
    }

    impl Drop for Retained {
        fn drop(&mut self) {
            // SAFETY: this value has a count to give back.
            let _ = unsafe { (self.driver.cuDevicePrimaryCtxRelease_v2)(self.device) };
        }
    }

    impl InContext for usize {
        fn __context(self) -> Result<Context> {
            let driver = super::find_gpu(self)?;
            let (mut device, mut raw) = (0, std::ptr::null_mut());
            // SAFETY: the calls only write the two handles, and the owner gives the count back.
            unsafe {
                (driver.cuDeviceGet)(&mut device, self as c_int).check("find the GPU")?;
                (driver.cuDevicePrimaryCtxRetain)(&mut raw, device).check("start the GPU's primary context")?;
                Ok(Context::new(raw, Some(Arc::new(Retained { driver, device }))))
            }
        }
    }
}
