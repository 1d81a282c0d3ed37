//! Makes the driver's graph of a recording, and changes in place what the next recording has otherwise.
//!
//! A plain launch is a kernel node. Any other task is captured as a piece, which becomes a child node. The context must be
//! current for all of it.

use crate::driver::handles::{CUgraphExec, CUgraphNode};
use crate::driver::{Driver, RawKernelNode, ResultCode};
use crate::error::Result;
use crate::launch::recording::{Node, Task};
use crate::launch::{Capturer, Piece, debug};
use crate::stream::RawStream;
use crate::sync::unpoisoned;
use std::collections::BTreeMap;

/// The graph's own stream, and the one that captures for it.
#[derive(Clone, Copy)]
pub struct Streams<'a> {
    pub own: RawStream,
    pub capturer: &'a Capturer,
}

pub struct Executable {
    driver: &'static Driver,
    nodes: Vec<Node>,
    /// One for each node.
    handles: Vec<CUgraphNode>,
    /// By the node's position, the device memory that a variable is written from. A replay may be reading the host's.
    rooms: BTreeMap<usize, u64>,
    instance: Option<Instance>,
    /// The handles belong to it.
    described: Piece,
}

/// A graph that can be launched. The driver keeps a dropped one until its replays have ended.
struct Instance {
    driver: &'static Driver,
    raw: CUgraphExec,
}

// SAFETY: a graph may be used from any thread, by one at a time.
unsafe impl Send for Executable {}

/// A task as the driver takes it.
enum Form<'a> {
    Kernel(&'a RawKernelNode),
    Child(&'a Piece),
}

impl Executable {
    pub fn new(driver: &'static Driver, streams: Streams<'_>, nodes: Vec<Node>) -> Result<Self> {
        let described = Piece::empty(driver)?;
        let mut this = Self { driver, nodes, handles: Vec::new(), rooms: BTreeMap::new(), instance: None, described };
        for index in 0..this.nodes.len() {
            this.stage_value(streams.own, index)?;
            let after = Vec::from_iter(this.nodes[index].after.iter().map(|&earlier| this.handles[earlier]));
            let (mut handle, graph) = (std::ptr::null_mut(), this.described.raw);
            // SAFETY: the graph and the earlier nodes are alive, and the driver copies what it is given.
            let code = this.with_form(streams, index, |form| unsafe {
                match form {
                    Form::Kernel(kernel) => {
                        (driver.cuGraphAddKernelNode_v2)(&mut handle, graph, after.as_ptr(), after.len(), kernel)
                    }
                    Form::Child(piece) => {
                        (driver.cuGraphAddChildGraphNode)(&mut handle, graph, after.as_ptr(), after.len(), piece.raw)
                    }
                }
            })?;
            code.check(format_args!("add the work from {} to a graph", this.nodes[index].caller))?;
            this.handles.push(handle);
        }
        this.instance = Some(Instance::of(driver, &this.described)?);
        Ok(this)
    }

    /// Takes the new nodes, and says whether it now stands for them. If not, it is only good for [`into_nodes`](Self::into_nodes).
    pub fn update(&mut self, streams: Streams<'_>, nodes: Vec<Node>) -> Result<bool> {
        let earlier = std::mem::replace(&mut self.nodes, nodes);
        if earlier.len() != self.nodes.len()
            || !earlier.iter().zip(&self.nodes).all(|(old, new)| have_one_shape(old, new))
        {
            return Ok(false);
        }
        let (driver, raw) = (self.driver, self.instance().raw);
        for (index, old) in earlier.iter().enumerate() {
            match (&old.task, &self.nodes[index].task) {
                (Task::Launch { checked, arguments, .. }, Task::Launch { checked: new, arguments: now, .. })
                    if (checked, arguments) == (new, now) => {}
                (Task::Write { value, .. }, Task::Write { value: now, .. }) if value == now => {}
                (Task::Write { .. }, _) => self.stage_value(streams.own, index)?,
                _ => {
                    let handle = self.handles[index];
                    // SAFETY: the node is one of this graph's, and the driver copies what it is given.
                    let code = self.with_form(streams, index, |form| unsafe {
                        match form {
                            Form::Kernel(kernel) => (driver.cuGraphExecKernelNodeSetParams_v2)(raw, handle, kernel),
                            Form::Child(piece) => (driver.cuGraphExecChildGraphNodeSetParams)(raw, handle, piece.raw),
                        }
                    })?;
                    // A host function may queue other work than it did before.
                    if !code.is_success() {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    pub fn into_nodes(mut self) -> Vec<Node> {
        std::mem::take(&mut self.nodes)
    }

    fn instance(&self) -> &Instance {
        self.instance.as_ref().expect("only `new` sees none")
    }

    /// Queues the copy of a variable's new value to its room, after the replays that read the old one.
    fn stage_value(&mut self, stream: RawStream, index: usize) -> Result<()> {
        let Task::Write { module, value, .. } = &self.nodes[index].task else { return Ok(()) };
        if !self.rooms.contains_key(&index) {
            let mut room = 0;
            // SAFETY: the call only writes the address.
            unsafe { (self.driver.cuMemAlloc_v2)(&mut room, value.len()) }
                .check("allocate room for a variable's value")?;
            self.rooms.insert(index, room);
        }
        // SAFETY: the bytes are the value's, and the room has its size.
        unsafe {
            let bytes = std::slice::from_raw_parts(value.as_ptr().cast(), value.len());
            unpoisoned(module.loaded.staging.lock()).write(self.driver, stream, bytes, [self.rooms[&index]].into_iter())
        }
    }

    fn with_form(
        &self,
        streams: Streams<'_>,
        index: usize,
        take: impl FnOnce(Form<'_>) -> ResultCode,
    ) -> Result<ResultCode> {
        Ok(match &self.nodes[index].task {
            Task::Launch { function, checked, arguments } if checked.attributes().is_none() => {
                take(Form::Kernel(&checked.node(function, arguments.pointers().as_mut_ptr())))
            }
            Task::HostCall { piece, .. } => take(Form::Child(piece)),
            _ => take(Form::Child(&streams.capturer.capture(|stream| self.queue(stream, index))?)),
        })
    }

    /// Queues one node by itself.
    fn queue(&self, stream: RawStream, index: usize) -> Result<()> {
        let (driver, Node { task, caller, .. }) = (self.driver, &self.nodes[index]);
        match task {
            Task::Launch { function, checked, arguments } => {
                // SAFETY: the arguments were checked or vouched for when they were recorded, and the graph keeps their memory.
                unsafe { function.start(checked, stream, arguments.pointers().as_mut_ptr(), caller) }
            }
            Task::Write { addresses, value, .. } => addresses.iter().try_for_each(|&address| {
                // SAFETY: the room and each copy of the variable have the value's size.
                unsafe { (driver.cuMemcpyDtoDAsync_v2)(address, self.rooms[&index], value.len(), stream.handle) }
                    .check("write a variable")
            }),
            Task::HostCall { name, piece } => debug::waiting(driver, stream, &format!("`{name}`"), caller, &mut || {
                Instance::of(driver, piece)?.launch(stream)
            }),
        }
    }

    #[inline]
    pub fn launch(&self, stream: RawStream) -> Result<()> {
        if debug::is_on() {
            return (0..self.nodes.len()).try_for_each(|index| self.queue(stream, index));
        }
        self.instance().launch(stream)
    }
}

/// Whether the driver can make one node of the other.
fn have_one_shape(old: &Node, new: &Node) -> bool {
    old.after == new.after
        && match (&old.task, &new.task) {
            (Task::Launch { function, checked, .. }, Task::Launch { function: other, checked: now, .. }) => {
                function.raw() == other.raw() && checked.attributes() == now.attributes()
            }
            (Task::Write { addresses, .. }, Task::Write { addresses: now, .. }) => addresses == now,
            (Task::HostCall { name, .. }, Task::HostCall { name: now, .. }) => name == now,
            _ => false,
        }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: the rooms are ours, and no replay reads them once the context is idle.
        unsafe {
            if !self.rooms.is_empty() && (self.driver.cuCtxSynchronize)().is_success() {
                self.rooms.values().for_each(|&room| _ = (self.driver.cuMemFree_v2)(room));
            }
        }
    }
}

impl Instance {
    fn of(driver: &'static Driver, piece: &Piece) -> Result<Self> {
        let mut raw = std::ptr::null_mut();
        // SAFETY: the graph is alive, and the call only writes the handle.
        unsafe { (driver.cuGraphInstantiateWithFlags)(&mut raw, piece.raw, 0) }.check("instantiate a graph")?;
        Ok(Self { driver, raw })
    }

    #[inline]
    fn launch(&self, stream: RawStream) -> Result<()> {
        // SAFETY: each node was checked or vouched for when it was recorded, and the graph keeps what it touches.
        unsafe { (self.driver.cuGraphLaunch)(self.raw, stream.handle) }.check("replay a graph")
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: it is ours.
        let _ = unsafe { (self.driver.cuGraphExecDestroy)(self.raw) };
    }
}
