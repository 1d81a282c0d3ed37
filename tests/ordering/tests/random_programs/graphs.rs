//! A program's graph, and the steps that it can take with it.

use crate::random::Random;
use cuda_ordering_tests::{copy, fill, launchers, raise_tally, read_gain};
use cuda_rt::cudarc::driver::{CudaSlice, CudaStream};
use cuda_rt::{ErrorKind, Global, Graph, Kept, Result};
use std::sync::Arc;

const KEPT: usize = 3;
const NODES: usize = 6;

pub struct Recorded {
    graph: Graph,
    keys: Vec<Kept<CudaSlice<f32>>>,
    /// It chooses the kinds of node and their streams, so that a later recording often changes only the arguments.
    shape: u64,
}

impl Recorded {
    pub fn new(stream: &Arc<CudaStream>, len: usize) -> Result<Self> {
        // A graph refuses the per-thread stream.
        let own = if stream.cu_stream().addr() == 2 { stream.context().new_stream()? } else { stream.clone() };
        let mut graph = Graph::new(own)?;
        let keys = (0..KEPT).map(|_| graph.keep(stream.alloc_zeros(len)?)).collect::<Result<_>>()?;
        Ok(Self { graph, keys, shape: 1 })
    }

    pub fn record(&mut self, random: &mut Random, gain: &Global<f32>) -> Result<()> {
        self.shape += random.below(2) as u64;
        let (mut shape, keys) = (Random::new(self.shape.wrapping_mul(0x9e37_79b9_7f4a_7c15)), &mut self.keys);
        self.graph.record(|first| {
            let forks = [first.fork(), first.fork()];
            for _ in 0..NODES {
                let (on, to) = (shape.pick(&[first, &forks[0], &forks[1]]), random.below(KEPT));
                let [from, to] = keys.get_disjoint_mut([(to + 1 + random.below(KEPT - 1)) % KEPT, to]).unwrap();
                match shape.below(6) {
                    0 => fill::get(on)?.call(on, to)?,
                    1 => copy::get(on)?.call(on, &from.slice(1..)?, to)?,
                    2 => read_gain::get(on)?.call(on, to)?,
                    3 => raise_tally::get(on)?.call(on, to)?,
                    4 => gain.write(on, &(random.below(2) as f32))?,
                    // SAFETY: the fake runtime runs no kernel.
                    _ => unsafe { launchers::on_the_stream(on, &*from, to)? },
                }
            }
            Ok(())
        })
    }

    /// A graph that is stale or has no recording must refuse, and any use of freed memory is then no race of ours.
    pub fn replay(&mut self) -> Result<()> {
        let is_refusal = |kind| matches!(kind, ErrorKind::Contract | ErrorKind::InvalidInput);
        self.graph.replay().or_else(|error| if is_refusal(error.kind()) { Ok(()) } else { Err(error) })
    }

    /// Reads, writes or replaces one of its buffers, on any stream.
    pub fn borrow(&mut self, random: &mut Random, stream: &Arc<CudaStream>, other: &mut CudaSlice<f32>) -> Result<()> {
        let key = &mut self.keys[random.below(KEPT)];
        match random.below(5) {
            0 => copy::get(stream)?.call(stream, self.graph.get(key)?, other),
            1 => Ok(stream.memcpy_dtod(self.graph.get(key)?, other)?),
            2 => self.graph.modify(key, |buffer| fill::get(stream)?.call(stream, buffer)),
            3 => self.graph.modify(key, |buffer| stream.memset_zeros(buffer)),
            _ => self.graph.modify(key, |buffer| stream.alloc_zeros(other.len()).map(|new| *buffer = new)),
        }
    }
}
