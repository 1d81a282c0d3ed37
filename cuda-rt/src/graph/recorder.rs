//! What stands for a stream while a graph is recorded.

use crate::contexts::{Context, Owner};
use crate::launch::recording::Lane;
use crate::{RawStream, Result, Stream};

/// Takes a stream's place in [`Graph::record`](crate::Graph::record). Calls, launches, host functions and writes to variables
/// are written down, and run at each replay.
pub struct Recorder<'a> {
    pub(super) lane: Lane,
    pub(super) ctx: &'a Context,
}

impl Recorder<'_> {
    /// A second stream, whose work follows what this one has so far, and may overlap with what it gets later.
    ///
    /// Work on the two still runs in the order of its recording where one writes a buffer or a variable that the other uses. A
    /// replay ends when all its streams have.
    pub fn fork(&self) -> Self {
        Self { lane: self.lane.fork(), ctx: self.ctx }
    }
}

// SAFETY: the lane holds on to its stream, and the graph keeps the context alive as its own stream does.
unsafe impl Stream for Recorder<'_> {
    fn raw(&self) -> Result<RawStream> {
        Ok(self.lane.capturer.stream)
    }

    fn owner(&self) -> Option<Owner> {
        self.ctx.owner.clone()
    }

    fn __lane(&self) -> Option<&dyn std::any::Any> {
        Some(&self.lane)
    }

    fn __stream_context(&self) -> Result<Context> {
        Ok(self.ctx.clone())
    }
}

impl std::fmt::Debug for Recorder<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a recorder with {} nodes", self.lane.recording.borrow().nodes.len())
    }
}
