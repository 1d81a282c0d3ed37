//! Calls a host function of a library, ordered with the other work on its buffers as a launch is.
//!
//! The function, a stream and one [`HostSlot`] for each argument come in, and the function's result or an error goes out.
//! The call goes through a guard, which is C++ that cuda-build has generated. A call that succeeds allocates nothing.

use super::HostSlot;
use super::order::{self, BufferUse};
use crate::driver::driver;
use crate::error::{Result, bail};
use crate::failure::{HostFunction, Outcome};
use cudarc::driver::CudaStream;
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

/// Calls a host function.
///
/// # Safety
///
/// The slots and `R` must have the function's types, and the function must be sound with their values.
#[inline]
pub unsafe fn call_host<'a, R, const N: usize>(
    callee: Callee,
    stream: &'a CudaStream,
    mut slots: [HostSlot<'a>; N],
) -> Result<R> {
    // This has the linker take the function's own object. If another library has a function of the same name, the link
    // then fails, where it would have called that one with these types.
    // SAFETY: it is a reference.
    unsafe { std::ptr::read_volatile(callee.mark) };

    let mut buffer_uses = [BufferUse::NONE; N];
    let mut pointers = [std::ptr::null(); N];
    prepare(callee.about, stream, &mut slots, &mut buffer_uses, &mut pointers)?;

    let mut result = MaybeUninit::<R>::uninit();
    let mut outcome = Outcome::new();
    // SAFETY: the context is current, the pointers lead to live values, and the caller vouches for the rest.
    unsafe { (callee.guard)(callee.function, pointers.as_ptr(), result.as_mut_ptr().cast(), &mut outcome) };

    // A function that fails may have queued some of its work.
    let recorded = buffer_uses.iter().try_for_each(|buffer_use| buffer_use.record(stream));
    if !outcome.is_success() {
        return Err(outcome.error(callee.about, stream.context()));
    }
    recorded?;
    // SAFETY: the function has returned, and so the guard has stored its result.
    Ok(unsafe { result.assume_init() })
}

/// Checks the arguments, makes the context current, and has the stream wait for earlier work on the buffers.
///
/// `buffer_uses` gets each address that is passed, and `pointers` where each argument's value is.
#[inline]
fn prepare<'a>(
    function: &HostFunction,
    stream: &'a CudaStream,
    slots: &mut [HostSlot<'a>],
    buffer_uses: &mut [BufferUse<'a>],
    pointers: &mut [*const c_void],
) -> Result<()> {
    let ctx = stream.context();
    let describe =
        |what: &str, index: usize| format!("the {what} for `{}` of `{}`", function.params[index], function.name);
    for (index, slot) in slots.iter().enumerate() {
        match slot {
            HostSlot::Argument(slot) => order::check_buffer_context(slot, ctx, || describe("buffer", index))?,
            HostSlot::CallsStream(given) if given.cu_stream() != stream.cu_stream() => bail!(
                InvalidInput,
                "{} is not the one that the call orders its buffers on; pass the same stream twice",
                describe("stream", index)
            ),
            HostSlot::CallsStream(_) | HostSlot::Address(_) => {}
        }
    }

    let driver = driver()?;
    ctx.bind_to_thread()?;
    for (index, slot) in slots.iter_mut().enumerate() {
        match slot {
            HostSlot::Argument(slot) if slot.buffer.is_none() => {
                pointers[index] = slot.value;
                continue;
            }
            HostSlot::Argument(slot) => {
                buffer_uses[index] = BufferUse::wait(slot, stream, driver, || describe("buffer", index))?;
            }
            HostSlot::Address(address) => buffer_uses[index].address = *address,
            HostSlot::CallsStream(given) => buffer_uses[index].address = given.cu_stream() as u64,
        }
        pointers[index] = (&raw const buffer_uses[index].address).cast();
    }
    // cudarc only stores the failure of a wait.
    Ok(ctx.check_err()?)
}
