//! A program's streams and buffers, and the steps that it can take with them.

use crate::driver::{LAUNCHER, observed};
use crate::graphs::Recorded;
use crate::races::User;
use crate::random::Random;
use cuda_ordering_tests::{copy, fill, gain, launchers, raise_tally, read_gain, tally, unseen};
use cuda_rt::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cuda_rt::cudarc::driver::{CudaContext, CudaSlice, CudaStream};
use cuda_rt::{ErrorKind, Global, LaunchConfig, Result};
use std::sync::Arc;

const BUFFERS: usize = 4;
const LEN: usize = 4;

#[derive(Clone, Copy, Debug)]
pub enum Step {
    NewStream,
    Fork,
    /// It drops the stream, unless a buffer was allocated on it.
    DropStream,
    /// It drops a buffer, and allocates another in its place.
    Reallocate,
    /// The same without zeroing it. A call on any stream then writes it.
    ReallocateAndFill,
    CallThatWrites,
    CallThatReads,
    CallThatReadsAView,
    Launch,
    HostFunction,
    Zero,
    CopyOnDevice,
    CopyToHost,
    CopyToPinned,
    /// A call under cudarc's own capture. The buffer is then dropped, and the graph replayed.
    CaptureAndReplay,
    WriteGain,
    CallThatReadsGain,
    LaunchThatReadsGain,
    ReadTally,
    CallThatRaisesTally,
    CallThatWritesPinned,
    /// It drops the graph with its buffers, and makes another.
    NewGraph,
    RecordGraph,
    ReplayGraph,
    BorrowFromGraph,
}

pub struct Program {
    ctx: Arc<CudaContext>,
    streams: Vec<Arc<CudaStream>>,
    /// How many of the first streams are never dropped.
    lasting: usize,
    buffers: Vec<CudaSlice<f32>>,
    gain: Global<f32>,
    tally: Global<f32>,
    graph: Option<Recorded>,
    pub random: Random,
    /// Each step so far, for the message of a failure.
    pub listing: String,
}

impl Program {
    pub fn new(ctx: Arc<CudaContext>, streams: Vec<Arc<CudaStream>>, mut random: Random) -> Result<Self> {
        let (gain, tally) = (gain::gain::get(&ctx)?, tally::tally::get(&ctx)?);
        let [gain_address, tally_address] = [&gain, &tally].map(|variable| variable.as_ptr().address() as usize);
        let mut observed = observed();
        (observed.gain, observed.tally) = (gain_address, tally_address);
        [gain_address, tally_address]
            .into_iter()
            .for_each(|address| observed.detector.add_memory(address, size_of::<f32>()));
        drop(observed);

        let buffers = (0..BUFFERS).map(|_| random.pick(&streams).alloc_zeros(LEN)).collect::<Result<_, _>>()?;
        Ok(Self {
            ctx,
            lasting: streams.len(),
            streams,
            buffers,
            gain,
            tally,
            graph: None,
            random,
            listing: String::new(),
        })
    }

    /// Takes the step, with a random stream and random buffers.
    pub fn take(&mut self, step: Step) -> Result<()> {
        let Self { ctx, streams, lasting, buffers, gain, tally, graph, random, listing } = self;
        let (on, to) = (random.below(streams.len()), random.below(BUFFERS));
        let from = (to + 1 + random.below(BUFFERS - 1)) % BUFFERS;
        let thread = std::thread::current().id();
        *listing += &format!("{step:?} on {:?} in {thread:?}, from buffer {from} to {to}\n", streams[on].cu_stream());
        let stream = &streams[on].clone();
        let [from, to] = buffers.get_disjoint_mut([from, to]).unwrap();
        let (ctx, from, one) = (&*ctx, &*from, LaunchConfig::new(1, 1));

        let is_unsafe = matches!(step, Step::Launch | Step::HostFunction | Step::LaunchThatReadsGain);
        LAUNCHER.set(if is_unsafe { User::Unsafe } else { User::Safe });
        match step {
            Step::NewStream => streams.push(ctx.new_stream()?),
            Step::Fork => streams.push(stream.fork()?),
            Step::DropStream if on >= *lasting => drop(streams.remove(on)),
            Step::DropStream => {}
            Step::Reallocate => *to = stream.alloc_zeros(LEN)?,
            Step::ReallocateAndFill => {
                // SAFETY: the call writes it before anything reads it.
                *to = unsafe { stream.alloc(LEN) }?;
                fill::get(ctx)?.call(&random.pick(streams), to)?;
            }
            Step::CallThatWrites => fill::get(ctx)?.call(stream, to)?,
            Step::CallThatReads => copy::get(ctx)?.call(stream, from, to)?,
            Step::CallThatReadsAView => copy::get(ctx)?.call(stream, &from.slice(1..), &mut to.slice_mut(2..))?,
            // SAFETY: the fake driver runs no kernel.
            Step::Launch => unsafe { copy::get(ctx)?.launch(stream, one, from, to)? },
            Step::HostFunction => call_host(random, listing, stream, from, to)?,
            Step::Zero => stream.memset_zeros(to)?,
            Step::CopyOnDevice => stream.memcpy_dtod(from, to)?,
            Step::CopyToHost => drop(stream.clone_dtoh(from)?),
            Step::CopyToPinned => {
                // SAFETY: the fake driver's memory starts as zeros.
                let mut pinned = unsafe { ctx.alloc_pinned::<f32>(LEN)? };
                stream.memcpy_dtoh(from, &mut pinned)?;
                let address = pinned.as_slice()?.as_ptr().addr();
                observed().detector.host_reads(address);
            }
            Step::CaptureAndReplay => capture_and_replay(stream, to)?,
            Step::WriteGain => gain.write(stream, &2.0)?,
            Step::CallThatReadsGain => read_gain::get(ctx)?.call(stream, to)?,
            // SAFETY: the fake driver runs no kernel.
            Step::LaunchThatReadsGain => unsafe { read_gain::get(ctx)?.launch(stream, one, to)? },
            Step::ReadTally => drop(tally.read(stream)?),
            Step::CallThatRaisesTally => raise_tally::get(ctx)?.call(stream, to)?,
            Step::CallThatWritesPinned => {
                // SAFETY: the fake driver's memory starts as zeros.
                let mut pinned = unsafe { ctx.alloc_pinned::<f32>(LEN)? };
                copy::get(ctx)?.call(stream, from, &mut pinned)?;
                copy::get(ctx)?.call(&random.pick(streams), &pinned, to)?;
                let address = pinned.as_slice()?.as_ptr().addr();
                observed().detector.host_reads(address);
            }
            Step::NewGraph | Step::RecordGraph | Step::ReplayGraph | Step::BorrowFromGraph => match (step, &mut *graph)
            {
                (Step::RecordGraph, Some(graph)) => graph.record(random, gain)?,
                (Step::ReplayGraph, Some(graph)) => graph.replay()?,
                (Step::BorrowFromGraph, Some(graph)) => graph.borrow(random, stream, to)?,
                _ => graph.insert(Recorded::new(stream, LEN)?).record(random, gain)?,
            },
        }
        Ok(())
    }
}

fn call_host(
    random: &mut Random,
    listing: &mut String,
    stream: &CudaStream,
    from: &CudaSlice<f32>,
    to: &mut CudaSlice<f32>,
) -> Result<()> {
    let choice = random.below(7);
    *listing += &format!("  which is function {choice}\n");
    // SAFETY: the fake runtime runs no kernel.
    unsafe {
        match choice {
            0 => launchers::on_the_stream(stream, from, to),
            1 => launchers::with_no_stream(stream, from, to),
            2 => launchers::on_the_threads_stream(stream, from, to),
            3 => launchers::forgets_once(stream, from, to),
            4 => launchers::forgets_in_a_memcpy(stream, from, to),
            5 => launchers::on_a_stream_of_its_own(stream, from, to),
            _ => unseen::through_another_library(stream, from, to),
        }
    }
}

fn capture_and_replay(stream: &Arc<CudaStream>, buffer: &mut CudaSlice<f32>) -> Result<()> {
    // The driver captures no work on the default stream.
    if stream.cu_stream().is_null() {
        return Ok(());
    }
    let fill = fill::get(stream.context())?;
    // Any race that follows is then the replay's.
    stream.context().synchronize()?;
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let called = fill.call(stream, &mut *buffer);
    let graph = stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?.unwrap();
    *buffer = stream.alloc_zeros(LEN)?;
    graph.launch()?;
    called.or_else(|error| if error.kind() == ErrorKind::Contract { Ok(()) } else { Err(error) })
}
