//! Keeps the values that are on their way to a module's variables.
//!
//! The driver does not promise to have read even pageable memory when it has queued a copy. So it is given a copy of the value,
//! which is kept until the stream has passed it.

use crate::driver::Driver;
use crate::error::Result;
use crate::order::Event;
use crate::stream::{RawStream, StreamId};
use std::collections::VecDeque;
use std::mem::MaybeUninit;

/// The driver makes the host wait for a larger copy from pageable memory anyway.
const MAX_STAGED_BYTES: usize = 64 << 10;

/// An event costs a third of what a copy does, so small values on one stream share one until they have this many bytes.
const SHARED_ROOM_BYTES: usize = 4 << 10;

/// The module's context must be current for each method.
#[derive(Default)]
pub struct Staging {
    /// Oldest first.
    pending: VecDeque<Staged>,
    /// The latest values of the first stream to write. Their event is not recorded yet, and only that stream can do it.
    shared: Option<(StreamId, Staged)>,
}

struct Staged {
    bytes: Vec<MaybeUninit<u8>>,
    /// It follows the copies from those bytes.
    event: Event,
}

impl Staging {
    /// Queues a copy of `value` to each address. It has been read when this returns.
    ///
    /// # Safety
    ///
    /// Each address must have room for the value.
    pub unsafe fn write(
        &mut self,
        driver: &Driver,
        stream: RawStream,
        value: &[MaybeUninit<u8>],
        mut addresses: impl Iterator<Item = u64>,
    ) -> Result<()> {
        let mut copy = |from: &[MaybeUninit<u8>]| {
            addresses.try_for_each(|to| {
                // SAFETY: the caller vouches for the room, and the bytes are kept below until the stream has passed them.
                let code =
                    unsafe { (driver.cuMemcpyHtoDAsync_v2)(to, from.as_ptr().cast(), from.len(), stream.handle) };
                code.check("write a variable")
            })
        };
        if value.len() > MAX_STAGED_BYTES {
            return copy(value).and(stream.synchronize(driver));
        }

        if let Some(bytes) = self.shared_room(driver, stream, value.len())? {
            let start = bytes.len();
            bytes.extend_from_slice(value);
            return copy(&bytes[start..]);
        }
        let mut staged = self.free_room(driver)?;
        staged.bytes.extend_from_slice(value);
        let queued = copy(&staged.bytes).and(staged.event.record(driver, stream));
        self.pending.push_back(staged);
        queued
    }

    /// The shared room, if it is this stream's. It takes `len` more bytes without moving the others.
    fn shared_room(
        &mut self,
        driver: &Driver,
        stream: RawStream,
        len: usize,
    ) -> Result<Option<&mut Vec<MaybeUninit<u8>>>> {
        let Some(id) = stream.id(driver)?.filter(|_| len <= SHARED_ROOM_BYTES) else { return Ok(None) };
        match &self.shared {
            Some((own, _)) if *own != id => return Ok(None),
            Some((_, full)) if full.bytes.len() + len > SHARED_ROOM_BYTES => {
                full.event.record(driver, stream)?;
                self.pending.extend(self.shared.take().map(|(_, full)| full));
            }
            _ => {}
        }
        if self.shared.is_none() {
            let mut room = self.free_room(driver)?;
            room.bytes.reserve(SHARED_ROOM_BYTES);
            self.shared = Some((id, room));
        }
        Ok(self.shared.as_mut().map(|(_, room)| &mut room.bytes))
    }

    /// An empty room. It is the oldest if its stream has passed that.
    fn free_room(&mut self, driver: &Driver) -> Result<Staged> {
        match self.pending.pop_front() {
            Some(mut oldest) if oldest.event.has_passed(driver) => {
                oldest.bytes.clear();
                return Ok(oldest);
            }
            // It goes to the back, so that one stream which is held up does not block the rooms behind it.
            Some(oldest) => self.pending.push_back(oldest),
            None => {}
        }
        Ok(Staged { bytes: Vec::new(), event: Event::create(driver)? })
    }

    /// Destroys the events, for a module that has been unloaded before its context ends.
    pub fn release(&mut self, driver: &Driver) {
        self.pending.extend(self.shared.take().map(|(_, room)| room));
        // SAFETY: they are ours, and no longer stored.
        self.pending.drain(..).for_each(|staged| unsafe { staged.event.destroy(driver) });
    }
}
