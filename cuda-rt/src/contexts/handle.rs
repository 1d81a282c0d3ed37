//! A context of the driver's, together with whatever keeps it alive.

use crate::driver::Driver;
use crate::driver::handles::CUcontext;
use crate::error::{Result, driver};
use std::any::Any;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};

/// A value of any runtime that keeps a context alive.
pub type Owner = Arc<dyn Any + Send + Sync>;

/// A context that is alive for as long as this value is used.
pub struct Context {
    raw: CUcontext,
    /// Without one, the user has promised to keep the context alive.
    pub(crate) owner: Option<Owner>,
    /// Whether dropping the owner destroys the context. A primary context can have several owners.
    pub(crate) ends_with_owner: bool,
    /// Where an adapter can keep its own type for the context, in order to lend it out.
    #[cfg_attr(not(feature = "cudarc"), expect(dead_code, reason = "no adapter needs it"))]
    pub(crate) adapted: OnceLock<Box<dyn Any + Send + Sync>>,
}

// SAFETY: a context may be used from any thread.
unsafe impl Send for Context {}
// SAFETY: the driver's calls are thread-safe.
unsafe impl Sync for Context {}
// The owner is only kept, so a panic cannot leave it half changed.
impl UnwindSafe for Context {}
impl RefUnwindSafe for Context {}

/// Says which context to work in: a stream, one of cudarc's contexts, or the ordinal of a GPU for its primary context.
#[diagnostic::on_unimplemented(
    note = "pass `&stream`, a `&Arc<CudaContext>`, or a GPU's ordinal as `usize`",
    note = "cudarc's types need the feature `cudarc` of `cuda-bundle-rt`, and cudarc 0.19"
)]
pub trait InContext {
    #[doc(hidden)]
    fn __context(self) -> Result<Context>;
}

impl Context {
    /// # Safety
    ///
    /// `raw` must be a context that lives as long as the result and its clones.
    #[inline]
    pub(crate) unsafe fn new(raw: CUcontext, owner: Option<Owner>) -> Self {
        Self { raw, owner, ends_with_owner: false, adapted: OnceLock::new() }
    }

    #[inline]
    pub(crate) fn raw(&self) -> CUcontext {
        self.raw
    }

    /// A number that no other context of this process has had, as its handle may have been.
    #[inline]
    pub(crate) fn id(&self) -> Result<u64> {
        let mut id = 0;
        // SAFETY: the context is alive, and the call only writes the number.
        unsafe { (driver()?.cuCtxGetId)(self.raw, &mut id) }.check("identify the context")?;
        Ok(id)
    }

    /// Makes it this thread's current context.
    #[inline]
    pub(crate) fn bind(&self) -> Result<&'static Driver> {
        // SAFETY: the context is alive.
        unsafe { bind(self.raw) }
    }
}

impl Clone for Context {
    #[inline]
    fn clone(&self) -> Self {
        Self { owner: self.owner.clone(), adapted: OnceLock::new(), ..*self }
    }
}

/// This thread's current context, or null.
#[inline]
pub fn current(driver: &Driver) -> CUcontext {
    let mut current = std::ptr::null_mut();
    // SAFETY: the call only writes the handle, which stays null if it fails.
    let _ = unsafe { (driver.cuCtxGetCurrent)(&mut current) };
    current
}

/// Makes a context this thread's current one.
///
/// # Safety
///
/// The context must be alive.
#[inline]
pub unsafe fn bind(context: CUcontext) -> Result<&'static Driver> {
    let driver = driver()?;
    if current(driver) != context {
        // SAFETY: passed on from the caller.
        unsafe { (driver.cuCtxSetCurrent)(context) }.check("make a context current")?;
    }
    Ok(driver)
}
