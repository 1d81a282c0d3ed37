//! Queues a kernel on a stream. A launch that succeeds allocates nothing.

use super::LaunchConfig;
use super::buffer::{Call, Slot};
use super::checked::CheckedLaunch;
use super::debug;
use super::recording::{Arguments, Lane, Task};
use crate::Function;
use crate::driver::{Driver, PointerArray};
use crate::error::{Result, bail};
use crate::order::Trust;
use crate::stream::{RawStream, Stream};
use std::cell::Cell;
use std::ffi::c_void;

thread_local! {
    /// Whether this thread is in `capture`, whose caller answers for the graph's replays.
    pub static IS_CAPTURING: Cell<bool> = const { Cell::new(false) };
}

impl Function {
    /// # Safety
    ///
    /// The slots must have the kernel's parameter types, and the kernel must be sound with their values.
    #[inline]
    #[track_caller]
    pub(crate) unsafe fn launch_slots<const N: usize>(
        &self,
        stream: &(impl Stream + ?Sized),
        config: &LaunchConfig,
        trust: Trust,
        mut slots: [Slot<'_>; N],
    ) -> Result<()> {
        let describe = &|index: usize| format!("`{}` of `{}`", self.info().params()[index].name(), self.name());
        let call = Call { stream: stream.raw()?, trust, describe, caller: std::panic::Location::caller() };
        if let Some(lane) = Lane::of(stream) {
            return self.record(lane, &call, config, &mut slots);
        }
        if trust == Trust::Contract {
            stream.__before_call()?;
        }
        // SAFETY: passed on from the caller.
        unsafe { self.queue(&call, stream.is_ordered(), config, &mut slots, &mut [std::ptr::null(); N]) }
    }

    fn record(&self, lane: &Lane, call: &Call<'_>, config: &LaunchConfig, slots: &mut [Slot<'_>]) -> Result<()> {
        self.check_context(call.stream)?;
        let Some(checked) = self.check_launch(config)? else { return Ok(()) };
        lane.record(call, slots, |values| {
            // SAFETY: a slot's pointer and size are those of one live value.
            Ok(Task::Launch { function: self.clone(), checked, arguments: unsafe { Arguments::copy(values) } })
        })
    }

    #[inline]
    fn check_context(&self, stream: RawStream) -> Result<()> {
        stream.check_context(self.module().ctx.raw(), || format!("the handle of `{}`", self.name()))
    }

    /// # Safety
    ///
    /// As for `launch_slots`. `pointers` is room for one pointer to each argument.
    unsafe fn queue(
        &self,
        call: &Call<'_>,
        is_ordered: bool,
        config: &LaunchConfig,
        slots: &mut [Slot<'_>],
        pointers: &mut [*const c_void],
    ) -> Result<()> {
        let Call { stream, trust, .. } = *call;
        self.check_context(stream)?;
        let Some(checked) = self.check_launch(config)? else { return Ok(()) };
        let driver = stream.bind()?;
        self.refuse_capture(driver, stream, trust)?;

        call.with_buffers(slots, pointers, |pointers| {
            let mut launch = || {
                // To wait for work that is being captured draws this stream into that capture.
                self.refuse_capture(driver, stream, trust)?;
                // SAFETY: the context is current, the pointers lead to live values, and the caller vouches for the rest.
                unsafe { self.start(&checked, stream, pointers.as_mut_ptr().cast(), call.caller) }
            };
            if is_ordered {
                self.module().loaded.variable_order.launch(driver, stream, trust, launch)
            } else {
                launch()
            }
        })
    }

    /// Hands a launch to the driver.
    ///
    /// # Safety
    ///
    /// As for [`CheckedLaunch::launch`], and the kernel must be sound with the arguments.
    #[inline(always)]
    pub(crate) unsafe fn start(
        &self,
        checked: &CheckedLaunch,
        stream: RawStream,
        arguments: PointerArray,
        caller: debug::Caller,
    ) -> Result<()> {
        let mut launch = || {
            // SAFETY: passed on from the caller.
            let code = unsafe { checked.launch(self, stream.handle, arguments) };
            if code.is_success() { Ok(()) } else { Err(self.launch_error(code, checked)) }
        };
        if debug::is_on() {
            debug::waiting(self.gpu().driver, stream, &format!("`{}` ({checked})", self.name()), caller, &mut launch)
        } else {
            launch()
        }
    }

    /// Fails if a safe call would become part of a graph that nobody has vouched for.
    #[inline]
    fn refuse_capture(&self, driver: &Driver, stream: RawStream, trust: Trust) -> Result<()> {
        if trust == Trust::Contract && !stream.is_legacy() && stream.is_capturing(driver)? && !IS_CAPTURING.get() {
            bail!(
                Contract,
                "cannot `call` `{}` on a stream that is being captured, because a replay could outlive its buffers; record it \
                 with `cuda_rt::capture`, or use `launch`",
                self.name()
            );
        }
        Ok(())
    }
}
