//! Finds the address and the two events of a cudarc buffer.
//!
//! When cudarc reads a buffer, it replaces the readers' event without waiting for it. A kernel that is recorded there can so be
//! hidden from the next writer, and only the writers' event keeps it in sight. cudarc does not give that one for a shared borrow.
//!
//! A view holds references to both. Where in it they are is found out once, by looking in a view for what cudarc's own methods give.

use crate::Result;
use crate::order::{Event, Turns};
use cudarc::driver::{CudaEvent, CudaStream, CudaView, DevicePtr, DevicePtrMut, SyncOnDrop};
use std::mem::ManuallyDrop;
use std::sync::{Arc, OnceLock};

/// A view has an address, a length, a reference to each event and one to its stream.
type Words = [*const Option<CudaEvent>; 5];

/// The index in a view's [`Words`] of each part.
#[derive(Clone, Copy)]
struct Places {
    address: usize,
    reads: usize,
    writes: usize,
}

/// A buffer that has events.
pub struct Tracked {
    pub address: u64,
    /// They live as long as the buffer.
    pub turns: Turns,
}

/// `None` if the buffer has no events, or if this release of cudarc keeps them in another way.
#[inline]
pub fn of_view(view: &CudaView<'_, u8>, home: &Arc<CudaStream>) -> Result<Option<Tracked>> {
    static PLACES: OnceLock<Option<Places>> = OnceLock::new();
    let places = match PLACES.get() {
        Some(places) => places,
        None => probe(home).map(|places| PLACES.get_or_init(|| places))?,
    };
    let (Some(places), Some(words)) = (places, words_of(view)) else { return Ok(None) };
    // SAFETY: in the probe's view, each of these words was the address of such a field of its buffer. This one's is borrowed.
    let (Some(reads), Some(writes)) = (unsafe { (&*words[places.reads], &*words[places.writes]) }) else {
        return Ok(None);
    };
    let turns = Turns { reads: borrow(reads), writes: borrow(writes) };
    Ok(Some(Tracked { address: words[places.address].addr() as u64, turns }))
}

/// The event that cudarc's guard would record, which it now does not.
pub fn of_guard(guard: SyncOnDrop<'_>) -> Option<&CudaEvent> {
    match *ManuallyDrop::new(guard) {
        SyncOnDrop::Record(Some((event, _))) => Some(event),
        _ => None,
    }
}

/// The result must be used only while the event's buffer is borrowed.
#[inline]
pub fn borrow(event: &CudaEvent) -> Event {
    // SAFETY: this folder uses it only for the launch that borrows its buffer.
    unsafe { Event::borrow(event.cu_event().cast()) }
}

#[inline]
fn words_of(view: &CudaView<'_, u8>) -> Option<Words> {
    // SAFETY: with that size, the view has no padding and nothing but its five words.
    (size_of_val(view) == size_of::<Words>()).then(|| unsafe { std::mem::transmute_copy(view) })
}

#[cold]
fn probe(home: &Arc<CudaStream>) -> Result<Option<Places>> {
    const ADDRESS: usize = 0x1000;
    // cudarc would panic below if the context could make no event.
    home.context().new_event(None)?;
    let stream = home.context().per_thread_stream();
    // SAFETY: the address is never used, and never freed.
    let mut buffer = unsafe { stream.upgrade_device_ptr::<u8>(ADDRESS as u64, 1) };
    let address_of = |guard| of_guard(guard).map(|event| std::ptr::from_ref(event).addr());
    let reads = address_of(buffer.device_ptr(&stream).1);
    let writes = of_guard(buffer.device_ptr_mut(&stream).1).map(|event| std::ptr::from_ref(event).addr());
    let places = words_of(&buffer.as_view()).and_then(|words| {
        let find = |wanted: usize| words.iter().position(|word| word.addr() == wanted);
        Some(Places { address: find(ADDRESS)?, reads: find(reads?)?, writes: find(writes?)? })
    });
    buffer.leak();
    Ok(places)
}
