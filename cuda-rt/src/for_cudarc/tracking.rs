//! Keeps cudarc's event tracking from starting and stopping by itself.
//!
//! cudarc uses a buffer's events only while that buffer's wrapper counts a created stream. So work from before the first such
//! stream, from after the last, and on the per-thread streams has no order. Here a wrapper gets a count that it never loses.

use crate::error::{Result, driver};
use crate::sync::unpoisoned;
use cudarc::driver::CudaContext;
use std::mem::ManuallyDrop;
use std::sync::{Arc, RwLock, Weak};

/// The wrappers that have such a count. A `Weak` keeps its address from being used again, so the address identifies a wrapper.
static COUNTED: RwLock<Vec<Weak<CudaContext>>> = RwLock::new(Vec::new());

#[inline]
pub fn has_started(ctx: &Arc<CudaContext>) -> bool {
    unpoisoned(COUNTED.read()).iter().any(|known| known.as_ptr() == Arc::as_ptr(ctx))
}

/// Whether it has not started, although the program leaves tracking on.
#[inline]
pub fn is_to_start(ctx: &Arc<CudaContext>) -> bool {
    ctx.is_event_tracking() && !has_started(ctx)
}

/// Makes cudarc use the events of the wrapper's buffers from now on, and waits for the work that it has not tracked.
#[cold]
pub fn start(ctx: &Arc<CudaContext>) -> Result<()> {
    let stream = ManuallyDrop::new(Arc::into_inner(ctx.new_stream()?).expect("a new stream has one holder"));
    // Its destructor would lower the count. Here is the rest of that, so that the context can still end.
    // SAFETY: the stream is never used or dropped again, so its handle and its hold on the wrapper are ours.
    unsafe {
        drop(std::ptr::read(stream.context()));
        (driver()?.cuStreamDestroy_v2)(stream.cu_stream().cast()).check("destroy a stream")?;
    }
    // cudarc waits only when it makes the first stream, and not if that came from `fork`.
    if ctx.is_event_tracking() {
        ctx.synchronize()?;
    }

    let mut counted = unpoisoned(COUNTED.write());
    counted.retain(|known| known.strong_count() > 0);
    counted.push(Arc::downgrade(ctx));
    Ok(())
}
