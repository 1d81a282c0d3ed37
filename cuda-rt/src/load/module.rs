//! A module: the code that the driver has loaded into a context.
//!
//! [`LoadedModule`] gives one image to the driver, and holds the module that comes back. [`Module`] is what users see
//! of it. It also keeps the context alive, and finds kernels and variables by name.

use super::{Catalog, FixedBlock, LoadOptions, Payload, RawOptions};
use crate::context::{Gpu, bind_for_drop};
use crate::error::{Error, Result};
use crate::function::ResolvedKernel;
use crate::{DeviceType, Function, Global, Kernel, Signature};
use cuda_image::{EntryKind, Image, KernelInfo};
use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUmodule;
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

/// An image that is loaded in a context. Clones and handles share it, and keep the context alive.
///
/// An embedded bundle's module is unloaded with its context, and any other with its last handle.
///
/// ```no_run
/// use cuda_rt::{Kernel, LoadOptions, Module, MutPtr};
///
/// // The file has `__global__ void fill(unsigned n, float *out)`.
/// fn load_fill() -> cuda_rt::Result<Kernel<(u32, MutPtr<f32>)>> {
///     let ctx = cuda_rt::context(0)?;
///     let module = Module::from_path(&ctx, "plugin.fatbin", LoadOptions::new())?;
///     println!("loaded the {}", module.image());
///
///     // The kernel keeps the module loaded.
///     module.kernel("fill")
/// }
/// ```
#[derive(Clone)]
pub struct Module {
    ctx: Arc<CudaContext>,
    pub(crate) loaded: Arc<LoadedModule>,
}

/// What all the clones of a [`Module`] share. A bundle's does not keep its context alive, so the bundle can keep it.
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
    /// The context to unload it from, unless it stays as long as its context does.
    unload_from: Option<Arc<CudaContext>>,
    /// The driver loads kernels lazily, and does not promise to have copied this.
    #[cfg_attr(not(feature = "cudarc-module"), expect(dead_code, reason = "it is only kept"))]
    pub payload: Payload,
    /// What cudarc's functions are in. That is `raw` if cudarc has loaded it, and otherwise a second module of the payload.
    #[cfg(feature = "cudarc-module")]
    pub of_cudarc: OnceLock<Arc<cudarc::driver::CudaModule>>,
}

/// An image that has been chosen and checked.
pub struct ToLoad {
    pub gpu: Gpu,
    pub catalog: Arc<Catalog>,
    pub image: Image,
    pub payload: Payload,
    pub options: LoadOptions,
}

/// A way to give an image to the driver. The context is current.
pub type Loader = fn(&Arc<CudaContext>, ToLoad) -> Result<LoadedModule>;

// SAFETY: the driver's handles may be used from any thread that has made their context current.
unsafe impl Send for LoadedModule {}
// SAFETY: the driver's calls are thread-safe.
unsafe impl Sync for LoadedModule {}

impl LoadedModule {
    /// The usual [`Loader`].
    pub fn new(ctx: &Arc<CudaContext>, ToLoad { gpu, catalog, image, payload, options }: ToLoad) -> Result<Self> {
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
            let action = format!("load the {image} of {} on {}", catalog.label, gpu.describe(ctx));
            return Err(Error::from_code(code.0, action).with_log(jit.error_log()));
        }
        Ok(Self::of_raw(raw, ToLoad { gpu, catalog, image, payload, options }))
    }

    /// The module that the driver has made of the image. It is left to whoever loaded it to unload it.
    pub fn of_raw(raw: CUmodule, ToLoad { gpu, catalog, image, payload, options }: ToLoad) -> Self {
        Self {
            raw,
            gpu,
            image,
            options,
            functions: std::iter::repeat_with(OnceLock::new).take(catalog.len).collect(),
            catalog,
            fixed_blocks: HashMap::new(),
            unload_from: None,
            payload,
            #[cfg(feature = "cudarc-module")]
            of_cudarc: OnceLock::new(),
        }
    }
}

impl Drop for LoadedModule {
    fn drop(&mut self) {
        if let Some(ctx) = &self.unload_from {
            bind_for_drop(ctx);
            // SAFETY: the context is alive, and no handle is left. The driver waits for kernels that still run.
            let _ = unsafe { (self.gpu.driver.cuModuleUnload)(self.raw) };
        }
    }
}

impl Module {
    #[inline]
    pub(crate) fn new(ctx: Arc<CudaContext>, loaded: Arc<LoadedModule>) -> Self {
        Self { ctx, loaded }
    }

    /// A module that is unloaded with its last handle.
    pub(crate) fn owning(ctx: &Arc<CudaContext>, mut loaded: LoadedModule) -> Self {
        loaded.unload_from = Some(ctx.clone());
        Self::new(ctx.clone(), loaded.into())
    }

    /// Loads a fatbin, a cubin or PTX. It is checked first, since the driver would read past a truncated one.
    pub fn from_bytes(ctx: &Arc<CudaContext>, bytes: &[u8], options: LoadOptions) -> Result<Self> {
        let loaded = super::bytes(ctx, "the given bytes", bytes, &[], options.with_environment())?;
        Ok(Self::owning(ctx, loaded))
    }

    /// Like [`from_bytes`](Self::from_bytes), from a file.
    pub fn from_path(ctx: &Arc<CudaContext>, path: impl AsRef<Path>, options: LoadOptions) -> Result<Self> {
        let label = path.as_ref().display().to_string();
        let bytes = std::fs::read(path).map_err(Error::unreadable(&label))?;
        let loaded = super::bytes(ctx, &label, &bytes, &[], options.with_environment())?;
        Ok(Self::owning(ctx, loaded))
    }

    /// The context that it is loaded in.
    #[inline]
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.ctx
    }

    /// The image that was chosen.
    pub fn image(&self) -> Image {
        self.loaded.image
    }

    /// The driver's handle, which is valid while this value lives.
    pub fn as_raw(&self) -> CUmodule {
        self.loaded.raw
    }

    /// Its kernels. Those that come from no bundle are typed as far as their mangled names and parameter sizes allow.
    pub fn kernels(&self) -> &[KernelInfo] {
        self.loaded.catalog.kernels()
    }

    /// Like [`Bundle::kernel`](crate::Bundle::kernel), in this module.
    pub fn kernel<S: Signature>(&self, name: &str) -> Result<Kernel<S>> {
        let index = self.loaded.catalog.find::<S>(name)?;
        Function::resolve(self.clone(), index, None).map(Kernel::new)
    }

    /// The `__device__` or `__constant__` variable with this symbol. Only its size is checked against `T`.
    ///
    /// A bundle's `const` variable cannot be written. Code that comes from no bundle does not say which are `const`.
    pub fn global<T: DeviceType + Copy>(&self, symbol: &str) -> Result<Global<T>> {
        Global::new(self.clone(), symbol, self.loaded.catalog.variable(symbol), &T::__VALUES)
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the {} of {} on GPU {}", self.image(), self.loaded.catalog.label, self.ctx.ordinal())
    }
}
