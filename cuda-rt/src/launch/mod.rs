//! Launching.

mod arg;
mod capture;
mod config;
mod kernel;
mod order;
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
use crate::error::Result;
use cudarc::driver::CudaStream;
use order::Held;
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
            let (mut slots, config, mut held) = (slots, *config, [Held::NOTHING; N]);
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

    /// `held` and `pointers` are room for what is kept of each buffer, and for where each argument's value is.
    #[inline(never)]
    unsafe fn launch_ordered<'a>(
        &self,
        stream: &'a CudaStream,
        config: &LaunchConfig,
        slots: &mut [Slot<'a>],
        held: &mut [Held<'a>],
        pointers: &mut [*mut c_void],
    ) -> Result<()> {
        let ctx = stream.context();
        check_same(self.context(), ctx, || format!("the stream for `{}`", self.name()))?;
        let describe =
            |index: usize| format!("the buffer for `{}` of `{}`", self.info().params()[index].name(), self.name());
        for (index, slot) in slots.iter().enumerate() {
            order::check_buffer_context(slot, ctx, || describe(index))?;
        }
        let Some(plan) = self.plan(config)? else { return Ok(()) };

        ctx.bind_to_thread()?;
        for (index, slot) in slots.iter_mut().enumerate() {
            pointers[index] = slot.value.cast_mut();
            if slot.buffer.is_some() {
                held[index] = Held::wait(slot, stream, self.gpu().driver, || describe(index))?;
                pointers[index] = (&raw mut held[index].address).cast();
            }
        }
        // cudarc only stores the failure of a wait.
        ctx.check_err()?;
        // SAFETY: the context is current, the pointers lead to live values, and the caller vouches for the rest.
        match unsafe { plan.launch(self, stream.cu_stream(), pointers.as_mut_ptr()) } {
            Code(0) => held.iter().try_for_each(|held| held.record(stream)),
            // Nothing was queued, so a record would only hide the events of earlier work.
            code => Err(self.explain(code, &plan)),
        }
    }
}
