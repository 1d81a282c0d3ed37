//! A graph's public side.

use super::executable::{Executable, Streams};
use super::holdings::Holdings;
use super::kept::{Kept, Memory};
use super::recorder::Recorder;
use crate::contexts::Context;
use crate::driver::Driver;
use crate::driver::numbers::PER_THREAD_STREAM;
use crate::error::{Error, Result, bail};
use crate::launch::Capturer;
use crate::launch::recording::{Lane, Recording};
use crate::{Module, RawStream, Stream};
use std::sync::Arc;

/// Work that is recorded once and replayed with one call to the driver. It owns the buffers that it touches.
///
/// ```no_run
/// use cuda_rt::cudarc::driver::{CudaSlice, CudaStream};
/// use cuda_rt::{Graph, Kept, Recorder, Result};
///
/// // It makes safe calls, with the recorder for their stream.
/// fn step(recorder: &Recorder, state: &mut Kept<CudaSlice<f32>>, position: u32) -> Result<()> {
/// #   Ok(())
///     // ...
/// }
///
/// fn run(stream: &std::sync::Arc<CudaStream>) -> Result<Vec<f32>> {
///     let mut graph = Graph::new(stream.clone())?;
///     let mut state = graph.keep(stream.alloc_zeros::<f32>(64)?)?;
///     for position in 0..100 {
///         graph.record(|recorder| step(recorder, &mut state, position))?;
///         graph.replay()?;
///     }
///     Ok(stream.clone_dtoh(graph.get(&state)?)?)
/// }
/// ```
pub struct Graph {
    recorded: Option<Recorded>,
    holdings: Holdings,
    capturer: Arc<Capturer>,
    stream: Box<dyn Stream + Send>,
    ctx: Context,
}

struct Recorded {
    executable: Executable,
    /// The places of the memory that it uses.
    kept: Vec<usize>,
    /// Whether one of those has since lost the memory that was recorded.
    is_stale: bool,
    /// Those whose variables it may use, each with whether it may write them. All graphs lock them in one order.
    modules: Vec<(Module, bool)>,
}

impl Graph {
    /// An empty graph, whose replays go to `stream`. That may be any but the per-thread one.
    pub fn new(stream: impl Stream + Send + 'static) -> Result<Self> {
        let (ctx, raw) = (stream.__stream_context()?, stream.raw()?);
        if raw.handle.addr() == PER_THREAD_STREAM {
            bail!(
                InvalidInput,
                "a graph cannot use the per-thread stream, which is another on each thread; create a stream for it"
            );
        }
        stream.__before_call()?;
        let capturer = Arc::new(Capturer::new(raw.bind()?, raw.context)?);
        Ok(Self { recorded: None, holdings: Holdings::new(), capturer, stream: Box::new(stream), ctx })
    }

    /// Takes a buffer, and gives the key that stands for it in a recording.
    pub fn keep<M: Memory>(&mut self, memory: M) -> Result<Kept<M>> {
        self.holdings.keep(self.ready()?.1, memory)
    }

    /// Lends a buffer to be read, on any stream. That comes after the replays so far, and before later ones.
    pub fn get<M: Memory>(&mut self, key: &Kept<M>) -> Result<&M> {
        self.holdings.lend(self.ready()?.1, key)
    }

    /// Lends a buffer to be written or replaced, on any stream. That comes after the replays so far, and before later ones.
    ///
    /// If it then has another address or length, the graph must be recorded again before a replay.
    pub fn modify<M: Memory, R, E: Into<Error>>(
        &mut self,
        key: &mut Kept<M>,
        change: impl FnOnce(&mut M) -> Result<R, E>,
    ) -> Result<R> {
        let was_stale = self.recorded.as_ref().is_some_and(|recorded| recorded.is_stale);
        // Whatever fails or panics from here on, no replay finds the old address.
        let mut memory = self.remove(key)?;
        let result = change(&mut memory).map_err(Into::into);
        let new = self.holdings.put(self.ready()?.1, key.whole.index, memory)?;
        if let Some(recorded) =
            self.recorded.as_mut().filter(|_| (new.whole.address, new.len) == (key.whole.address, key.len))
        {
            recorded.is_stale = was_stale;
        }
        *key = new;
        result
    }

    /// Gives a buffer back. If the graph has used it, the graph must be recorded again before a replay.
    pub fn take<M: Memory>(&mut self, key: Kept<M>) -> Result<M> {
        self.remove(&key)
    }

    fn remove<M: Memory>(&mut self, key: &Kept<M>) -> Result<M> {
        let memory = self.holdings.take(self.ready()?.1, key)?;
        if let Some(recorded) = &mut self.recorded {
            recorded.is_stale |= recorded.kept.contains(&key.whole.index);
        }
        Ok(memory)
    }

    /// Makes the graph stand for the work that `work` gives the recorder. It runs none of it.
    ///
    /// Record again to change a scalar, a buffer or a size. Each contract is checked anew, and where the same kernels come in the
    /// same order, the driver is told only what has changed. After a failure the graph is empty.
    pub fn record(&mut self, work: impl FnOnce(&Recorder<'_>) -> Result<()>) -> Result<()> {
        self.ctx.bind()?;
        let earlier = self.recorded.take();
        let recorder = Recorder { lane: Lane::first(self.holdings.id, self.capturer.clone()), ctx: &self.ctx };
        let result = work(&recorder);
        let recording = recorder.lane.recording.take();
        let (driver, own) = self.ready()?;
        result?;
        self.recorded = Some(self.adopt(driver, own, earlier, recording)?);
        Ok(())
    }

    fn adopt(
        &self,
        driver: &'static Driver,
        own: RawStream,
        earlier: Option<Recorded>,
        recording: Recording,
    ) -> Result<Recorded> {
        let kept = Vec::from_iter(recording.kept());
        if !kept.iter().all(|&index| self.holdings.has(index)) {
            bail!(
                InvalidInput,
                "a buffer of the recording was lost when its `modify` failed; keep another in its place"
            );
        }
        let mut modules = Vec::from_iter(recording.nodes.iter().filter_map(|node| node.task.variables()));
        modules.sort_unstable_by_key(|(module, is_written)| (Arc::as_ptr(&module.loaded), !is_written));
        modules.dedup_by_key(|(module, _)| Arc::as_ptr(&module.loaded));
        let modules = Vec::from_iter(modules.into_iter().map(|(module, is_written)| (module.clone(), is_written)));

        let (streams, mut nodes) = (Streams { own, capturer: &self.capturer }, recording.nodes);
        if let Some(Recorded { mut executable, .. }) = earlier {
            if executable.update(streams, nodes)? {
                return Ok(Recorded { executable, kept, is_stale: false, modules });
            }
            nodes = executable.into_nodes();
        }
        Ok(Recorded { executable: Executable::new(driver, streams, nodes)?, kept, is_stale: false, modules })
    }

    /// Queues the recorded work on the graph's stream. It is ordered with other work on its buffers and variables as a `call` is.
    pub fn replay(&mut self) -> Result<()> {
        let (driver, stream) = self.ready()?;
        let Some(Recorded { executable, is_stale, modules, .. }) = &self.recorded else {
            bail!(InvalidInput, "the graph has no recording; call `record` first");
        };
        if *is_stale {
            bail!(
                Contract,
                "a buffer of the graph has been replaced or taken since its recording; call `record` again"
            );
        }
        self.holdings.recall(stream)?;
        self.holdings.replays += 1;
        let modules = if self.stream.is_ordered() { &modules[..] } else { &[] };
        in_turn(driver, stream, modules, &|| executable.launch(stream))
    }

    /// Makes the context current, and gives the stream.
    #[inline]
    fn ready(&self) -> Result<(&'static Driver, RawStream)> {
        let stream = self.stream.raw()?;
        let driver = stream.bind()?;
        if !stream.is_legacy() && stream.is_capturing(driver)? {
            bail!(Contract, "cannot use a graph while its stream is being captured; end that capture first");
        }
        Ok((driver, stream))
    }
}

/// Has `launch` queue its work in the turn of each module's variables.
fn in_turn(
    driver: &Driver,
    stream: RawStream,
    modules: &[(Module, bool)],
    launch: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let Some(((module, is_written), others)) = modules.split_first() else { return launch() };
    let (order, rest) = (&module.loaded.variable_order, || in_turn(driver, stream, others, launch));
    if *is_written { order.alone(driver, stream, rest) } else { order.beside_others(driver, stream, rest) }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // The first try can end in an error that cudarc has put off, which is not ours.
        let stream = self.ready().or_else(|_| self.ready()).ok().map(|(_, stream)| stream);
        self.holdings.release(stream);
    }
}

impl std::fmt::Debug for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a graph with {} replays", self.holdings.replays)
    }
}
