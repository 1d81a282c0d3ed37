//! Lends cudarc's buffers to a launch, in the order that cudarc's own copies and drops keep to.
//!
//! | Buffer | Its events are used |
//! |---|---|
//! | Device memory | unless event tracking is off, or an `unsafe` launch is on the only stream that its wrapper has ever had |
//! | Unified and pinned memory | always, as the host waits for that event too; but not in a capture, which runs nothing |

use super::contexts::raw_stream;
use super::events::{self, Tracked};
use super::tracking;
use crate::driver::Driver;
use crate::error::{Error, Result, bail, driver};
use crate::launch::Call;
use crate::order::{Access, Trust, Turns, join};
use crate::{Buffer, ConstPtr, Element, Memory, MutPtr, RawStream, Work};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice};
use cudarc::driver::{HostSlice, PinnedHostSlice, UnifiedSlice, UnifiedView, UnifiedViewMut};
use std::sync::Arc;

/// Implements [`Buffer`] for device memory. A row has the reference, its pointer, its use, and a view of it.
macro_rules! device_buffers {
    ($($buffer:ty => $pointer:ident, $how:ident, |$this:ident| $view:expr;)*) => {$(
        // SAFETY: it is cudarc's own address and length, and the work takes its turn by the buffer's events.
        unsafe impl<E> Buffer for $buffer {
            type Pointer = $pointer<E>;

            #[inline]
            fn len(&self) -> usize {
                DeviceSlice::len(&**self)
            }

            #[inline]
            fn lend(&mut self, work: Work<'_>) -> Result<()> {
                let $this = &**self;
                lend_device(&erased($view), Use::$how, work)
            }

            #[inline]
            fn __unordered_address(&self, call: &Call<'_>) -> Option<u64> {
                let ctx = DeviceSlice::stream(&**self).context();
                let is_unordered = ctx.cu_ctx().cast() == call.stream.context && needs_no_events(ctx, call.stream, call.trust);
                is_unordered.then(|| address_of(&**self))
            }

            #[inline]
            fn __known_address(&self) -> Option<u64> {
                let $this = &**self;
                let view = erased($view);
                Some(events::of_view(&view, view.stream()).ok()?.map_or_else(|| address_of(&view), |tracked| tracked.address))
            }
        }
    )*};
}

device_buffers! {
    &CudaSlice<E> => ConstPtr, Read, |buffer| &buffer.as_view();
    &CudaView<'_, E> => ConstPtr, Read, |buffer| buffer;
    &CudaViewMut<'_, E> => ConstPtr, Read, |buffer| &buffer.as_view();
    &mut CudaSlice<E> => MutPtr, Write, |buffer| &buffer.as_view();
    &mut CudaViewMut<'_, E> => MutPtr, Write, |buffer| &buffer.as_view();
}

/// Implements [`Buffer`] for unified memory. A row has the reference and its pointer.
macro_rules! unified_buffers {
    ($($buffer:ty => $pointer:ident;)*) => {$(
        // SAFETY: it is cudarc's own address and length, and the work takes its turn by the memory's event.
        unsafe impl<E> Buffer for $buffer {
            type Pointer = $pointer<E>;

            #[inline]
            fn len(&self) -> usize {
                DeviceSlice::len(&**self)
            }

            #[inline]
            fn lend(&mut self, work: Work<'_>) -> Result<()> {
                lend_unified(&**self, work)
            }
        }
    )*};
}

unified_buffers! {
    &UnifiedSlice<E> => ConstPtr;
    &UnifiedView<'_, E> => ConstPtr;
    &UnifiedViewMut<'_, E> => ConstPtr;
    &mut UnifiedSlice<E> => MutPtr;
    &mut UnifiedViewMut<'_, E> => MutPtr;
}

/// Implements [`Buffer`] for pinned memory of the host's. A row has the reference and its pointer.
macro_rules! pinned_buffers {
    ($($buffer:ty => $pointer:ident;)*) => {$(
        // SAFETY: it is the driver's address of cudarc's memory, and the work takes its turn by the memory's event.
        unsafe impl<E> Buffer for $buffer {
            type Pointer = $pointer<E>;

            fn len(&self) -> usize {
                PinnedHostSlice::len(self)
            }

            fn lend(&mut self, work: Work<'_>) -> Result<()> {
                lend_pinned(self, work)
            }
        }
    )*};
}

pinned_buffers! {
    &PinnedHostSlice<E> => ConstPtr;
    &mut PinnedHostSlice<E> => MutPtr;
}

/// Implements [`Memory`] for what owns its memory alone.
macro_rules! owned_memory {
    ($($owner:ident)*) => {$(
        // SAFETY: only a borrow of it reaches the memory, and only a mutable one can free it.
        unsafe impl<E: 'static> Memory for $owner<E> {
            type Pointer = MutPtr<E>;

            fn as_buffer(&mut self) -> impl Buffer<Pointer = MutPtr<E>> {
                self
            }
        }
    )*};
}

owned_memory!(CudaSlice UnifiedSlice PinnedHostSlice);

// SAFETY: while this clone lives, no other can be borrowed mutably.
unsafe impl<E: 'static> Memory for Arc<CudaSlice<E>> {
    type Pointer = ConstPtr<E>;

    fn as_buffer(&mut self) -> impl Buffer<Pointer = ConstPtr<E>> {
        &**self
    }
}

#[derive(Clone, Copy)]
enum Use {
    Read,
    Write,
}

/// A view of no bytes at the same address, so that all elements share the code below.
#[inline]
fn erased<'a, E>(view: &CudaView<'a, E>) -> CudaView<'a, u8> {
    // SAFETY: it has no element that could be misread.
    unsafe { view.transmute(0) }.expect("every view has room for no bytes")
}

/// The address, after cudarc has made the buffer's own stream wait for its writers. No event changes.
#[inline]
fn address_of<E>(buffer: &impl DevicePtr<E>) -> u64 {
    let (address, guard) = buffer.device_ptr(buffer.stream());
    std::mem::forget(guard);
    address
}

#[inline]
fn needs_no_events(ctx: &CudaContext, stream: RawStream, trust: Trust) -> bool {
    let is_on_the_only_stream = || trust == Trust::Caller && stream.is_legacy() && !ctx.is_in_multi_stream_mode();
    !ctx.is_event_tracking() || is_on_the_only_stream()
}

fn lend_device(view: &CudaView<'_, u8>, how: Use, work: Work<'_>) -> Result<()> {
    let (driver, stream, home) = (driver()?, work.stream(), view.stream());
    work.check_context(home.context().cu_ctx().cast())?;
    if needs_no_events(home.context(), stream, work.trust()) {
        return work.queue(address_of(view));
    }
    if !tracking::has_started(home.context()) {
        // To start would break the capture. Only an `unsafe` launch gets this far in one.
        if stream.is_capturing(driver)? {
            return work.queue(address_of(view));
        }
        tracking::start(home.context())?;
    }
    let access = match (how, work.trust()) {
        (Use::Write, _) => Access::Write,
        (Use::Read, Trust::Contract) => Access::LoneRead,
        (Use::Read, Trust::Caller) => Access::SharedRead,
    };
    match events::of_view(view, home)? {
        Some(Tracked { address, turns }) => {
            if access == Access::Write && work.trust() == Trust::Contract {
                wait_for_allocation(driver, stream, raw_stream(home), turns)?;
            }
            turns.take(driver, stream, access, || work.queue(address))
        }
        None if work.trust() == Trust::Caller => work.queue_in_turn(address_of(view), raw_stream(home)),
        // Nothing would make cudarc's later work wait, so the host does.
        None => {
            home.context().synchronize()?;
            work.queue(address_of(view)).and(stream.synchronize(driver))
        }
    }
}

/// cudarc's `alloc` records no event, and may give memory that earlier work on its stream still uses.
#[inline]
fn wait_for_allocation(driver: &Driver, stream: RawStream, home: RawStream, turns: Turns) -> Result<()> {
    // An event that was never recorded counts as passed.
    let may_be_new = stream.handle != home.handle && turns.writes.has_passed(driver);
    if may_be_new && (home.is_legacy() || !home.is_capturing(driver)?) { join(driver, stream, home) } else { Ok(()) }
}

fn lend_unified<E>(buffer: &impl DevicePtr<E>, work: Work<'_>) -> Result<()> {
    let (driver, stream, home) = (driver()?, work.stream(), buffer.stream());
    let ctx = home.context();
    work.check_context(ctx.cu_ctx().cast())?;
    ctx.check_err()?;
    if stream.is_capturing(driver)? {
        let address = address_in_capture(buffer, &work)?;
        return work.queue(address);
    }
    // Otherwise cudarc's own copies would not record the event.
    if work.trust() == Trust::Contract && tracking::is_to_start(ctx) {
        tracking::start(ctx)?;
    }

    let wrapped: Arc<CudaStream> = match home.cu_stream().cast() == stream.handle {
        true => home.clone(),
        // SAFETY: the stream is alive for the launch, and in that context.
        false => unsafe { ctx.wrap_borrowed_stream(stream.handle.cast()) },
    };
    let (address, guard) = buffer.device_ptr(&wrapped);
    let event = events::of_guard(guard).map(events::borrow).expect("unified memory always has its event");
    ctx.check_err()
        .map_err(|error| Error::from_code(error.0 as u32, format_args!("use {} on this stream", work.describe())))?;
    Turns { reads: event, writes: event }.take(driver, stream, Access::LoneRead, || work.queue(address))
}

fn lend_pinned<E>(buffer: &PinnedHostSlice<E>, work: Work<'_>) -> Result<()> {
    let (driver, stream, ctx) = (driver()?, work.stream(), buffer.context());
    work.check_context(ctx.cu_ctx().cast())?;
    // cudarc gives the memory only to a stream that waits for its event, which a capture may not do.
    let is_capturing = stream.is_capturing(driver)?;
    if !is_capturing && tracking::is_to_start(ctx) {
        tracking::start(ctx)?;
    }
    let waiter = match is_capturing {
        true => ctx.per_thread_stream(),
        // SAFETY: the stream is alive for the launch, and in that context.
        false => unsafe { ctx.wrap_borrowed_stream(stream.handle.cast()) },
    };
    // SAFETY: only the slice's address is used.
    let (slice, guard) = unsafe { buffer.stream_synced_slice(&waiter) };
    let event = events::of_guard(guard).map(events::borrow).expect("pinned memory always has its event");
    ctx.check_err()?;

    let mut address = 0;
    // SAFETY: the memory is pinned, and the call only writes the address.
    unsafe { (driver.cuMemHostGetDevicePointer_v2)(&mut address, slice.as_ptr().cast(), 0) }
        .check("map pinned memory")?;
    if is_capturing {
        return work.queue(address);
    }
    Turns { reads: event, writes: event }.take(driver, stream, Access::LoneRead, || work.queue(address))
}

/// The address of unified memory, for a stream that is being captured.
///
/// cudarc gives it only to a stream that waits for the memory's event, which a capture may not do. So the thread's own
/// stream waits in its place.
#[cold]
fn address_in_capture<E>(buffer: &impl DevicePtr<E>, work: &Work<'_>) -> Result<u64> {
    let (home, captured) = (buffer.stream(), work.stream().handle);
    let per_thread_stream = home.context().per_thread_stream();
    let (address, guard) = buffer.device_ptr(&per_thread_stream);
    // The capture runs nothing, so no event is to be recorded.
    std::mem::forget(guard);
    match home.context().check_err() {
        Ok(()) => Ok(address),
        Err(_) if per_thread_stream.cu_stream().cast() == captured => bail!(
            InvalidInput,
            "{} is unified memory that earlier work has used, which a capture on the per-thread stream cannot wait \
             for; capture on a created stream",
            work.describe()
        ),
        // Memory that is attached to one stream is refused to every other, the per-thread stream too.
        Err(_) if home.cu_stream().cast() == captured => Ok(address),
        Err(error) => Err(Error::from_code(error.0 as u32, format_args!("use {} on this stream", work.describe()))),
    }
}

impl<T: ?Sized> ConstPtr<T> {
    /// The address of a cudarc buffer or view. Taking it changes none of the buffer's events.
    pub fn to<E: Element<T>>(buffer: &impl DevicePtr<E>) -> Self {
        Self::from_raw(address_of(buffer))
    }
}

impl<T: ?Sized> MutPtr<T> {
    /// The address of a cudarc buffer or view. Taking it changes none of the buffer's events.
    pub fn to<E: Element<T>>(buffer: &mut impl DevicePtrMut<E>) -> Self {
        let stream = buffer.stream().clone();
        let (address, guard) = buffer.device_ptr_mut(&stream);
        // Dropping cudarc's guard would record the write event anew.
        std::mem::forget(guard);
        Self::from_raw(address)
    }
}
