//! One event, and the simplest order between two streams. The context must be current for all of it.

use crate::driver::Driver;
use crate::driver::handles::CUevent;
use crate::driver::numbers::EVENT_WITHOUT_TIMING;
use crate::error::Result;
use crate::stream::RawStream;

/// An event, which is only destroyed on request. One that is not ends with its context.
#[derive(Clone, Copy)]
pub struct Event(CUevent);

// SAFETY: an event may be used from any thread.
unsafe impl Send for Event {}
// SAFETY: the driver's calls are thread-safe.
unsafe impl Sync for Event {}

impl Event {
    pub fn create(driver: &Driver) -> Result<Self> {
        let mut raw = std::ptr::null_mut();
        // SAFETY: the call only writes the handle.
        unsafe { (driver.cuEventCreate)(&mut raw, EVENT_WITHOUT_TIMING) }.check("create an event")?;
        Ok(Self(raw))
    }

    /// # Safety
    ///
    /// The event must be alive whenever the result is used.
    #[cfg(feature = "cudarc")]
    pub unsafe fn borrow(raw: CUevent) -> Self {
        Self(raw)
    }

    /// Tells it from every other live event.
    pub fn number(self) -> usize {
        self.0.addr()
    }

    /// Makes it stand for the work that the stream has now, in the place of what it stood for.
    pub fn record(self, driver: &Driver, stream: RawStream) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { (driver.cuEventRecord)(self.0, stream.handle) }.check("record an event")
    }

    /// Makes the stream's later work wait for what the event stands for now.
    pub fn hold_up(self, driver: &Driver, stream: RawStream) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { (driver.cuStreamWaitEvent)(stream.handle, self.0, 0) }.check("make a stream wait for earlier work")
    }

    /// Whether the work that it stands for has ended.
    pub fn has_passed(self, driver: &Driver) -> bool {
        // SAFETY: it is alive.
        unsafe { (driver.cuEventQuery)(self.0) }.is_success()
    }

    /// # Safety
    ///
    /// It must come from [`create`](Self::create), and no copy of it may be used again.
    pub unsafe fn destroy(self, driver: &Driver) {
        // SAFETY: passed on from the caller. The driver keeps what a stream still waits for.
        let _ = unsafe { (driver.cuEventDestroy_v2)(self.0) };
    }
}

/// Makes the later work of `follower` wait for the work that `leader` has now.
pub fn join(driver: &Driver, follower: RawStream, leader: RawStream) -> Result<()> {
    if follower.explicit_handle() == leader.explicit_handle() {
        return Ok(());
    }
    let event = Event::create(driver)?;
    let result = event.record(driver, leader).and_then(|()| event.hold_up(driver, follower));
    // SAFETY: it is ours, and this is its last use.
    unsafe { event.destroy(driver) };
    result
}
