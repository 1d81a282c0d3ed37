//! What users see of the code that the driver has loaded into a context.

use super::{LoadOptions, LoadedModule};
use crate::contexts::{Context, InContext};
use crate::error::{Error, Result};
use cuda_image::{Image, KernelInfo};
use std::path::Path;
use std::sync::Arc;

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
    pub(crate) loaded: Arc<LoadedModule>,
    pub(crate) ctx: Context,
}

impl Module {
    /// A module that is unloaded with its last handle.
    pub(crate) fn owning(ctx: Context, mut loaded: LoadedModule) -> Self {
        loaded.unload_from = Some(ctx.clone());
        Self { ctx, loaded: loaded.into() }
    }

    /// Loads a fatbin, a cubin or PTX. It is checked first, since the driver would read past a truncated one.
    pub fn from_bytes(ctx: impl InContext, bytes: &[u8], options: LoadOptions) -> Result<Self> {
        Self::load(ctx.__context()?, "the given bytes", bytes, options)
    }

    /// Like [`from_bytes`](Self::from_bytes), from a file.
    pub fn from_path(ctx: impl InContext, path: impl AsRef<Path>, options: LoadOptions) -> Result<Self> {
        let label = path.as_ref().display().to_string();
        let bytes = std::fs::read(path).map_err(Error::unreadable(&label))?;
        Self::load(ctx.__context()?, &label, &bytes, options)
    }

    fn load(ctx: Context, label: &str, bytes: &[u8], options: LoadOptions) -> Result<Self> {
        let loaded = super::bytes(&ctx, label, bytes, &[], options.with_environment())?;
        Ok(Self::owning(ctx, loaded))
    }

    /// The image that was chosen.
    pub fn image(&self) -> Image {
        self.loaded.image
    }

    /// Its kernels. Those that come from no bundle are typed as far as their mangled names and parameter sizes allow.
    pub fn kernels(&self) -> &[KernelInfo] {
        self.loaded.catalog.kernels()
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the {} of {} on GPU {}", self.image(), self.loaded.catalog.label, self.loaded.gpu.ordinal)
    }
}
