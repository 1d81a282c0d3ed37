//! Random programs over threads, streams and buffers, in none of which anything may race with one of our kernels.
//!
//! Each test draws from a few kinds of step, so that its failure has one cause. `TEST_SEEDS` sets the number of programs.

#![cfg(target_os = "linux")]

mod driver;
mod graphs;
mod interleaved;
mod program;
mod races;
#[expect(dead_code, reason = "it is the other tests' generator")]
#[path = "../../../src/random.rs"]
mod random;

use cuda_rt::cudarc::driver::{CudaContext, CudaStream};
use program::Step::*;
use program::{Program, Step};
use random::Random;
use std::sync::{Arc, Mutex, mpsc};

const USUAL_PROGRAMS: u64 = 200;
const STEPS: usize = 30;

/// Where a program's context comes from.
#[derive(Clone, Copy, Debug)]
enum Origin {
    Ours,
    Cudarc,
}

/// A stream that a program has from its start to its end.
#[derive(Clone, Copy)]
enum Lasting {
    Default,
    PerThread,
    Created,
}

struct Programs {
    origins: &'static [Origin],
    streams: &'static [Lasting],
    threads: usize,
    steps: &'static [Step],
}

const ON_THE_DEFAULT_STREAM: Programs =
    Programs { origins: &[Origin::Ours, Origin::Cudarc], streams: &[Lasting::Default], threads: 1, steps: &[] };
const ON_CREATED_STREAMS: Programs = Programs { streams: &[Lasting::Created; 3], ..ON_THE_DEFAULT_STREAM };

impl Programs {
    /// Runs them all, and gives the number of pairs of conflicting uses that were in order across streams.
    fn have_no_race(&self) -> usize {
        let count =
            std::env::var("TEST_SEEDS").map_or(USUAL_PROGRAMS, |count| count.parse().expect("TEST_SEEDS is a number"));
        let mut ordered_pairs = 0;
        for (seed, origin) in (1..=count).flat_map(|seed| self.origins.iter().map(move |origin| (seed, *origin))) {
            let _driver = driver::start();
            let listing = self.run(origin, Random::new(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
            let detector = &driver::observed().detector;
            assert!(detector.races.is_empty(), "seed {seed}, context {origin:?}: {}\n{listing}", detector.races[0]);
            ordered_pairs += detector.ordered_pairs;
        }
        println!("{} programs, with {ordered_pairs} conflicts across streams", count as usize * self.origins.len());
        ordered_pairs
    }

    /// Runs one program, until it has a race, and gives its steps.
    fn run(&self, origin: Origin, random: Random) -> String {
        let ctx = match origin {
            Origin::Ours => cuda_rt::context(0).unwrap(),
            Origin::Cudarc => CudaContext::new(0).unwrap(),
        };
        let streams = self.streams.iter().map(|kind| kind.of(&ctx)).collect();
        let program = Mutex::new(Program::new(ctx, streams, random).unwrap());
        std::thread::scope(|scope| {
            let (done, results) = mpsc::channel();
            let threads = Vec::from_iter((0..self.threads).map(|_| {
                let ((sender, steps), done, program) = (mpsc::channel(), done.clone(), &program);
                scope.spawn(move || steps.iter().try_for_each(|step| done.send(program.lock().unwrap().take(step))));
                sender
            }));
            for _ in (0..STEPS).take_while(|_| driver::observed().detector.races.is_empty()) {
                let mut program = program.lock().unwrap();
                program.random.pick(&threads).send(program.random.pick(self.steps)).unwrap();
                drop(program);
                results.recv().unwrap().unwrap();
            }
        });
        program.into_inner().unwrap().listing
    }
}

impl Lasting {
    fn of(self, ctx: &Arc<CudaContext>) -> Arc<CudaStream> {
        match self {
            Self::Default => ctx.default_stream(),
            Self::PerThread => ctx.per_thread_stream(),
            Self::Created => ctx.new_stream().unwrap(),
        }
    }
}

#[test]
fn a_write_or_a_drop_waits_for_every_reader() {
    let steps = &[CallThatReads, CallThatReadsAView, Launch, CallThatWrites, Reallocate];
    assert!(Programs { steps, ..ON_CREATED_STREAMS }.have_no_race() > 0);
}

#[test]
fn a_copy_that_reads_does_not_hide_a_call() {
    let steps = &[CallThatReadsAView, CopyToHost, CopyOnDevice, Zero, Reallocate];
    assert!(Programs { steps, ..ON_CREATED_STREAMS }.have_no_race() > 0);
}

#[test]
fn a_call_waits_for_an_allocation_on_another_stream() {
    assert!(Programs { steps: &[ReallocateAndFill, CallThatReads], ..ON_CREATED_STREAMS }.have_no_race() > 0);
}

#[test]
fn the_per_thread_stream_is_ordered_across_threads() {
    let (streams, steps) = (&[Lasting::PerThread], &[CallThatWrites, Zero, Reallocate]);
    assert!(Programs { streams, threads: 3, steps, ..ON_THE_DEFAULT_STREAM }.have_no_race() > 0);
}

#[test]
fn no_call_is_replayed_after_its_buffer_is_gone() {
    Programs { streams: &[Lasting::PerThread], steps: &[CaptureAndReplay], ..ON_THE_DEFAULT_STREAM }.have_no_race();
}

#[test]
fn work_outlives_the_stream_that_it_was_queued_on() {
    let steps = &[NewStream, DropStream, DropStream, DropStream, CallThatWrites, CallThatWrites, Zero];
    assert!(Programs { steps, ..ON_THE_DEFAULT_STREAM }.have_no_race() > 0);
}

#[test]
fn a_stream_that_is_made_after_a_fork_waits_for_earlier_work() {
    assert!(Programs { steps: &[Fork, NewStream, CallThatWrites], ..ON_THE_DEFAULT_STREAM }.have_no_race() > 0);
}

#[test]
fn the_host_waits_for_a_copy_to_pinned_memory() {
    let programs =
        Programs { origins: &[Origin::Ours], steps: &[CallThatWrites, CopyToPinned], ..ON_THE_DEFAULT_STREAM };
    assert!(programs.have_no_race() > 0);
}

#[test]
fn variables_are_ordered_with_their_kernels() {
    let steps = &[WriteGain, CallThatReadsGain, LaunchThatReadsGain, ReadTally, CallThatRaisesTally];
    assert!(Programs { steps, ..ON_CREATED_STREAMS }.have_no_race() > 0);
}

#[test]
fn a_host_function_is_ordered_whichever_stream_it_uses() {
    assert!(Programs { steps: &[HostFunction, CallThatWrites], ..ON_CREATED_STREAMS }.have_no_race() > 0);
}

#[test]
fn a_kernel_is_ordered_on_pinned_memory() {
    assert!(Programs { steps: &[CallThatWritesPinned, CallThatWrites], ..ON_CREATED_STREAMS }.have_no_race() > 0);
}

#[test]
fn a_replay_is_ordered_within_itself_and_with_all_other_work() {
    let steps = &[
        NewGraph,
        RecordGraph,
        ReplayGraph,
        ReplayGraph,
        ReplayGraph,
        BorrowFromGraph,
        WriteGain,
        CallThatReadsGain,
        CallThatRaisesTally,
    ];
    assert!(Programs { steps, ..ON_CREATED_STREAMS }.have_no_race() > 0);
}

const SAFE_STEPS: [Step; 20] = [
    NewGraph,
    RecordGraph,
    ReplayGraph,
    BorrowFromGraph,
    CallThatWritesPinned,
    NewStream,
    Fork,
    DropStream,
    Reallocate,
    CallThatWrites,
    CallThatReads,
    CallThatReadsAView,
    Zero,
    CopyOnDevice,
    CopyToHost,
    CaptureAndReplay,
    WriteGain,
    CallThatReadsGain,
    ReadTally,
    CallThatRaisesTally,
];

#[test]
fn safe_steps_of_every_kind_mix_in_any_context() {
    let streams = &[Lasting::Default, Lasting::PerThread];
    assert!(Programs { streams, threads: 3, steps: &SAFE_STEPS, ..ON_THE_DEFAULT_STREAM }.have_no_race() > 0);
}

#[test]
fn all_steps_mix_in_our_context() {
    let steps =
        [&SAFE_STEPS[..], &[Launch, HostFunction, HostFunction, LaunchThatReadsGain, CopyToPinned]].concat().leak();
    let programs =
        Programs { origins: &[Origin::Ours], streams: &[Lasting::Default, Lasting::PerThread], threads: 3, steps };
    assert!(programs.have_no_race() > 0);
}
