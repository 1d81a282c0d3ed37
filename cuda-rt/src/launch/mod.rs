//! Queues a kernel on a stream, or calls a host function that does (`host_call`).
//!
//! A launch comes in as a stream, a [`LaunchConfig`] and one [`Slot`] for each argument. The configuration is checked
//! (`checked`), the stream is made to wait for earlier work on the buffers (`order`), and the driver is given an array
//! with a pointer to each argument. A launch that succeeds allocates nothing.

mod arg;
mod capture;
mod checked;
mod config;
mod host_arg;
mod host_call;
mod kernel;
mod order;

#[cfg(any(feature = "f16", feature = "f8"))]
pub(crate) use arg::by_value;
pub use arg::{Arg, Slot};
pub use capture::capture;
pub use config::{Dim3, LaunchConfig};
pub use host_arg::{Host, HostArg, HostSlot};
pub use host_call::{Callee, Guard, call_host};
pub use kernel::{Args, Kernel};

use crate::Function;
use crate::context::check_same_context;
use crate::error::Result;
use cudarc::driver::CudaStream;
use order::BufferUse;
use std::ffi::c_void;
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
        let mut can_skip_events = Arc::ptr_eq(ctx, self.context()) && !ctx.is_managing_stream_synchronization();
        for slot in &slots {
            can_skip_events &= slot.buffer.is_none() || (slot.context == Arc::as_ptr(ctx) && !slot.is_unified);
        }
        if !can_skip_events {
            // Only these copies are borrowed, so the short way can keep the originals in registers.
            let mut slots = slots;
            let config = *config;
            let mut buffer_uses = [BufferUse::NONE; N];
            let mut pointers = [std::ptr::null_mut(); N];
            // SAFETY: passed on from the caller.
            return unsafe { self.launch_ordered(stream, &config, &mut slots, &mut buffer_uses, &mut pointers) };
        }
        let Some(checked) = self.check_launch(config)? else { return Ok(()) };
        let mut addresses = [0u64; N];
        let mut pointers = [std::ptr::null_mut(); N];
        for index in 0..N {
            pointers[index] = match slots[index].buffer.take() {
                Some(buffer) => {
                    let (address, guard) = buffer.wait(stream);
                    // No event is to be recorded.
                    std::mem::forget(guard);
                    addresses[index] = address;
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
        let code = unsafe { checked.launch(self, stream.cu_stream(), pointers.as_mut_ptr()) };
        if code.is_success() { Ok(()) } else { Err(self.launch_error(code, &checked)) }
    }

    /// Launches after the earlier work on the buffers, and records the events that later work on them waits for.
    ///
    /// `buffer_uses` and `pointers` are room for what is kept of each buffer, and for where each argument's value is.
    ///
    /// # Safety
    ///
    /// The slots must have the kernel's parameter types, and the kernel must be sound with their values.
    #[inline(never)]
    unsafe fn launch_ordered<'a>(
        &self,
        stream: &'a CudaStream,
        config: &LaunchConfig,
        slots: &mut [Slot<'a>],
        buffer_uses: &mut [BufferUse<'a>],
        pointers: &mut [*mut c_void],
    ) -> Result<()> {
        let ctx = stream.context();
        check_same_context(self.context(), ctx, || format!("the stream for `{}`", self.name()))?;
        let describe = |index: usize| {
            let param = &self.info().params()[index];
            format!("the buffer for `{}` of `{}`", param.name(), self.name())
        };
        for (index, slot) in slots.iter().enumerate() {
            order::check_buffer_context(slot, ctx, || describe(index))?;
        }
        let Some(checked) = self.check_launch(config)? else { return Ok(()) };

        ctx.bind_to_thread()?;
        for (index, slot) in slots.iter_mut().enumerate() {
            if slot.buffer.is_some() {
                buffer_uses[index] = BufferUse::wait(slot, stream, self.gpu().driver, || describe(index))?;
                pointers[index] = (&raw mut buffer_uses[index].address).cast();
            } else {
                pointers[index] = slot.value.cast_mut();
            }
        }
        // cudarc only stores the failure of a wait.
        ctx.check_err()?;
        // SAFETY: the context is current, the pointers lead to live values, and the caller vouches for the rest.
        let code = unsafe { checked.launch(self, stream.cu_stream(), pointers.as_mut_ptr()) };
        if !code.is_success() {
            // Nothing was queued, so a record would only hide the events of earlier work.
            return Err(self.launch_error(code, &checked));
        }
        for buffer_use in buffer_uses {
            buffer_use.record(stream)?;
        }
        Ok(())
    }
}
