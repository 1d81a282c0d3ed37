//! The driver's linker, which joins relocatable images into one cubin.

use super::rank::ImageGroup;
use super::{JitOptions, Payload, RawOptions};
use crate::contexts::{Context, Gpu};
use crate::driver::handles::CUlinkState;
use crate::driver::numbers::LinkInput;
use crate::error::{Error, Result};
use cuda_image::__private::{demangle_words, list};
use cuda_image::FileKind;
use std::ffi::CString;
use std::time::{Duration, Instant};

/// A link that has been started.
pub struct PendingLink {
    pub raw: CUlinkState,
    /// Whether dropping this value destroys the link.
    pub is_owned: bool,
    pub ctx: Context,
    pub gpu: Gpu,
    /// The driver writes to these until the link is destroyed.
    pub jit: RawOptions,
    pub input_names: Vec<String>,
    pub time_in_driver: Duration,
}

// SAFETY: a link may be used from any one thread that has made its context current, as each method does.
unsafe impl Send for PendingLink {}

impl PendingLink {
    pub fn start(ctx: Context, jit: JitOptions) -> Result<Self> {
        let mut link = Self::new(ctx, std::ptr::null_mut(), RawOptions::with_logs(jit)?)?;
        let arrays = link.jit.arrays();
        // SAFETY: the arrays and logs stay where they are until the link is destroyed.
        let code =
            unsafe { (link.gpu.driver.cuLinkCreate_v2)(arrays.count, arrays.keys, arrays.values, &mut link.raw) };
        code.check("start a link")?;
        link.is_owned = true;
        Ok(link)
    }

    /// # Safety
    ///
    /// `raw` must be a pending link in `ctx` that outlives the result, and that nothing else uses meanwhile.
    pub unsafe fn borrow(ctx: Context, raw: CUlinkState) -> Result<Self> {
        Self::new(ctx, raw, RawOptions::new(JitOptions::default())?)
    }

    fn new(ctx: Context, raw: CUlinkState, jit: RawOptions) -> Result<Self> {
        let gpu = Gpu::bind(&ctx)?;
        Ok(Self { raw, is_owned: false, ctx, gpu, jit, input_names: Vec::new(), time_in_driver: Duration::ZERO })
    }

    /// Adds every image of the group.
    pub fn add_group(&mut self, name: &str, group: &ImageGroup<'_>, jit: JitOptions) -> Result<()> {
        for candidate in &group.members {
            let payload = candidate.payload(&self.gpu, name)?;
            self.add(name, &payload, jit)?;
        }
        Ok(())
    }

    pub fn add(&mut self, name: &str, payload: &Payload, jit: JitOptions) -> Result<()> {
        let kind = match payload.kind {
            FileKind::Cubin => LinkInput::Cubin,
            FileKind::Ptx => LinkInput::Ptx,
            FileKind::Fatbin => LinkInput::Fatbin,
            FileKind::Object => LinkInput::Object,
            _ => LinkInput::Library,
        };
        let c_name = CString::new(name.replace('\0', "?")).unwrap_or_default();
        let mut raw_options = RawOptions::new(jit)?;
        let arrays = raw_options.arrays();

        let driver = self.ctx.bind()?;
        let start = Instant::now();
        // SAFETY: the link is pending, the payload has the stated length, and the driver keeps none of the arguments.
        let code = unsafe {
            (driver.cuLinkAddData_v2)(
                self.raw,
                kind,
                payload.as_ptr(),
                payload.len,
                c_name.as_ptr(),
                arrays.count,
                arrays.keys,
                arrays.values,
            )
        };
        self.time_in_driver += start.elapsed();
        self.input_names.push(name.to_owned());
        code.check(format_args!("add {name} to a link")).map_err(|error| self.with_log(error))
    }

    /// Links the inputs, and gives the cubin.
    pub fn complete(&mut self) -> Result<&[u8]> {
        let driver = self.ctx.bind()?;
        let mut cubin = std::ptr::null();
        let mut len = 0;
        let start = Instant::now();
        // SAFETY: the link is pending.
        let code = unsafe { (driver.cuLinkComplete)(self.raw, &mut cubin, &mut len) };
        self.time_in_driver += start.elapsed();
        // An input with several images is listed once for each.
        self.input_names.dedup();
        let inputs = list(&self.input_names);
        code.check(format_args!("link {inputs}")).map_err(|error| self.with_log(error))?;
        // SAFETY: the driver has just returned these bytes, which last until the link is destroyed.
        Ok(unsafe { std::slice::from_raw_parts(cubin, len) })
    }

    fn with_log(&self, error: Error) -> Error {
        error.with_log(demangle_words(&self.jit.error_log()))
    }
}

impl Drop for PendingLink {
    fn drop(&mut self) {
        if self.is_owned
            && let Ok(driver) = self.ctx.bind()
        {
            // SAFETY: the link is ours, and its context and options are still alive.
            let _ = unsafe { (driver.cuLinkDestroy)(self.raw) };
        }
    }
}
