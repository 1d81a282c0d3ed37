//! With `CUDA_KERNEL_DEBUG` set, waits for each launch, so that a fault is laid to the work that has caused it.

use crate::driver::{self, Driver};
use crate::error::{Error, ErrorKind, Result};
use crate::stream::RawStream;
use std::panic::Location;
use std::sync::LazyLock;

/// Where the user's code has asked for some work.
pub type Caller = &'static Location<'static>;

#[inline]
pub fn is_on() -> bool {
    static IS_ON: LazyLock<bool> =
        LazyLock::new(|| std::env::var("CUDA_KERNEL_DEBUG").is_ok_and(|value| means_on(&value)));
    *IS_ON
}

/// Whether a variable with this value counts as set.
pub fn means_on(value: &str) -> bool {
    !["", "0", "off", "false", "no"].iter().any(|word| value.trim().eq_ignore_ascii_case(word))
}

/// Has `queue` put work on the stream, whose context is current, and waits for it. `what` names the work.
#[cold]
pub fn waiting(
    driver: &Driver,
    stream: RawStream,
    what: &str,
    caller: Caller,
    queue: &mut dyn FnMut() -> Result<()>,
) -> Result<()> {
    // A capture runs nothing, and cannot be waited for.
    if !stream.is_legacy() && stream.is_capturing(driver)? {
        return queue();
    }
    let fault_of = |result: Result<()>, words: &str| match result.as_ref().err().and_then(Error::driver_code) {
        Some(code) if driver::ResultCode(code).is_fault() => {
            let message = format!(
                "{words}: {}; `cargo fatbin sanitize` can tell the kernel's line and thread",
                driver::describe(code)
            );
            Err(Error::new(ErrorKind::Driver, message).with_code(code))
        }
        _ => result,
    };
    fault_of(stream.synchronize(driver), &format!("other work has faulted before {what} at {caller}"))?;
    fault_of(queue().and_then(|()| stream.synchronize(driver)), &format!("{what} has faulted, as launched at {caller}"))
}
