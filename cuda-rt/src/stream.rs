//! The streams that work is queued on.

use crate::contexts::{self, Context, InContext, Owner};
use crate::driver::handles::{CUcontext, CUstream};
use crate::driver::numbers::{LEGACY_STREAM, PER_THREAD_STREAM};
use crate::driver::{Driver, ResultCode};
use crate::error::{Result, bail, driver};
use std::ffi::c_void;
use std::rc::Rc;
use std::sync::Arc;

/// A stream of any runtime, on which kernels are launched, host functions called and variables copied.
///
/// [`RawStream`] implements it, and so does cudarc's `CudaStream`. `docs/runtimes.md` in the repository has two more.
///
/// # Safety
///
/// The stream that [`raw`](Self::raw) gives must be alive while this value is borrowed. Its context must be alive while the
/// [`owner`](Self::owner) is, or else outlive every handle that is got with this stream, and all that is got from those.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a stream that `cuda_rt` knows",
    note = "cudarc's streams need the feature `cudarc` of `cuda-bundle-rt`, and cudarc 0.19",
    note = "for any other, pass a `cuda_rt::RawStream` or implement `cuda_rt::Stream`"
)]
pub unsafe trait Stream {
    /// The driver's stream.
    fn raw(&self) -> Result<RawStream>;

    /// What keeps the stream's context alive. A handle that is got with this stream holds on to it.
    fn owner(&self) -> Option<Arc<dyn std::any::Any + Send + Sync>> {
        None
    }

    /// Whether a module's variables, and what a host function queues elsewhere, are ordered with this stream.
    fn is_ordered(&self) -> bool {
        true
    }

    #[doc(hidden)]
    fn __before_call(&self) -> Result<()> {
        Ok(())
    }

    /// Where work is written down, if this is a graph's recorder.
    #[doc(hidden)]
    #[inline]
    fn __lane(&self) -> Option<&dyn std::any::Any> {
        None
    }

    #[doc(hidden)]
    fn __stream_context(&self) -> Result<Context> {
        // SAFETY: the implementer vouches for the context's life.
        Ok(unsafe { Context::new(self.raw()?.context, self.owner()) })
    }
}

/// A borrowed `CUstream` or `cudaStream_t`. It orders nothing, so a launch on it costs what the driver's does.
///
/// ```no_run
/// use cuda_rt::{Bundle, LaunchConfig, MutPtr, RawStream};
///
/// // The bundle has `__global__ void fill(unsigned n, float *out)`.
/// unsafe fn fill(bundle: &Bundle, handle: *mut std::ffi::c_void, address: u64) -> cuda_rt::Result<()> {
///     let stream = unsafe { RawStream::new(handle)? };
///     let fill = bundle.kernel::<(u32, MutPtr<f32>)>(&stream, "fill")?;
///     unsafe { fill.launch(&stream, LaunchConfig::elements(64), (64, MutPtr::from_raw(address))) }
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RawStream {
    pub(crate) handle: CUstream,
    pub(crate) context: CUcontext,
}

/// Tells a stream from every other, even one that gets the same handle later.
#[derive(Clone, Copy, PartialEq)]
pub struct StreamId(u64);

// SAFETY: a stream may be used from any thread.
unsafe impl Send for RawStream {}
// SAFETY: the driver's calls are thread-safe.
unsafe impl Sync for RawStream {}

impl RawStream {
    /// Borrows a stream, and asks the driver for its context. That of a default stream, such as null, is the current one.
    ///
    /// # Safety
    ///
    /// The stream must be alive whenever the result is used, and its context whenever a handle that was got with it is. You
    /// order the work on it with that on other streams, also where they share a module's variables.
    #[inline]
    pub unsafe fn new(handle: *mut c_void) -> Result<Self> {
        let mut context = std::ptr::null_mut();
        // SAFETY: the caller vouches for the stream, and the call only writes the handle.
        let code = unsafe { (driver()?.cuStreamGetCtx)(handle.cast(), &mut context) };
        if handle.addr() <= PER_THREAD_STREAM
            && matches!(code, ResultCode::INVALID_CONTEXT | ResultCode::NOT_INITIALIZED)
        {
            bail!(
                WrongContext,
                "a default stream is that of the current context, and this thread has none; call `cudaSetDevice` or \
                 `cuCtxSetCurrent` first"
            );
        }
        code.check("ask for a stream's context")?;
        Ok(Self { handle: handle.cast(), context })
    }

    /// Like [`new`](Self::new), for a caller that knows the `CUcontext`. It does not call the driver.
    ///
    /// # Safety
    ///
    /// As for `new`, and the stream must be a default one or belong to that context.
    #[inline]
    pub const unsafe fn in_context(handle: *mut c_void, context: *mut c_void) -> Self {
        Self { handle: handle.cast(), context: context.cast() }
    }

    /// The `CUstream` or `cudaStream_t`.
    #[inline]
    pub const fn handle(self) -> *mut c_void {
        self.handle.cast()
    }

    /// The handle, with the one name for the legacy default stream that no compiler option changes.
    #[inline]
    pub(crate) fn explicit_handle(self) -> CUstream {
        if self.handle.is_null() { std::ptr::without_provenance_mut(LEGACY_STREAM) } else { self.handle }
    }

    /// Whether it is the default stream that all threads share.
    #[inline]
    pub(crate) fn is_legacy(self) -> bool {
        self.handle.addr() <= LEGACY_STREAM
    }

    /// Makes its context current.
    #[inline]
    pub(crate) fn bind(self) -> Result<&'static Driver> {
        // SAFETY: whoever made this value has vouched for the context.
        unsafe { contexts::bind(self.context) }
    }

    /// Whether work on it is being recorded as a graph. Its context must be current.
    pub(crate) fn is_capturing(self, driver: &Driver) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the stream is alive, and the call only writes the status.
        unsafe { (driver.cuStreamIsCapturing)(self.handle, &mut status) }.check("ask for a stream's state")?;
        Ok(status != 0)
    }

    /// The number that no other stream ever has. It must not be capturing, and its context must be current.
    ///
    /// The per-thread stream has none, since it is another on each thread.
    pub(crate) fn id(self, driver: &Driver) -> Result<Option<StreamId>> {
        if self.handle.addr() == PER_THREAD_STREAM {
            return Ok(None);
        }
        let mut id = 0;
        // SAFETY: the stream is alive, and the call only writes the number.
        unsafe { (driver.cuStreamGetId)(self.explicit_handle(), &mut id) }.check("identify a stream")?;
        Ok(Some(StreamId(id)))
    }

    /// Waits on the host for its work. Its context must be current.
    pub(crate) fn synchronize(self, driver: &Driver) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { (driver.cuStreamSynchronize)(self.handle) }.check("wait for a stream")
    }

    /// Fails unless it belongs to `context`, as `other` does. `describe` names the two.
    #[inline]
    pub(crate) fn check_context(self, context: CUcontext, describe: impl Fn() -> String) -> Result<()> {
        if self.context != context {
            bail!(
                WrongContext,
                "{} belongs to another context than the stream; take both from one context",
                describe()
            );
        }
        Ok(())
    }
}

// SAFETY: whoever made this value has vouched for the stream and its context.
unsafe impl Stream for RawStream {
    #[inline]
    fn raw(&self) -> Result<RawStream> {
        Ok(*self)
    }

    #[inline]
    fn is_ordered(&self) -> bool {
        false
    }
}

/// Lets each pointer to a stream be passed for one.
macro_rules! pointers_to_streams {
    ($($pointer:ty),*) => {$(
        // SAFETY: it keeps the stream that it points to alive.
        #[diagnostic::do_not_recommend]
        unsafe impl<S: Stream + ?Sized> Stream for $pointer {
            #[inline]
            fn raw(&self) -> Result<RawStream> {
                S::raw(self)
            }

            fn owner(&self) -> Option<Owner> {
                S::owner(self)
            }

            #[inline]
            fn is_ordered(&self) -> bool {
                S::is_ordered(self)
            }

            #[inline]
            fn __before_call(&self) -> Result<()> {
                S::__before_call(self)
            }

            #[inline]
            fn __lane(&self) -> Option<&dyn std::any::Any> {
                S::__lane(self)
            }

            #[inline]
            fn __stream_context(&self) -> Result<Context> {
                S::__stream_context(self)
            }
        }
    )*};
}

pointers_to_streams!(&S, &mut S, Box<S>, Rc<S>, Arc<S>);

#[diagnostic::do_not_recommend]
impl<S: Stream + ?Sized> InContext for &S {
    #[inline]
    fn __context(self) -> Result<Context> {
        self.__stream_context()
    }
}
