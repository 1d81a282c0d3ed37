//! Capturing launches into a graph.

use crate::error::{Error, ErrorKind, Result};
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaGraph, CudaStream};
use std::sync::Arc;

/// Records what `work` queues on `stream` as a graph, which [`CudaGraph::launch`] replays on that stream.
///
/// A capture cannot wait for cudarc's events, so this first waits for the context, and turns event tracking off until
/// it returns. The stream must not be the legacy default one. Get all handles and buffers beforehand.
///
/// # Safety
///
/// - No other thread may use the context during the call, and `work` may queue work only on `stream` and on streams
///   that it joins to the capture by events. With tracking off, nothing orders the buffers on any other stream.
/// - A buffer that is allocated inside `work` belongs to the graph, and has no events. It must be dropped inside
///   `work`, and no buffer from outside may be dropped there.
/// - The graph keeps neither its buffers nor its kernels' modules alive. They must outlive every replay.
/// - cudarc does not order a replay against work on other streams, nor against the host's use of unified memory. The
///   caller must synchronise the stream before either.
pub unsafe fn capture(stream: &Arc<CudaStream>, work: impl FnOnce() -> Result<()>) -> Result<CudaGraph> {
    let ctx = stream.context();
    ctx.synchronize()?;
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let mut capture = Capture { stream, was_tracking: ctx.is_event_tracking(), ended: false };
    // SAFETY: all earlier work has ended, and the caller orders what follows.
    unsafe { ctx.disable_event_tracking() };
    work()?;
    capture.end()?.ok_or_else(|| Error::new(ErrorKind::Driver, "the driver ended the capture without a graph"))
}

/// Ends the capture and restores tracking, after an error or a panic too.
struct Capture<'a> {
    stream: &'a Arc<CudaStream>,
    was_tracking: bool,
    ended: bool,
}

impl Capture<'_> {
    fn end(&mut self) -> Result<Option<CudaGraph>> {
        self.ended = true;
        // An error that cudarc has put off would keep it from ending the capture.
        let pending = self.stream.context().check_err();
        let graph = self.stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
        Ok(pending.and(graph)?)
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        if !self.ended {
            let _ = self.end();
        }
        if self.was_tracking {
            // SAFETY: this is the state from before the capture.
            unsafe { self.stream.context().enable_event_tracking() };
        }
    }
}
