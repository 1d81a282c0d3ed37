//! The driver's own handles, for code that calls it directly.
//!
//! Each is a raw pointer. With the feature `cudarc` they are cudarc's types, so name them from here or use `cast`, and your code
//! compiles whether or not another crate turns that on.

#[cfg(not(feature = "cudarc"))]
pub use crate::driver::handles::{CUfunction, CUlinkState, CUmodule, CUstream};
#[cfg(feature = "cudarc")]
pub use crate::for_cudarc::{CUfunction, CUlinkState, CUmodule, CUstream};

use crate::launch::Slot;
use crate::load::PendingLink;
use crate::{ConstPtr, Function, HostArg, InContext, Linker, LoadOptions, Module, MutPtr, RawStream, Result, Void};

impl Function {
    /// The driver's handle, which is valid while this value lives.
    pub fn as_raw(&self) -> CUfunction {
        self.raw().cast()
    }
}

impl Module {
    /// The driver's handle, which is valid while this value lives.
    pub fn as_raw(&self) -> CUmodule {
        self.loaded.raw.cast()
    }
}

impl Linker {
    /// Takes over a link that was started elsewhere, and destroys it when dropped. Its logs are not read.
    ///
    /// # Safety
    ///
    /// `raw` must be a pending link in `ctx` that nothing else uses or destroys, and the options that it was created
    /// with must outlive the result. If this fails, the link stays the caller's.
    pub unsafe fn from_raw(ctx: impl InContext, raw: CUlinkState) -> Result<Self> {
        // SAFETY: the caller promises more than is needed.
        let mut linker = unsafe { Self::borrow_raw(ctx, raw) }?;
        linker.link.is_owned = true;
        Ok(linker)
    }

    /// Like [`from_raw`](Self::from_raw), but the caller destroys the link.
    ///
    /// # Safety
    ///
    /// `raw` must be a pending link in `ctx` that outlives the result, and that nothing else uses meanwhile.
    pub unsafe fn borrow_raw(ctx: impl InContext, raw: CUlinkState) -> Result<Self> {
        // SAFETY: passed on from the caller.
        let link = unsafe { PendingLink::borrow(ctx.__context()?, raw.cast()) }?;
        Ok(Self::of_link(link, LoadOptions::default()))
    }

    /// The driver's handle, which is valid while this value lives.
    pub fn as_raw(&self) -> CUlinkState {
        self.link.raw.cast()
    }
}

/// Lets a stream be passed to a host function, whose parameter for it has one of several types.
macro_rules! streams {
    ($($arg:ty),* => $handle:ident) => {$(
        streams!(@as CallsStream, $arg, $handle, ConstPtr<Void>, MutPtr<Void>, i64, u64, isize, usize);
        streams!(@as Address, $arg, $handle, CUstream);
    )*};
    (@as $slot:ident, $arg:ty, $handle:ident, $($param:ty),*) => {$(
        // SAFETY: the parameter has the 64 bits of a stream's handle.
        #[diagnostic::do_not_recommend]
        unsafe impl HostArg<$param> for $arg {
            #[inline]
            fn __host_slot(&mut self) -> Slot<'_> {
                Slot::$slot(self.$handle() as u64)
            }
        }
    )*};
}

streams!(RawStream, &RawStream => handle);
#[cfg(feature = "cudarc")]
streams!(&crate::for_cudarc::CudaStream, &std::sync::Arc<crate::for_cudarc::CudaStream> => cu_stream);
