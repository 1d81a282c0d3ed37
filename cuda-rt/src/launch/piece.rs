//! A graph of the driver's, and the stream that captures a small one to be a node of a larger.

use crate::driver::handles::{CUcontext, CUgraph, CUgraphNode};
use crate::driver::numbers::{CAPTURE_THREAD_LOCAL, MEMORY_BY_ADDRESS, MEMORY_HOST, NODE_COPY, NODES_OF_ALLOCATION};
use crate::driver::numbers::{POINTER_MEMORY_TYPE, STREAM_NON_BLOCKING};
use crate::driver::{Driver, RawCopy};
use crate::error::{Result, bail};
use crate::stream::RawStream;

/// It is destroyed when dropped.
pub struct Piece {
    driver: &'static Driver,
    pub raw: CUgraph,
}

// SAFETY: a graph may be used from any thread, by one at a time.
unsafe impl Send for Piece {}

/// A stream that runs nothing. Its context must be current for each method, and outlive it.
pub struct Capturer {
    driver: &'static Driver,
    pub stream: RawStream,
}

impl Capturer {
    pub fn new(driver: &'static Driver, context: CUcontext) -> Result<Self> {
        let mut handle = std::ptr::null_mut();
        // SAFETY: the call only writes the handle.
        unsafe { (driver.cuStreamCreate)(&mut handle, STREAM_NON_BLOCKING) }.check("create a stream")?;
        Ok(Self { driver, stream: RawStream { handle, context } })
    }

    /// What `queue` puts on the stream. It must not panic.
    pub fn capture(&self, queue: impl FnOnce(RawStream) -> Result<()>) -> Result<Piece> {
        let Self { driver, stream } = *self;
        // SAFETY: the stream is ours.
        unsafe { (driver.cuStreamBeginCapture_v2)(stream.handle, CAPTURE_THREAD_LOCAL) }.check("start a capture")?;
        let queued = queue(stream);
        let mut raw = std::ptr::null_mut();
        // SAFETY: as above, and the call only writes the handle.
        let ended = unsafe { (driver.cuStreamEndCapture)(stream.handle, &mut raw) }.check("end a capture");
        queued.and(ended.map(|()| Piece { driver, raw }))
    }
}

impl Drop for Capturer {
    fn drop(&mut self) {
        // SAFETY: it is ours.
        let _ = unsafe { (self.driver.cuStreamDestroy_v2)(self.stream.handle) };
    }
}

impl Piece {
    pub fn empty(driver: &'static Driver) -> Result<Self> {
        let mut raw = std::ptr::null_mut();
        // SAFETY: the call only writes the handle.
        unsafe { (driver.cuGraphCreate)(&mut raw, 0) }.check("create a graph")?;
        Ok(Self { driver, raw })
    }

    /// Fails if the host function `name`, whose work this is, has queued what a replay could not repeat.
    pub fn check_repeatable(&self, name: &str) -> Result<()> {
        for node in self.nodes()? {
            let mut kind = 0;
            // SAFETY: the node is alive, and the call only writes the number.
            unsafe { (self.driver.cuGraphNodeGetType)(node, &mut kind) }.check("read a graph")?;
            if NODES_OF_ALLOCATION.contains(&kind) {
                bail!(
                    InvalidInput,
                    "a graph cannot hold `{name}`, which allocates or frees memory; pass it a buffer for its scratch space"
                );
            }
            if kind == NODE_COPY && self.has_pageable_end(node)? {
                bail!(
                    InvalidInput,
                    "a graph cannot hold `{name}`, which copies the host's own memory; pass it pinned memory that the graph keeps"
                );
            }
        }
        Ok(())
    }

    fn nodes(&self) -> Result<Vec<CUgraphNode>> {
        let mut count = 0;
        // SAFETY: the graph is alive, and with no array the call only writes the count.
        unsafe { (self.driver.cuGraphGetNodes)(self.raw, std::ptr::null_mut(), &mut count) }.check("read a graph")?;
        let mut nodes = vec![std::ptr::null_mut(); count];
        if count > 0 {
            // SAFETY: the array has room for so many.
            unsafe { (self.driver.cuGraphGetNodes)(self.raw, nodes.as_mut_ptr(), &mut count) }.check("read a graph")?;
        }
        Ok(nodes)
    }

    fn has_pageable_end(&self, node: CUgraphNode) -> Result<bool> {
        let mut copy = RawCopy::default();
        // SAFETY: the node is a copy, and the call only writes the struct.
        unsafe { (self.driver.cuGraphMemcpyNodeGetParams)(node, &mut copy) }.check("read a graph")?;
        let mut addresses = copy.ends.iter().filter_map(|end| match end.memory_type {
            MEMORY_HOST => Some(end.host_address as u64),
            MEMORY_BY_ADDRESS => Some(end.device_address),
            _ => None,
        });
        // SAFETY: the call takes any address, and only writes the number.
        let ask = |address| unsafe { (self.driver.cuPointerGetAttribute)(&mut 0, POINTER_MEMORY_TYPE, address) };
        Ok(addresses.any(|address| !ask(address).is_success()))
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        // SAFETY: it is ours, and whatever was made of it has a copy.
        let _ = unsafe { (self.driver.cuGraphDestroy)(self.raw) };
    }
}
