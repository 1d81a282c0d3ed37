//! The buffers of any runtime, and how a launch borrows them.

use super::debug::Caller;
use super::tiling::Tiling;
use crate::error::{Error, ErrorKind, Result, Source, driver};
use crate::order::{Trust, join};
use crate::stream::RawStream;
use crate::types::DevicePointer;
use std::ffi::c_void;

/// A borrow of device memory, which can be passed for a pointer. Implement it for `&` and `&mut` of a buffer's type.
///
/// ```
/// use cuda_rt::{Buffer, MutPtr, RawStream, Result, Work};
///
/// /// Memory that its runtime allocates, copies and frees on one stream.
/// struct Floats { address: u64, len: usize, stream: RawStream }
///
/// // SAFETY: the borrow is exclusive, and the work takes its turn on the memory's own stream.
/// unsafe impl Buffer for &mut Floats {
///     type Pointer = MutPtr<f32>;
///
///     fn len(&self) -> usize {
///         self.len
///     }
///
///     fn lend(&mut self, work: Work<'_>) -> Result<()> {
///         work.queue_in_turn(self.address, self.stream)
///     }
/// }
/// ```
///
/// # Safety
///
/// A safe `call` trusts all of this:
///
/// - The address that `lend` gives leads to `len` elements, which the work's context can reach.
/// - With a [`MutPtr`](crate::MutPtr), no other borrow of the memory exists.
/// - `lend` keeps the work from overlapping with any use that conflicts with it, also with the memory's release.
#[allow(clippy::len_without_is_empty, reason = "only a launch calls it")]
pub unsafe trait Buffer {
    /// [`ConstPtr<E>`](crate::ConstPtr) if the elements can only be read, and [`MutPtr<E>`](crate::MutPtr) if they can be written.
    type Pointer: DevicePointer;

    /// The number of elements.
    fn len(&self) -> usize;

    /// Queues `work` with the memory's address, after its earlier uses and before its later ones.
    ///
    /// Work that fails may have been queued in part, so order it all the same.
    fn lend(&mut self, work: Work<'_>) -> Result<()>;

    /// The address, if `lend` would do nothing but queue the work with it. That spares the launch a nest of calls.
    #[doc(hidden)]
    fn __unordered_address(&self, _: &Call<'_>) -> Option<u64> {
        None
    }

    /// The address, if it can be had without taking a turn.
    #[doc(hidden)]
    fn __known_address(&self) -> Option<u64> {
        self.__kept_part().map(|part| part.address)
    }

    /// Which of a graph's memory it is.
    #[doc(hidden)]
    fn __kept_part(&self) -> Option<KeptPart> {
        None
    }
}

/// A launch or a host function's call, which waits for the address of one [`Buffer`].
pub struct Work<'a> {
    call: &'a Call<'a>,
    /// That of the buffer's parameter.
    index: usize,
    rest: &'a mut dyn FnMut(u64) -> Result<()>,
}

impl Work<'_> {
    /// The stream that it is queued on, whose context is current.
    #[inline]
    pub fn stream(&self) -> RawStream {
        self.call.stream
    }

    /// Fails unless its stream belongs to this `CUcontext`, which is the buffer's.
    #[inline]
    pub fn check_context(&self, context: *mut c_void) -> Result<()> {
        self.stream().check_context(context.cast(), || self.describe())
    }

    /// Queues it, and orders nothing.
    #[inline]
    pub fn queue(self, address: u64) -> Result<()> {
        (self.rest)(address)
    }

    /// Queues it as if it were on `home`: after the work that is there now, and before what comes later.
    ///
    /// That costs nothing if `home` is its own stream. It fails if `home` belongs to another context.
    pub fn queue_in_turn(self, address: u64, home: RawStream) -> Result<()> {
        self.check_context(home.context.cast())?;
        let stream = self.stream();
        let driver = stream.bind()?;
        join(driver, stream, home)?;
        self.queue(address).and(join(driver, home, stream))
    }

    /// The error for a buffer that its runtime refuses to lend. It names the parameter, and has `cause` as its source.
    pub fn error(&self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        let cause: Source = cause.into();
        Error::new(ErrorKind::Driver, format_args!("cannot use {} on this stream: {cause}", self.describe()))
            .with_source(cause)
    }

    #[cfg(feature = "cudarc")]
    pub(crate) fn trust(&self) -> Trust {
        self.call.trust
    }

    pub(crate) fn describe(&self) -> String {
        format!("the buffer for {}", (self.call.describe)(self.index))
    }
}

/// A [`Buffer`] of any type.
pub trait AnyBuffer {
    fn lend_to(&mut self, work: Work<'_>) -> Result<()>;
    fn unordered_address(&self, call: &Call<'_>) -> Option<u64>;
    fn kept_part(&self) -> Option<KeptPart>;
}

impl<B: Buffer> AnyBuffer for B {
    #[inline]
    fn lend_to(&mut self, work: Work<'_>) -> Result<()> {
        self.lend(work)
    }

    #[inline]
    fn unordered_address(&self, call: &Call<'_>) -> Option<u64> {
        self.__unordered_address(call)
    }

    fn kept_part(&self) -> Option<KeptPart> {
        self.__kept_part()
    }
}

/// Memory that a graph keeps, as the argument of one node.
#[derive(Clone, Copy, Debug)]
pub struct KeptPart {
    pub(crate) graph: u64,
    /// The memory's position in that graph.
    pub(crate) index: usize,
    pub(crate) address: u64,
    pub(crate) is_written: bool,
}

/// A [`TensorMap`](crate::TensorMap) of any type.
pub struct AnyTensor<'a> {
    pub(crate) buffer: &'a mut dyn AnyBuffer,
    pub(crate) tiling: Tiling<'a>,
}

/// One argument, with its type erased so that all launches share their code.
pub enum Slot<'a> {
    /// Where the parameter's bytes are, and how many.
    Value(*const c_void, usize),
    /// An address, or a stream's handle.
    Address(u64),
    /// The handle of a stream, which must be that of the host function's call.
    CallsStream(u64),
    /// Memory whose address is still to be asked for.
    Buffer(&'a mut dyn AnyBuffer),
    /// A tensor map, which is still to be made of such an address.
    Tensor(&'a mut AnyTensor<'a>),
}

impl<'a> Slot<'a> {
    #[inline]
    pub(crate) fn value<T>(value: &'a T) -> Self {
        Self::Value(std::ptr::from_ref(value).cast(), size_of::<T>())
    }

    /// Where the parameter's bytes are. A buffer has none yet.
    #[inline(always)]
    pub(super) fn pointer(&self) -> *const c_void {
        match self {
            Self::Value(value, _) => *value,
            Self::Address(address) | Self::CallsStream(address) => std::ptr::from_ref(address).cast(),
            Self::Buffer(_) | Self::Tensor(_) => std::ptr::null(),
        }
    }

    /// How many bytes are there.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Value(_, size) => *size,
            Self::Address(address) | Self::CallsStream(address) => size_of_val(address),
            Self::Buffer(_) | Self::Tensor(_) => 0,
        }
    }
}

/// What all the arguments of one launch or call share.
pub struct Call<'a> {
    /// Its context is current.
    pub stream: RawStream,
    pub trust: Trust,
    pub caller: Caller,
    /// Gives "`x` of `saxpy`" for a parameter's index.
    pub describe: &'a dyn Fn(usize) -> String,
}

/// Queues the work, given a pointer to each argument.
type Queue<'a> = &'a mut dyn FnMut(&mut [*const c_void]) -> Result<()>;

impl Call<'_> {
    /// Borrows each buffer in `slots`, and meanwhile calls `queue`. The slots are those of the last of `pointers`.
    #[inline(always)]
    pub(crate) fn with_buffers(
        &self,
        slots: &mut [Slot<'_>],
        pointers: &mut [*const c_void],
        mut queue: impl FnMut(&mut [*const c_void]) -> Result<()>,
    ) -> Result<()> {
        let first = pointers.len() - slots.len();
        for (index, slot) in slots.iter_mut().enumerate() {
            match slot {
                Slot::Buffer(buffer) => match buffer.unordered_address(self) {
                    Some(address) => *slot = Slot::Address(address),
                    None => return self.lend_each(&mut slots[index..], pointers, &mut queue),
                },
                Slot::Tensor(_) => return self.lend_each(&mut slots[index..], pointers, &mut queue),
                _ => {}
            }
            pointers[first + index] = slot.pointer();
        }
        queue(pointers)
    }

    fn lend_each(&self, mut slots: &mut [Slot<'_>], pointers: &mut [*const c_void], queue: Queue<'_>) -> Result<()> {
        while let Some((slot, later)) = slots.split_first_mut() {
            let index = pointers.len() - later.len() - 1;
            match slot {
                Slot::Buffer(buffer) => {
                    return self.lend(*buffer, index, &mut |address| {
                        pointers[index] = (&raw const address).cast();
                        self.lend_each(later, pointers, queue)
                    });
                }
                Slot::Tensor(AnyTensor { buffer, tiling }) => {
                    return self.lend(*buffer, index, &mut |address| {
                        let map = tiling.encode(driver()?, address, &|| (self.describe)(index))?;
                        pointers[index] = (&raw const map).cast();
                        self.lend_each(later, pointers, queue)
                    });
                }
                _ => pointers[index] = slot.pointer(),
            }
            slots = later;
        }
        queue(pointers)
    }

    /// Has `rest` queue its work in the turn of the buffer for the parameter at `index`.
    #[inline]
    fn lend(&self, buffer: &mut dyn AnyBuffer, index: usize, rest: &mut dyn FnMut(u64) -> Result<()>) -> Result<()> {
        let mut is_queued = false;
        let rest = &mut |address| rest(address).inspect(|()| is_queued = true);
        buffer.lend_to(Work { call: self, index, rest })?;
        if is_queued { Ok(()) } else { Err(self.not_queued(index)) }
    }

    /// Takes a turn at a buffer and queues nothing, so that the stream's earlier and later work is ordered with the buffer's.
    /// It gives the address.
    pub(crate) fn pass_through(&self, buffer: &mut dyn AnyBuffer) -> Result<u64> {
        let mut found = 0;
        self.lend(buffer, 0, &mut |address| {
            found = address;
            Ok(())
        })?;
        Ok(found)
    }

    #[cold]
    fn not_queued(&self, index: usize) -> Error {
        let buffer = (self.describe)(index);
        Error::new(
            ErrorKind::InvalidInput,
            format_args!(
                "the buffer for {buffer} has dropped the work or its error; return the result of `queue` from `lend`"
            ),
        )
    }
}
