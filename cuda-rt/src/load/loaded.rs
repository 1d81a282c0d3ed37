//! Gives one image to the driver, and holds the module that comes back.

use super::staging::Staging;
use super::{Catalog, FixedBlock, LoadOptions, Payload, RawOptions, ResolvedKernel};
use crate::contexts::{Context, Gpu};
use crate::driver::handles::CUmodule;
use crate::error::{Error, Result};
use crate::order::VariableOrder;
use crate::sync::unpoisoned;
use cuda_image::__private::Writers;
use cuda_image::{EntryKind, Image};
use std::any::Any;
use std::collections::HashMap;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex, OnceLock};

/// What all the clones of a [`Module`](super::Module) share. A bundle's does not keep its context alive, so the bundle can keep it.
pub struct LoadedModule {
    pub raw: CUmodule,
    pub gpu: Gpu,
    pub image: Image,
    pub options: LoadOptions,
    pub catalog: Arc<Catalog>,
    /// In the catalog's order.
    pub functions: Vec<OnceLock<ResolvedKernel>>,
    /// By the kernel's symbol.
    pub fixed_blocks: HashMap<String, FixedBlock>,
    pub variable_order: VariableOrder,
    pub staging: Mutex<Staging>,
    /// The context to unload it from, unless it stays as long as its context does.
    pub unload_from: Option<Context>,
    /// The driver loads kernels lazily, and does not promise to have copied this.
    #[cfg_attr(not(feature = "cudarc-module"), expect(dead_code, reason = "it is only kept"))]
    pub payload: Payload,
    /// Where an adapter can keep its own type for the module.
    #[cfg_attr(not(feature = "cudarc-module"), expect(dead_code, reason = "no adapter needs it"))]
    pub adapted: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// An image that has been chosen and checked.
pub struct ToLoad {
    pub gpu: Gpu,
    pub catalog: Arc<Catalog>,
    pub writers: Writers,
    pub image: Image,
    pub payload: Payload,
    pub options: LoadOptions,
}

/// A way to give an image to the driver. The context is current.
pub type Loader<'a> = &'a dyn Fn(ToLoad) -> Result<LoadedModule>;

// SAFETY: the driver's handles may be used from any thread that has made their context current.
unsafe impl Send for LoadedModule {}
// SAFETY: the driver's calls are thread-safe.
unsafe impl Sync for LoadedModule {}
// What an adapter keeps is set once, so a panic cannot leave it half changed.
impl UnwindSafe for LoadedModule {}
impl RefUnwindSafe for LoadedModule {}

impl LoadedModule {
    /// The usual [`Loader`].
    pub fn new(to_load: ToLoad) -> Result<Self> {
        let ToLoad { gpu, catalog, image, payload, options, .. } = &to_load;
        let mut jit = match image.kind {
            EntryKind::Sass => RawOptions::with_short_logs(options.jit)?,
            _ => RawOptions::with_logs(options.jit)?,
        };
        let mut raw = std::ptr::null_mut();
        let arrays = jit.arrays();
        // SAFETY: the payload is whole and aligned, and the options outlive the call.
        let code = unsafe {
            (gpu.driver.cuModuleLoadDataEx)(&mut raw, payload.as_ptr(), arrays.count, arrays.keys, arrays.values)
        };
        if !code.is_success() {
            let action = format!("load the {image} of {} on {}", catalog.label, gpu.describe());
            return Err(Error::from_code(code.0, action).with_log(jit.error_log()));
        }
        Ok(Self::of_raw(raw, to_load))
    }

    /// The module that the driver has made of the image. It stays as long as its context does.
    pub fn of_raw(raw: CUmodule, ToLoad { gpu, catalog, writers, image, payload, options }: ToLoad) -> Self {
        Self {
            raw,
            gpu,
            image,
            options,
            functions: std::iter::repeat_with(OnceLock::new).take(catalog.len).collect(),
            catalog,
            fixed_blocks: HashMap::new(),
            variable_order: VariableOrder::new(writers),
            staging: Mutex::default(),
            unload_from: None,
            payload,
            adapted: OnceLock::new(),
        }
    }
}

impl Drop for LoadedModule {
    fn drop(&mut self) {
        let Some(Ok(driver)) = self.unload_from.as_ref().map(Context::bind) else { return };
        // SAFETY: the context is alive, and no handle is left. The driver waits for the work that is still queued.
        let _ = unsafe { (driver.cuModuleUnload)(self.raw) };
        self.variable_order.release(driver);
        unpoisoned(self.staging.get_mut()).release(driver);
    }
}
