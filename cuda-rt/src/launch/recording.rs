//! Writes down launches, calls and writes as the nodes of a graph, where a stream would have run them.
//!
//! A node follows the last one of its lane, and those of other lanes whose use of memory conflicts with its own.

use super::buffer::{Call, Slot};
use super::checked::CheckedLaunch;
use super::debug::Caller;
use super::piece::{Capturer, Piece};
use crate::error::{Result, bail};
use crate::stream::Stream;
use crate::{Function, Module};
use cuda_image::__private::Writers;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::rc::Rc;
use std::sync::Arc;

pub struct Node {
    pub task: Task,
    /// The positions of the nodes that it waits for.
    pub after: Vec<usize>,
    pub caller: Caller,
}

pub enum Task {
    Launch { function: Function, checked: CheckedLaunch, arguments: Arguments },
    Write { module: Module, addresses: Vec<u64>, value: Vec<u8> },
    HostCall { name: &'static str, piece: Piece },
}

/// A copy of a kernel's arguments.
#[derive(Default, PartialEq)]
pub struct Arguments {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource {
    Kept(usize),
    /// By the address of the module.
    Variables(usize),
}

struct Use {
    node: usize,
    lane: usize,
    is_write: bool,
}

#[derive(Default)]
pub struct Recording {
    pub nodes: Vec<Node>,
    /// The last write of each, and the reads since.
    uses: FxHashMap<Resource, Vec<Use>>,
    forks: usize,
}

/// One line of work in a recording, as a stream is on a GPU.
pub struct Lane {
    graph: u64,
    pub capturer: Arc<Capturer>,
    pub recording: Rc<RefCell<Recording>>,
    number: usize,
    last: Cell<Option<usize>>,
}

impl Recording {
    /// The positions of the kept memory that it uses.
    pub fn kept(&self) -> impl Iterator<Item = usize> {
        self.uses.keys().filter_map(|resource| if let Resource::Kept(index) = resource { Some(*index) } else { None })
    }
}

impl Lane {
    pub fn first(graph: u64, capturer: Arc<Capturer>) -> Self {
        Self { graph, capturer, recording: Rc::default(), number: 0, last: Cell::new(None) }
    }

    pub fn fork(&self) -> Self {
        let mut recording = self.recording.borrow_mut();
        recording.forks += 1;
        let (capturer, last) = (self.capturer.clone(), self.last.clone());
        Self { graph: self.graph, capturer, recording: self.recording.clone(), number: recording.forks, last }
    }

    /// The lane that a stream stands for, unless it is a real one.
    #[inline]
    pub fn of(stream: &(impl Stream + ?Sized)) -> Option<&Self> {
        stream.__lane()?.downcast_ref()
    }

    /// Turns each buffer's slot into its address, and each tensor map's into its bytes, and has `record` make a task of the slots.
    pub fn record(
        &self,
        call: &Call<'_>,
        slots: &mut [Slot<'_>],
        record: impl FnOnce(&[(*const c_void, usize)]) -> Result<Task>,
    ) -> Result<()> {
        let mut touched = Vec::new();
        let mut maps = Vec::new();
        for (index, slot) in slots.iter_mut().enumerate() {
            let (buffer, tiling) = match slot {
                Slot::Buffer(buffer) => (&**buffer, None),
                Slot::Tensor(tensor) => (&*tensor.buffer, Some(tensor.tiling)),
                _ => continue,
            };
            let Some(part) = buffer.kept_part().filter(|part| part.graph == self.graph) else {
                bail!(
                    InvalidInput,
                    "the buffer for {} is not this graph's, so a replay could outlive it; give it to `Graph::keep`, and pass what that returns",
                    (call.describe)(index)
                );
            };
            touched.push((Resource::Kept(part.index), part.is_written));
            *slot = match tiling {
                None => Slot::Address(part.address),
                Some(tiling) => {
                    let map = Rc::new(tiling.encode(call.stream.bind()?, part.address, &|| (call.describe)(index))?);
                    maps.push(Rc::clone(&map));
                    Slot::Value(Rc::as_ptr(&map).cast(), size_of_val(&*map))
                }
            };
        }
        let task = record(&Vec::from_iter(slots.iter().map(|slot| (slot.pointer(), slot.size()))))?;
        self.add(task, touched, call.caller);
        Ok(())
    }

    /// Records a task that has no buffer.
    pub fn record_alone(&self, task: Task, caller: Caller) {
        self.add(task, Vec::new(), caller);
    }

    fn add(&self, task: Task, mut touched: Vec<(Resource, bool)>, caller: Caller) {
        touched.extend(
            task.variables()
                .map(|(module, is_write)| (Resource::Variables(Arc::as_ptr(&module.loaded).addr()), is_write)),
        );
        let Recording { nodes, uses, .. } = &mut *self.recording.borrow_mut();
        let (node, lane) = (nodes.len(), self.number);
        let mut after = Vec::from_iter(self.last.replace(Some(node)));
        for (resource, is_write) in touched {
            let earlier = uses.entry(resource).or_default();
            after.extend(
                earlier.iter().filter(|one| one.lane != lane && (one.is_write || is_write)).map(|one| one.node),
            );
            if is_write {
                earlier.clear();
            }
            earlier.push(Use { node, lane, is_write });
        }
        after.sort_unstable();
        after.dedup();
        nodes.push(Node { task, after, caller });
    }
}

impl Task {
    /// The module whose variables it may use, and whether it may write them.
    pub fn variables(&self) -> Option<(&Module, bool)> {
        match self {
            Self::Launch { function, .. } => {
                let writers = function.module().loaded.variable_order.writers;
                (writers != Writers::Nobody).then(|| (function.module(), writers == Writers::Kernels))
            }
            Self::Write { module, .. } => Some((module, true)),
            Self::HostCall { .. } => None,
        }
    }
}

impl Arguments {
    /// # Safety
    ///
    /// Each pointer must lead to so many bytes.
    pub unsafe fn copy(values: &[(*const c_void, usize)]) -> Self {
        let mut bytes = Vec::with_capacity(values.iter().map(|(_, size)| size).sum());
        let starts = values.iter().map(|&(pointer, size)| {
            let start = bytes.len();
            // SAFETY: passed on from the caller.
            unsafe { append_bytes(&mut bytes, pointer, size) };
            start
        });
        Self { starts: starts.collect(), bytes }
    }

    /// As the driver takes them. It only reads through them, and needs no alignment.
    pub fn pointers(&self) -> Vec<*mut c_void> {
        self.starts.iter().map(|&start| self.bytes[start..].as_ptr().cast_mut().cast()).collect()
    }
}

/// Appends a value's bytes, with some number or other for each of its padding.
///
/// # Safety
///
/// The pointer must lead to so many bytes.
pub unsafe fn append_bytes(bytes: &mut Vec<u8>, value: *const c_void, size: usize) {
    bytes.reserve(size);
    let room = bytes.spare_capacity_mut().as_mut_ptr();
    // SAFETY: there is room. For all that the compiler knows, the assembly sets each byte that had no value.
    unsafe {
        room.copy_from_nonoverlapping(value.cast(), size);
        std::arch::asm!("/* {0} */", in(reg) room, options(nostack, preserves_flags));
        bytes.set_len(bytes.len() + size);
    }
}
