//! Holds a graph's memory, and orders it with other work.
//!
//! Only a borrow from the graph can reach the memory. So a replay needs no event: the graph's stream takes a turn at a buffer when
//! it gets it or gets it back, and another when it lends or drops one that it has used since.

use super::kept::{Kept, Memory};
use crate::error::{Result, bail};
use crate::launch::Call;
use crate::launch::KeptPart;
use crate::order::Trust;
use crate::{Buffer, RawStream};
use std::any::Any;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};

trait AnyMemory: Any + Send {
    /// Orders the stream's work with the memory's, in both directions. It gives the address and the length.
    fn take_turn(&mut self, stream: RawStream) -> Result<(u64, usize)>;
}

impl<M: Memory> AnyMemory for M {
    fn take_turn(&mut self, stream: RawStream) -> Result<(u64, usize)> {
        let call = Call {
            stream,
            trust: Trust::Contract,
            describe: &|_| "a graph".to_owned(),
            caller: std::panic::Location::caller(),
        };
        let mut buffer = self.as_buffer();
        Ok((call.pass_through(&mut buffer)?, buffer.len()))
    }
}

struct Holding {
    memory: Box<dyn AnyMemory>,
    /// The number of replays at its last turn.
    replays_then: u64,
}

/// Each method that takes a stream needs the graph's own, with its context current and not in a capture.
pub struct Holdings {
    /// No other graph has it.
    pub id: u64,
    /// A place stays empty when its memory is gone, so that no key finds another's.
    places: Vec<Option<Holding>>,
    /// Those that may have been used on another stream since their last turn.
    lent: Vec<usize>,
    pub replays: u64,
}

impl Holdings {
    pub fn new() -> Self {
        static GRAPHS: AtomicU64 = AtomicU64::new(0);
        Self { id: GRAPHS.fetch_add(1, Ordering::Relaxed), places: Vec::new(), lent: Vec::new(), replays: 0 }
    }

    pub fn keep<M: Memory>(&mut self, stream: RawStream, memory: M) -> Result<Kept<M>> {
        self.places.push(None);
        self.put(stream, self.places.len() - 1, memory)
    }

    /// Fills an empty place.
    pub fn put<M: Memory>(&mut self, stream: RawStream, index: usize, mut memory: M) -> Result<Kept<M>> {
        let (address, len) = memory.take_turn(stream)?;
        self.places[index] = Some(Holding { memory: Box::new(memory), replays_then: self.replays });
        Ok(Kept { whole: KeptPart { graph: self.id, index, address, is_written: false }, len, memory: PhantomData })
    }

    pub fn lend<M: Memory>(&mut self, stream: RawStream, key: &Kept<M>) -> Result<&M> {
        let index = self.hand_over(stream, key)?;
        if !self.lent.contains(&index) {
            self.lent.push(index);
        }
        let memory: &dyn Any = &*self.places[index].as_ref().expect("it has been handed over").memory;
        Ok(memory.downcast_ref().expect("a key has the type of its memory"))
    }

    pub fn take<M: Memory>(&mut self, stream: RawStream, key: &Kept<M>) -> Result<M> {
        let index = self.hand_over(stream, key)?;
        let memory: Box<dyn Any> = self.places[index].take().expect("it has been handed over").memory;
        Ok(*memory.downcast().expect("a key has the type of its memory"))
    }

    /// Makes the memory's later users wait for the replays so far, and gives its place.
    fn hand_over<M>(&mut self, stream: RawStream, key: &Kept<M>) -> Result<usize> {
        let KeptPart { graph, index, .. } = key.whole;
        let Some(Some(holding)) = self.places.get_mut(index).filter(|_| graph == self.id) else {
            bail!(InvalidInput, "this graph does not keep that buffer; ask the graph whose `keep` has given the key");
        };
        holding.catch_up(stream, self.replays).map(|()| index)
    }

    pub fn has(&self, index: usize) -> bool {
        self.places[index].is_some()
    }

    /// Makes the next replay wait for what was done with the memory that has been lent.
    #[inline]
    pub fn recall(&mut self, stream: RawStream) -> Result<()> {
        while let Some(&index) = self.lent.last() {
            if let Some(holding) = &mut self.places[index] {
                holding.memory.take_turn(stream)?;
            }
            self.lent.pop();
        }
        Ok(())
    }

    /// Drops all the memory, after the replays. What cannot be ordered so, or all if there is no stream, is leaked.
    pub fn release(&mut self, stream: Option<RawStream>) {
        for mut holding in self.places.drain(..).flatten() {
            if stream.is_none_or(|stream| holding.catch_up(stream, self.replays).is_err()) {
                std::mem::forget(holding);
            }
        }
    }
}

impl Holding {
    fn catch_up(&mut self, stream: RawStream, replays: u64) -> Result<()> {
        if self.replays_then != replays {
            self.memory.take_turn(stream)?;
            self.replays_then = replays;
        }
        Ok(())
    }
}
