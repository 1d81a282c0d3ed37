//! The memory that a graph owns, and the keys that stand for it in a recording.

use crate::error::{Result, bail};
use crate::launch::KeptPart;
use crate::types::DevicePointer;
use crate::{Buffer, ConstPtr, Work};
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

/// Memory that a [`Graph`](crate::Graph) can own.
///
/// With cudarc that is a `CudaSlice`, a `UnifiedSlice`, a `PinnedHostSlice`, or an `Arc<CudaSlice>` that is only read.
///
/// # Safety
///
/// The memory must stay where it is until the value is dropped or borrowed mutably. Nothing may write it but through a borrow
/// of this value and, if `Pointer` is a [`MutPtr`](crate::MutPtr), nothing may read it either.
#[diagnostic::on_unimplemented(
    message = "a graph cannot keep `{Self}`",
    note = "it takes a buffer itself, or an `Arc` of one to read; a reference or a view could end before a replay"
)]
pub unsafe trait Memory: Send + 'static {
    /// That of its [`Buffer`].
    type Pointer: DevicePointer;

    /// A borrow of all of it.
    fn as_buffer(&mut self) -> impl Buffer<Pointer = Self::Pointer>;
}

/// The key to memory that a [`Graph`](crate::Graph) keeps. In a recording, `&` and `&mut` of it are passed for pointers.
#[derive(Debug)]
pub struct Kept<M> {
    pub(super) whole: KeptPart,
    pub(super) len: usize,
    pub(super) memory: PhantomData<fn(M) -> M>,
}

/// Some of the elements of a [`Kept`]. `P` is [`ConstPtr`] or [`MutPtr`](crate::MutPtr) of the element.
#[derive(Debug)]
pub struct KeptView<'a, P> {
    part: KeptPart,
    len: usize,
    borrow: PhantomData<&'a P>,
}

type ToRead<P> = ConstPtr<<P as DevicePointer>::Element>;

impl<M: Memory> Kept<M> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no element.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Some of the elements, to be read.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<KeptView<'_, ToRead<M::Pointer>>> {
        self.view(range)
    }

    /// Some of the elements, to be written.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<KeptView<'_, M::Pointer>> {
        self.view(range)
    }

    fn view<P: DevicePointer>(&self, range: impl RangeBounds<usize>) -> Result<KeptView<'_, P>> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            bail!(InvalidInput, "the range {start}..{end} is not within a kept buffer of {} elements", self.len);
        }
        let address = self.whole.address + (start * size_of::<P::Element>()) as u64;
        Ok(KeptView { part: KeptPart { address, ..self.whole }, len: end - start, borrow: PhantomData })
    }
}

/// Implements [`Buffer`] for a reference to a key or a view. A row has the generics, the reference, its pointer and its field.
macro_rules! kept_buffers {
    ($([$($generics:tt)*] $buffer:ty => $pointer:ty, $part:ident;)*) => {$(
        // SAFETY: it is never lent. A recording takes it only for the graph that owns the memory, and orders its uses.
        unsafe impl<$($generics)*> Buffer for $buffer {
            type Pointer = $pointer;

            fn len(&self) -> usize {
                self.len
            }

            fn lend(&mut self, work: Work<'_>) -> Result<()> {
                bail!(InvalidInput, "{} is kept by a graph; pass it in `Graph::record`, or borrow it with `get` or `modify`", work.describe())
            }

            fn __kept_part(&self) -> Option<KeptPart> {
                Some(KeptPart { is_written: Self::Pointer::IS_MUTABLE, ..self.$part })
            }
        }
    )*};
}

kept_buffers! {
    [M: Memory] &Kept<M> => ToRead<M::Pointer>, whole;
    [M: Memory] &mut Kept<M> => M::Pointer, whole;
    [P: DevicePointer] &KeptView<'_, P> => ToRead<P>, part;
    [P: DevicePointer] &mut KeptView<'_, P> => P, part;
}
