//! Makes the users of one piece of memory take turns, whichever streams and threads they are on.
//!
//! The memory has one event for its readers and one for its writers. To record an event replaces what it stood for, so a stream
//! must have waited for the event first, or it would hide earlier work from those that come later.

use super::event::Event;
use crate::driver::Driver;
use crate::error::Result;
use crate::stream::RawStream;
use crate::sync::unpoisoned;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

/// The events of one piece of memory.
#[derive(Clone, Copy)]
pub struct Turns {
    pub reads: Event,
    pub writes: Event,
}

/// How work uses the memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// It reads, and may overlap with other readers.
    SharedRead,
    /// It reads, and every later user waits for it. That holds even if one replaces the readers' event without waiting.
    #[cfg_attr(not(feature = "cudarc"), expect(dead_code, reason = "we record a variable's events ourselves"))]
    LoneRead,
    Write,
}

/// Guards the recording of some of the process's events.
#[repr(align(64))]
struct Recorder {
    lock: Mutex<()>,
    /// How often one of them has been recorded. It changes under the lock.
    records: AtomicU64,
}

/// The count is prime, so that the aligned addresses of events spread over them all.
static RECORDERS: [Recorder; 127] = [const { Recorder { lock: Mutex::new(()), records: AtomicU64::new(0) } }; 127];

impl Turns {
    /// Has `queue` put work on the stream, after earlier users and before later ones. The stream's context must be current.
    pub fn take(
        self,
        driver: &Driver,
        stream: RawStream,
        access: Access,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let own = if access == Access::SharedRead { self.reads } else { self.writes };
        let recorder = &RECORDERS[own.number() % RECORDERS.len()];
        let records_before = recorder.records.load(Ordering::Acquire);
        if access == Access::Write {
            self.reads.hold_up(driver, stream)?;
        }
        self.writes.hold_up(driver, stream)?;

        // Work that fails may have been queued in part.
        let queued = queue();

        let _turn = unpoisoned(recorder.lock.lock());
        let records = recorder.records.load(Ordering::Relaxed);
        let has_waited = access != Access::SharedRead && records == records_before;
        let waited = if has_waited { Ok(()) } else { own.hold_up(driver, stream) };
        let recorded = waited.and_then(|()| own.record(driver, stream));
        recorder.records.store(records + 1, Ordering::Release);
        queued.and(recorded)
    }
}
