//! Calls a host function of a library, ordered with the other work on its buffers as a launch is.
//!
//! The call goes through a guard, which is C++ that cuda-build has generated. A call that succeeds allocates nothing, unless the
//! function uses a created stream beside the call's.

use super::buffer::{Call, Slot};
use super::debug;
use super::failure::{HostFunction, Outcome};
use super::recording::{Lane, Task};
use crate::driver::numbers::LEGACY_STREAM;
use crate::error::{Error, ErrorKind, Result, Source, bail};
use crate::order::{Observer, Strays, Trust, join};
use crate::stream::{RawStream, Stream};
use std::ffi::c_void;
use std::mem::MaybeUninit;

/// Calls `function` with the values that `args` point to, stores its result, and reports what went wrong.
pub type Guard = unsafe extern "C" fn(
    function: *const c_void,
    args: *const *const c_void,
    result: *mut c_void,
    outcome: *mut Outcome,
);

/// A host function as the linker has placed it.
pub struct Callee {
    /// What the build knows of it.
    pub about: &'static HostFunction,
    /// Its address.
    pub function: *const c_void,
    /// The guard for its parameters and result.
    pub guard: Guard,
    /// A byte that only the function's own object defines.
    pub mark: &'static u8,
}

/// What a call has given. A function can return although one of its launches has failed.
struct Returned<R> {
    /// `None` only after a failure.
    value: Option<R>,
    failure: Option<Error>,
}

/// Where a call's work goes.
#[derive(Clone, Copy)]
struct Destination<'a> {
    stream: RawStream,
    is_ordered: bool,
    lane: Option<&'a Lane>,
    caller: debug::Caller,
}

impl<'a> Destination<'a> {
    #[inline]
    #[track_caller]
    fn of(stream: &'a (impl Stream + ?Sized)) -> Result<Self> {
        Ok(Self {
            stream: stream.raw()?,
            is_ordered: stream.is_ordered(),
            lane: Lane::of(stream),
            caller: std::panic::Location::caller(),
        })
    }
}

/// Calls the guard with a pointer to each argument.
type Guarded<'a> = &'a mut dyn FnMut(&[*const c_void], &mut Outcome);

/// Calls a host function.
///
/// # Safety
///
/// The slots and `R` must have the function's types, and the function must be sound with their values.
#[inline]
#[track_caller]
pub unsafe fn call_host<R, const N: usize>(
    callee: Callee,
    stream: &(impl Stream + ?Sized),
    slots: [Slot<'_>; N],
) -> Result<R> {
    // SAFETY: passed on from the caller.
    match unsafe { callee.call(Destination::of(stream)?, slots) } {
        Returned { failure: Some(failure), .. } => Err(failure),
        Returned { value, .. } => Ok(value.expect("a call that has not failed has returned")),
    }
}

/// Calls a host function whose result is a status of the crate's own, which `check` turns into an error.
///
/// `check` gets every status that is returned, because one may own memory.
///
/// # Safety
///
/// As for [`call_host`].
#[inline]
#[track_caller]
pub unsafe fn call_host_with_status<R, E: Into<Source>, const N: usize>(
    callee: Callee,
    stream: &(impl Stream + ?Sized),
    slots: [Slot<'_>; N],
    check: impl FnOnce(R) -> Result<(), E>,
) -> Result<()> {
    let name = callee.about.name;
    // SAFETY: passed on from the caller.
    let Returned { value, failure } = unsafe { callee.call(Destination::of(stream)?, slots) };
    let cause: Option<Source> = value.and_then(|status| check(status).err()).map(Into::into);
    match (failure, cause) {
        (None, None) => Ok(()),
        (Some(failure), None) => Err(failure),
        (Some(failure), Some(cause)) => Err(failure.with_source(cause)),
        (None, Some(cause)) => {
            Err(Error::new(ErrorKind::Status, format_args!("`{name}` failed: {cause}")).with_source(cause))
        }
    }
}

impl Callee {
    /// # Safety
    ///
    /// As for [`call_host`].
    #[inline]
    unsafe fn call<R, const N: usize>(self, destination: Destination<'_>, mut slots: [Slot<'_>; N]) -> Returned<R> {
        // This has the linker take the function's own object. If another library has a function of the same name, the link
        // then fails, where it would have called that one with these types.
        // SAFETY: it is a reference.
        unsafe { std::ptr::read_volatile(self.mark) };

        let mut value = None;
        let result = self.in_order(destination, &mut slots, &mut [std::ptr::null(); N], &mut |pointers, outcome| {
            let mut room = MaybeUninit::<R>::uninit();
            // SAFETY: the context is current, the pointers lead to live values, and the caller vouches for the rest.
            unsafe { (self.guard)(self.function, pointers.as_ptr(), room.as_mut_ptr().cast(), outcome) };
            // SAFETY: the guard stores the result of a function that returns.
            value = outcome.has_returned().then(|| unsafe { room.assume_init() });
        });
        Returned { value, failure: result.err() }
    }

    /// Checks the arguments, makes the context current, and calls `guard` in the buffers' turn.
    fn in_order(
        &self,
        Destination { stream, is_ordered, lane, caller }: Destination<'_>,
        slots: &mut [Slot<'_>],
        pointers: &mut [*const c_void],
        guard: Guarded<'_>,
    ) -> Result<()> {
        let function = self.about;
        let describe = &|index: usize| format!("`{}` of `{}`", function.params[index], function.name);
        let mut is_told_the_stream = false;
        for (index, slot) in slots.iter().enumerate() {
            let Slot::CallsStream(given) = *slot else { continue };
            if given != stream.handle as u64 {
                bail!(
                    InvalidInput,
                    "the stream for {} is not the one that the call orders its buffers on; pass the same stream twice",
                    describe(index)
                );
            }
            is_told_the_stream = true;
        }

        let driver = stream.bind()?;
        let call = Call { stream, trust: Trust::Caller, describe, caller };
        if let Some(lane) = lane {
            if !is_told_the_stream {
                bail!(
                    InvalidInput,
                    "a graph cannot hold `{}`, which is not given the stream; add a `cudaStream_t` parameter",
                    function.name
                );
            }
            return lane.record(&call, slots, |values| {
                self.capture(lane, &Vec::from_iter(values.iter().map(|(pointer, _)| *pointer)), guard)
            });
        }
        // What is queued out of our sight, as by cuBLAS, goes to the default stream unless the function has said otherwise.
        let may_use_default = function.has_unseen_work || !is_told_the_stream;
        let default = RawStream { handle: std::ptr::without_provenance_mut(LEGACY_STREAM), ..stream };
        let joins_default = is_ordered && may_use_default && !stream.is_legacy() && !stream.is_capturing(driver)?;

        let mut queue = |pointers: &[*const c_void]| {
            if joins_default {
                join(driver, default, stream)?;
            }
            let mut outcome = Outcome::new();
            let mut rebound = Ok(());
            let mut call = |observer| {
                outcome.observer = observer;
                guard(pointers, &mut outcome);
                // The function may have chosen another GPU.
                rebound = stream.bind().map(drop);
            };
            let mut ordered = Ok(());
            if is_ordered {
                ordered = Strays::around(driver, stream, call);
            } else {
                call(Observer::NONE);
            }
            ordered = rebound.and(ordered);
            if joins_default {
                ordered = ordered.and(join(driver, stream, default));
            }
            outcome.check(function, stream).and(ordered)
        };
        call.with_buffers(slots, pointers, |pointers| {
            if debug::is_on() {
                debug::waiting(driver, stream, &format!("`{}`", function.name), caller, &mut || queue(pointers))
            } else {
                queue(pointers)
            }
        })
    }

    /// Calls the function, and keeps what it queues for a graph.
    fn capture(&self, lane: &Lane, pointers: &[*const c_void], guard: Guarded<'_>) -> Result<Task> {
        let (name, stream) = (self.about.name, lane.capturer.stream);
        let driver = stream.bind()?;
        let mut has_escaped = false;
        let piece = lane.capturer.capture(|_| {
            let mut outcome = Outcome::new();
            has_escaped = Strays::escape(driver, stream, |observer| {
                outcome.observer = observer;
                guard(pointers, &mut outcome);
            });
            stream.bind().and(outcome.check(self.about, stream))
        });
        if has_escaped {
            // SAFETY: the call has no preconditions.
            unsafe { (driver.cuCtxSynchronize)() }.check("wait for a host function's work")?;
            bail!(
                InvalidInput,
                "a graph cannot hold `{name}`, which has run work on another stream; queue it all on the one that it is given"
            );
        }
        let piece = piece?;
        piece.check_repeatable(name).map(|()| Task::HostCall { name, piece })
    }
}
