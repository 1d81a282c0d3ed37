//! Launching.

mod arg;
mod capture;
mod config;
mod kernel;
mod plan;

#[cfg(any(feature = "f16", feature = "f8"))]
pub(crate) use arg::by_value;
pub use arg::{Arg, Slot};
pub use capture::capture;
pub use config::{Dim3, LaunchConfig};
pub use kernel::{Args, Kernel};

use crate::Function;
use crate::context::check_same;
use crate::error::{Result, bail};
use arg::Source;
use cudarc::driver::{CudaContext, CudaStream, SyncOnDrop};
use std::ffi::c_void;

impl Function {
    /// Launches with cudarc's ordering across streams, and with no allocation.
    ///
    /// # Safety
    ///
    /// The slots must have the kernel's parameter types, and the kernel must be sound with their values.
    #[inline]
    pub(crate) unsafe fn launch_slots<'a, const N: usize>(
        &self,
        stream: &'a CudaStream,
        config: &LaunchConfig,
        mut slots: [Slot<'a>; N],
    ) -> Result<()> {
        let mut held = [const { (0, None) }; N];
        // SAFETY: passed on from the caller.
        unsafe { self.launch_with(stream, config, &mut slots, &mut held, &mut [std::ptr::null_mut(); N]) }
    }

    /// `held` and `pointers` are room for each argument's device address and guard, and for where its value is.
    unsafe fn launch_with<'a>(
        &self,
        stream: &'a CudaStream,
        config: &LaunchConfig,
        slots: &mut [Slot<'a>],
        held: &mut [(u64, Option<SyncOnDrop<'a>>)],
        pointers: &mut [*mut c_void],
    ) -> Result<()> {
        let ctx = stream.context();
        check_same(self.context(), ctx, || format!("the stream for `{}`", self.name()))?;
        // Asking cudarc for its stored errors takes atomic swaps, which cost 3% of a launch. Only events store any.
        let mut uses_events = ctx.is_managing_stream_synchronization();
        for (index, slot) in slots.iter().enumerate() {
            let Source::Buffer(buffer) = &slot.0 else { continue };
            let is_stranger = !std::ptr::eq(buffer.context(), &**ctx);
            uses_events |= is_stranger || buffer.is_unified();
            if is_stranger {
                self.check_stranger(ctx, buffer.context(), index)?;
            }
        }
        let Some(plan) = self.plan(config)? else { return Ok(()) };
        let stored_error = || if uses_events { ctx.check_err() } else { Ok(()) };

        if !self.gpu().is_current(ctx) {
            ctx.bind_to_thread()?;
        }
        for ((slot, held), pointer) in slots.iter_mut().zip(&mut *held).zip(&mut *pointers) {
            *pointer = match std::mem::replace(&mut slot.0, Source::Value(std::ptr::null())) {
                Source::Value(value) => value.cast_mut(),
                Source::Buffer(buffer) => {
                    let (address, guard) = buffer.wait(stream);
                    *held = (address, Some(guard));
                    (&raw mut held.0).cast()
                }
            };
        }
        // cudarc only stores the failure of a wait, or of a record below.
        stored_error()?;
        // SAFETY: the context is current, the pointers lead to live values, and the caller vouches for the rest.
        let code = unsafe { plan.launch(self, stream.cu_stream(), pointers.as_mut_ptr()) };
        if code.0 != 0 {
            // Nothing was queued, so a record would only hide the events of earlier work.
            held.iter_mut().for_each(|(_, guard)| std::mem::forget(guard.take()));
            return Err(self.explain(code, &plan));
        }
        held.iter_mut().for_each(|(_, guard)| *guard = None);
        Ok(stored_error()?)
    }

    /// Checks a buffer whose `CudaContext` value is not the stream's.
    #[cold]
    fn check_stranger(&self, of_stream: &CudaContext, of_buffer: &CudaContext, index: usize) -> Result<()> {
        let what = || format!("the buffer for `{}` of `{}`", self.info().params()[index].name(), self.name());
        check_same(of_stream, of_buffer, what)?;
        if of_stream.is_managing_stream_synchronization() && !of_buffer.is_managing_stream_synchronization() {
            bail!(
                WrongContext,
                "{} comes from another `CudaContext::new` than the stream, so cudarc would not order work on it; share \
                 one context, as `cuda_rt::context` does",
                what()
            );
        }
        Ok(())
    }
}
