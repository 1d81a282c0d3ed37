//! Links device code at run time, with the driver's linker.
//!
//! A [`Linker`] is started for a context, and takes relocatable code in several forms (`input`). Completing it gives a
//! [`Linked`], which has one cubin for that context's GPU. This file starts, completes and destroys the link.

mod input;
mod linked;

pub use input::InputOptions;
pub use linked::Linked;

use crate::context::{Gpu, bind_for_drop};
use crate::error::{Error, Result, bail};
use crate::load::{Catalog, RawOptions};
use crate::{JitOptions, LoadOptions};
use cuda_image::__private::{demangle_words, list};
use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUlinkState;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A pending link of relocatable cubins, PTX, fatbins, host objects and static libraries. Dropping it ends the link.
///
/// ```no_run
/// use cuda_rt::{Bundle, InputOptions, Linker, Module};
///
/// // `host` was built with `relocatable(true)`, and calls a function that the plug-in defines.
/// fn link_plugin(host: &Bundle) -> cuda_rt::Result<Module> {
///     let ctx = cuda_rt::context(0)?;
///     let mut linker = Linker::new(&ctx)?;
///     linker.add_bundle(host)?;
///     linker.add_file("plugin.ptx", InputOptions::new())?;
///
///     let linked = linker.complete()?;
///     linked.load()
/// }
/// ```
pub struct Linker {
    raw: CUlinkState,
    /// Whether dropping this value destroys the link.
    owned: bool,
    ctx: Arc<CudaContext>,
    gpu: Gpu,
    options: LoadOptions,
    /// The driver writes to these until the link is destroyed.
    jit: RawOptions,
    input_names: Vec<String>,
    /// The bundles that were added, whose types the linked module keeps.
    bundles: Vec<Arc<Catalog>>,
    /// The time in the driver's calls, for a link whose options we do not have.
    time_in_driver: Duration,
}

// SAFETY: a link may be used from any one thread that has made its context current, as each method does.
unsafe impl Send for Linker {}

impl Linker {
    /// Starts a link for the context's GPU.
    pub fn new(ctx: &Arc<CudaContext>) -> Result<Self> {
        Self::with_options(ctx, LoadOptions::default())
    }

    /// Starts a link with options. The strategy chooses among the entries of each fatbin.
    pub fn with_options(ctx: &Arc<CudaContext>, options: LoadOptions) -> Result<Self> {
        let jit = RawOptions::with_logs(options.jit)?;
        let mut linker = Self::wrap(ctx, std::ptr::null_mut(), options, jit)?;
        let driver = linker.gpu.driver;
        let arrays = linker.jit.arrays();
        // SAFETY: the arrays and logs stay where they are until the link is destroyed.
        let code = unsafe { (driver.cuLinkCreate_v2)(arrays.count, arrays.keys, arrays.values, &mut linker.raw) };
        code.check("start a link")?;
        linker.owned = true;
        Ok(linker)
    }

    /// Takes over a link that was started elsewhere, and destroys it when dropped. Its logs are not read.
    ///
    /// # Safety
    ///
    /// `raw` must be a pending link in `ctx` that nothing else uses or destroys, and the options that it was created
    /// with must outlive the result. If this fails, the link stays the caller's.
    pub unsafe fn from_raw(ctx: &Arc<CudaContext>, raw: CUlinkState) -> Result<Self> {
        // SAFETY: the caller promises more than is needed.
        let mut linker = unsafe { Self::borrow_raw(ctx, raw) }?;
        linker.owned = true;
        Ok(linker)
    }

    /// Like [`from_raw`](Self::from_raw), but the caller destroys the link.
    ///
    /// # Safety
    ///
    /// `raw` must be a pending link in `ctx` that outlives the result, and that nothing else uses meanwhile.
    pub unsafe fn borrow_raw(ctx: &Arc<CudaContext>, raw: CUlinkState) -> Result<Self> {
        let jit = RawOptions::new(JitOptions::default())?;
        Self::wrap(ctx, raw, LoadOptions::default(), jit)
    }

    /// A linker that does not own `raw` yet.
    fn wrap(ctx: &Arc<CudaContext>, raw: CUlinkState, options: LoadOptions, jit: RawOptions) -> Result<Self> {
        Ok(Self {
            raw,
            owned: false,
            ctx: ctx.clone(),
            gpu: Gpu::bind(ctx)?,
            options: options.with_environment(),
            jit,
            input_names: Vec::new(),
            bundles: Vec::new(),
            time_in_driver: Duration::ZERO,
        })
    }

    /// The driver's handle, which is valid while this value lives.
    pub fn as_raw(&self) -> CUlinkState {
        self.raw
    }

    fn with_log(&self, error: Error) -> Error {
        error.with_log(demangle_words(&self.jit.error_log()))
    }

    /// Links the inputs.
    pub fn complete(mut self) -> Result<Linked> {
        // Only a link that was started here asks for the wall time. Any other may have inputs that we have not seen.
        let was_started_here = self.jit.wall_time().is_some();
        if self.input_names.is_empty() && was_started_here {
            bail!(InvalidInput, "there is nothing to link; add an input first");
        }

        self.ctx.bind_to_thread()?;
        let mut cubin = std::ptr::null();
        let mut len = 0;
        let start = Instant::now();
        // SAFETY: the link is pending.
        let code = unsafe { (self.gpu.driver.cuLinkComplete)(self.raw, &mut cubin, &mut len) };
        self.time_in_driver += start.elapsed();
        // An input with several images is listed once for each.
        self.input_names.dedup();
        let inputs = list(&self.input_names);
        code.check(format_args!("link {inputs}")).map_err(|error| self.with_log(error))?;

        // SAFETY: the driver has just returned these bytes, which last until the link is destroyed.
        let cubin = unsafe { std::slice::from_raw_parts(cubin, len) };
        let wall_time = match self.jit.wall_time() {
            Some(reported) if !reported.is_zero() => reported,
            _ => self.time_in_driver,
        };
        Ok(Linked {
            cubin: cubin.to_vec(),
            info_log: self.jit.info_log(),
            wall_time,
            ctx: self.ctx.clone(),
            bundles: std::mem::take(&mut self.bundles),
        })
    }
}

impl Drop for Linker {
    fn drop(&mut self) {
        if self.owned {
            bind_for_drop(&self.ctx);
            // SAFETY: the link is ours, and its context and options are still alive.
            let _ = unsafe { (self.gpu.driver.cuLinkDestroy)(self.raw) };
        }
    }
}

impl std::fmt::Debug for Linker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Linker").field("inputs", &self.input_names).finish_non_exhaustive()
    }
}
