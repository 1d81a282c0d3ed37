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
use crate::driver::Code;
use crate::error::{Error, Result, bail};

use cudarc::driver::{CudaContext, CudaStream, SyncOnDrop};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::Arc;

impl Function {
    /// Launches with cudarc's ordering across streams, and with no allocation.
    ///
    /// # Safety
    ///
    /// The slots must have the kernel's parameter types, and the kernel must be sound with their values.
    #[inline(always)]
    pub(crate) unsafe fn launch_slots<'a, const N: usize>(
        &self,
        stream: &'a CudaStream,
        config: &LaunchConfig,
        mut slots: [Slot<'a>; N],
    ) -> Result<()> {
        // Most launches use no event. They take the short way, which is inlined whole so that the slots never exist in
        // memory and the calls on buffers are direct.
        let ctx = stream.context();
        let mut is_plain = Arc::ptr_eq(ctx, self.context()) && !ctx.is_managing_stream_synchronization();
        for slot in &slots {
            is_plain &= slot.buffer.is_none() || (slot.context == Arc::as_ptr(ctx) && !slot.is_unified);
        }
        if !is_plain {
            let (mut slots, config, mut held) = (slots, *config, [const { (0, None) }; N]);
            // SAFETY: passed on from the caller.
            return unsafe {
                self.launch_ordered(stream, &config, &mut slots, &mut held, &mut [std::ptr::null_mut(); N])
            };
        }
        let Some(plan) = self.plan(config)? else { return Ok(()) };
        let (mut addresses, mut pointers) = ([0u64; N], [std::ptr::null_mut(); N]);
        for index in 0..N {
            pointers[index] = match slots[index].buffer.take() {
                Some(buffer) => {
                    addresses[index] = ManuallyDrop::new(buffer.wait(stream)).0;
                    (&raw mut addresses[index]).cast()
                }
                None => slots[index].value.cast_mut(),
            };
        }
        // cudarc's way to bind takes an atomic swap.
        if !self.gpu().is_current(ctx) {
            ctx.bind_to_thread()?;
        }
        // SAFETY: the context is current, the pointers lead to live values, and the caller vouches for the rest.
        let code = unsafe { plan.launch(self, stream.cu_stream(), pointers.as_mut_ptr()) };
        if code.0 == 0 { Ok(()) } else { Err(self.explain(code, &plan)) }
    }

    /// `held` and `pointers` are room for each argument's device address and guard, and for where its value is.
    #[inline(never)]
    unsafe fn launch_ordered<'a>(
        &self,
        stream: &'a CudaStream,
        config: &LaunchConfig,
        slots: &mut [Slot<'a>],
        held: &mut [(u64, Option<SyncOnDrop<'a>>)],
        pointers: &mut [*mut c_void],
    ) -> Result<()> {
        let ctx = stream.context();
        check_same(self.context(), ctx, || format!("the stream for `{}`", self.name()))?;
        for (index, slot) in slots.iter().enumerate().filter(|(_, slot)| slot.context != Arc::as_ptr(ctx)) {
            // SAFETY: it is null, or the context of a buffer that the slot borrows.
            unsafe { slot.context.as_ref() }.map_or(Ok(()), |other| self.check_stranger(ctx, other, index))?;
        }
        let Some(plan) = self.plan(config)? else { return Ok(()) };

        ctx.bind_to_thread()?;
        for ((slot, held), pointer) in slots.iter_mut().zip(&mut *held).zip(&mut *pointers) {
            *pointer = slot.buffer.take().map_or(slot.value.cast_mut(), |buffer| {
                let (address, guard) = buffer.wait(stream);
                *held = (address, Some(guard));
                (&raw mut held.0).cast()
            });
        }
        // cudarc only stores the failure of a wait, or of a record below.
        let waited = ctx.check_err().map_err(Error::from);
        // SAFETY: the context is current, the pointers lead to live values, and the caller vouches for the rest.
        let launched =
            waited.and_then(|()| match unsafe { plan.launch(self, stream.cu_stream(), pointers.as_mut_ptr()) } {
                Code(0) => Ok(()),
                code => Err(self.explain(code, &plan)),
            });
        for guard in held.iter_mut().filter_map(|(_, guard)| guard.take()) {
            // If nothing was queued, a record would only hide the events of earlier work.
            if launched.is_ok() { drop(guard) } else { std::mem::forget(guard) }
        }
        launched.and_then(|()| Ok(ctx.check_err()?))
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
