//! Orders what a host function queues on other streams than the one that it was called with.
//!
//! The library's C++ reports each such launch or copy, before and after it is queued.

use super::event::{Event, join};
use crate::contexts;
use crate::driver::Driver;
use crate::driver::handles::CUstream;
use crate::error::Result;
use crate::stream::{RawStream, StreamId};
use std::ffi::c_void;

/// Whom a library's C++ reports to. cuda-build's `guard.cpp` has the same struct.
#[repr(C)]
pub struct Observer {
    /// Work on this stream is not reported.
    stream: CUstream,
    report: Option<unsafe extern "C" fn(strays: *mut c_void, stream: CUstream, is_queued: bool)>,
    strays: *mut c_void,
}

impl Observer {
    /// Nothing is reported.
    pub const NONE: Self = Self { stream: std::ptr::null_mut(), report: None, strays: std::ptr::null_mut() };
}

/// The other streams of one call.
pub struct Strays<'a> {
    driver: &'a Driver,
    /// The call's.
    stream: RawStream,
    mode: Mode,
    /// The ID of each created stream, and an event after its work. The function may destroy the stream before it returns.
    created: Vec<(StreamId, Event)>,
    result: Result<()>,
}

/// What the call's stream does with its work.
enum Mode {
    Running,
    Capturing { has_escaped: bool },
}

impl<'a> Strays<'a> {
    /// Gives `call` an observer, and orders what it reports between the stream's earlier and later work.
    #[inline]
    pub fn around(driver: &'a Driver, stream: RawStream, call: impl FnOnce(Observer)) -> Result<()> {
        let mut strays = Self::new(driver, stream, Mode::Running);
        call(strays.observer());
        let mut result = strays.result;
        for (_, event) in strays.created {
            result = result.and(event.hold_up(driver, stream));
            // SAFETY: it is ours, and this is its last use.
            unsafe { event.destroy(driver) };
        }
        result
    }

    /// Gives `call` an observer, for a stream that is being captured. It says whether any work has been queued outside the capture.
    pub fn escape(driver: &'a Driver, stream: RawStream, call: impl FnOnce(Observer)) -> bool {
        let mut strays = Self::new(driver, stream, Mode::Capturing { has_escaped: false });
        call(strays.observer());
        strays.result.is_err() || matches!(strays.mode, Mode::Capturing { has_escaped: true })
    }

    #[inline]
    fn new(driver: &'a Driver, stream: RawStream, mode: Mode) -> Self {
        Self { driver, stream, mode, created: Vec::new(), result: Ok(()) }
    }

    #[inline]
    fn observer(&mut self) -> Observer {
        Observer { stream: self.stream.explicit_handle(), report: Some(report), strays: (&raw mut *self).cast() }
    }

    fn note(&mut self, handle: CUstream, is_queued: bool) -> Result<()> {
        let Self { driver, stream, .. } = *self;
        let stray = RawStream { handle, ..stream };
        // Work on another GPU has its own default streams, and cannot use our events.
        let is_elsewhere = contexts::current(driver) != stream.context;
        // The function is recording a graph, which runs nothing yet and may wait for nothing outside it.
        if !is_elsewhere && !stray.is_legacy() && stray.is_capturing(driver)? {
            return Ok(());
        }
        match &mut self.mode {
            Mode::Running if !is_elsewhere => {}
            Mode::Running => return Ok(()),
            Mode::Capturing { has_escaped } => {
                *has_escaped = true;
                return Ok(());
            }
        }
        let Some(id) = stray.id(driver)?.filter(|_| !stray.is_legacy()) else {
            // A stream that was forgotten means that the work belongs in this very place.
            return if is_queued { join(driver, stream, stray) } else { join(driver, stray, stream) };
        };

        // A stream that was chosen may be meant to overlap with the others, so it is joined only at the two ends.
        match self.created.iter().find(|(known, _)| *known == id) {
            Some((_, event)) if is_queued => event.record(driver, stray),
            Some(_) => Ok(()),
            None => {
                self.created.push((id, Event::create(driver)?));
                join(driver, stray, stream)
            }
        }
    }
}

/// # Safety
///
/// `strays` must be that of an [`Observer`] whose call is running on this thread.
unsafe extern "C" fn report(strays: *mut c_void, stream: CUstream, is_queued: bool) {
    // SAFETY: passed on from the caller.
    let strays = unsafe { &mut *strays.cast::<Strays<'_>>() };
    if strays.result.is_ok() {
        strays.result = strays.note(stream, is_queued);
    }
}
