//! Records launches as a CUDA graph.
//!
//! [`capture`] takes a stream and a closure that queues work on it, and returns cudarc's graph of that work. Meanwhile
//! it turns off cudarc's event tracking, which would break the capture.

use crate::error::{Error, ErrorKind, Result};
use crate::launch::IS_CAPTURING;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaGraph, CudaStream};
use std::sync::Arc;

/// Records what `work` queues on `stream` as a graph, which [`CudaGraph::launch`] replays on that stream.
///
/// A capture cannot wait for cudarc's events, so this first waits for the context, and turns event tracking off until
/// it returns. The stream must not be the legacy default one. Get all handles and buffers beforehand.
///
/// ```no_run
/// use cuda_rt::cudarc::driver::CudaContext;
/// use cuda_rt::{Bundle, ConstPtr, LaunchConfig, MutPtr};
/// use std::sync::Arc;
///
/// fn replay(math: &Bundle, ctx: &Arc<CudaContext>) -> cuda_rt::Result<Vec<f32>> {
///     let stream = ctx.new_stream()?;
///     let saxpy = math.kernel::<(usize, f32, ConstPtr<f32>, MutPtr<f32>)>(ctx, "saxpy")?;
///     let x = stream.clone_htod(&[1.0f32; 64])?;
///     let mut y = stream.alloc_zeros::<f32>(64)?;
///     let config = LaunchConfig::elements(64);
///
///     // SAFETY: only this thread and this stream use the context. Both buffers hold 64 elements, and they and the
///     // kernel outlive the replays.
///     let graph = unsafe { cuda_rt::capture(&stream, || saxpy.launch(&stream, config, (64, 2.0, &x, &mut y)))? };
///     for _ in 0..10 {
///         graph.launch()?;
///     }
///     stream.synchronize()?;
///     Ok(stream.clone_dtoh(&y)?)
/// }
/// ```
///
/// # Safety
///
/// - No other thread may use the context during the call, and `work` may queue work only on `stream` and on streams
///   that it joins to the capture by events. With tracking off, nothing orders the buffers on any other stream.
/// - A buffer that is allocated inside `work` belongs to the graph, and has no events. It must be dropped inside
///   `work`, and no buffer from outside may be dropped there.
/// - The graph keeps neither its buffers nor its kernels' modules alive. They must outlive every replay.
/// - Nothing orders a replay against work on other streams, also on its modules' variables, nor against the host's use of
///   unified memory. The caller must synchronise between a replay and either.
/// - A host function must queue all its work on the stream that it is called with.
pub unsafe fn capture(stream: &Arc<CudaStream>, work: impl FnOnce() -> Result<()>) -> Result<CudaGraph> {
    let ctx = stream.context();
    ctx.synchronize()?;
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let mut guard = CaptureGuard {
        stream,
        was_tracking: ctx.is_event_tracking(),
        was_capturing: IS_CAPTURING.replace(true),
        ended: false,
    };
    // SAFETY: all earlier work has ended, and the caller orders what follows.
    unsafe { ctx.disable_event_tracking() };
    work()?;
    match guard.end()? {
        Some(graph) => Ok(graph),
        None => Err(Error::new(ErrorKind::Driver, "the driver ended the capture without a graph")),
    }
}

/// Ends the capture and restores tracking, after an error or a panic too.
struct CaptureGuard<'a> {
    stream: &'a Arc<CudaStream>,
    was_tracking: bool,
    was_capturing: bool,
    ended: bool,
}

impl CaptureGuard<'_> {
    fn end(&mut self) -> Result<Option<CudaGraph>> {
        self.ended = true;
        // An error that cudarc has put off would keep it from ending the capture.
        let pending = self.stream.context().check_err();
        let graph = self.stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
        pending?;
        Ok(graph?)
    }
}

impl Drop for CaptureGuard<'_> {
    fn drop(&mut self) {
        if !self.ended {
            // The work has failed or panicked, and that is the failure to report.
            let _ = self.end();
        }
        IS_CAPTURING.set(self.was_capturing);
        if self.was_tracking {
            // SAFETY: this is the state from before the capture.
            unsafe { self.stream.context().enable_event_tracking() };
        }
    }
}
