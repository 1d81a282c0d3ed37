//! Orders a launch with the other work on its buffers, as cudarc's `launch_builder` does.
//!
//! It takes an argument's slot and the launch's stream, and returns the buffer's address together with the event to
//! record after the launch.
//!
//! cudarc gives a buffer's address together with a guard, having made the stream wait for the buffer's events. The
//! guard's own rule for recording an event is not the builder's, so the event is taken out and recorded here.
//!
//! | Buffer | Waits and records |
//! |---|---|
//! | Device memory | while the buffer's `CudaContext` tracks events and has a created stream |
//! | Unified memory | always, as the host waits for that event too; but not in a capture, which runs nothing |

use super::Slot;
use crate::context::check_same_context;
use crate::driver::Driver;
use crate::error::{Error, Result, bail};
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, SyncOnDrop};
use std::mem::ManuallyDrop;

/// A buffer whose earlier work the stream has been told to wait for.
#[derive(Clone, Copy)]
pub struct BufferUse<'a> {
    pub address: u64,
    /// What later work on the buffer will wait for.
    event: Option<&'a CudaEvent>,
}

impl<'a> BufferUse<'a> {
    /// What stands for an argument that is no buffer.
    pub const NONE: Self = Self { address: 0, event: None };

    /// Takes the buffer out of `slot`. The stream's context must be current. `describe` names the buffer in an error.
    #[inline]
    pub fn wait(
        slot: &mut Slot<'a>,
        stream: &'a CudaStream,
        driver: &Driver,
        describe: impl Fn() -> String,
    ) -> Result<Self> {
        if slot.is_unified && driver.is_capturing(stream)? {
            let address = address_in_capture(slot, stream, &describe)?;
            return Ok(Self { address, event: None });
        }
        let is_tracked = slot.is_unified || slot.context().is_some_and(CudaContext::is_managing_stream_synchronization);
        let Some(buffer) = slot.buffer.take() else { return Ok(Self::NONE) };
        let (address, guard) = buffer.wait(stream);
        let event = match *ManuallyDrop::new(guard) {
            SyncOnDrop::Record(Some((event, _))) if is_tracked => Some(event),
            _ => None,
        };
        Ok(Self { address, event })
    }

    /// Makes later work on the buffer wait for what the stream has now.
    #[inline]
    pub fn record(&self, stream: &CudaStream) -> Result<()> {
        if let Some(event) = self.event {
            event.record(stream)?;
        }
        Ok(())
    }
}

/// The address of unified memory, for a stream that is being captured.
///
/// cudarc gives it only to a stream that waits for the memory's event, which a capture may not do. So the thread's own
/// stream waits in its place.
#[cold]
fn address_in_capture(slot: &mut Slot<'_>, stream: &CudaStream, describe: &dyn Fn() -> String) -> Result<u64> {
    let ctx = stream.context();
    let per_thread_stream = ctx.per_thread_stream();
    let Some(buffer) = slot.buffer.take() else { return Ok(0) };
    let is_attached_here = buffer.stream().cu_stream() == stream.cu_stream();
    ctx.check_err()?;
    let (address, guard) = buffer.wait(&per_thread_stream);
    // The capture runs nothing, so no event is to be recorded.
    std::mem::forget(guard);
    match ctx.check_err() {
        Ok(()) => Ok(address),
        Err(_) if per_thread_stream.cu_stream() == stream.cu_stream() => bail!(
            InvalidInput,
            "{} is unified memory that earlier work has used, which a capture on the per-thread stream cannot wait \
             for; capture on a created stream",
            describe()
        ),
        // Memory that is attached to one stream is refused to every other, the per-thread stream too.
        Err(_) if is_attached_here => Ok(address),
        Err(error) => Err(Error::from_code(error.0 as u32, format_args!("use {} on this stream", describe()))),
    }
}

/// Fails unless work on the slot's buffer can be ordered with a stream of `stream_context`.
#[inline]
pub fn check_buffer_context(
    slot: &Slot<'_>,
    stream_context: &CudaContext,
    describe: impl Fn() -> String,
) -> Result<()> {
    let Some(buffer_context) = slot.context() else { return Ok(()) };
    if std::ptr::eq(buffer_context, stream_context) {
        return Ok(());
    }
    check_same_context(stream_context, buffer_context, &describe)?;
    let is_untracked = !slot.is_unified && !buffer_context.is_managing_stream_synchronization();
    if is_untracked && stream_context.is_managing_stream_synchronization() {
        bail!(
            WrongContext,
            "{} comes from another `CudaContext::new` than the stream, so cudarc would not order work on it; share one \
             context, as `cuda_rt::context` does",
            describe()
        );
    }
    Ok(())
}
