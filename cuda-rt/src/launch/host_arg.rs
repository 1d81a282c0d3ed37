//! Says which Rust values can be passed for each type of a host function's parameter.
//!
//! That is whatever a kernel takes, and also host memory and streams.

use super::{Arg, Slot};
use crate::{ConstPtr, Element, MutPtr};

/// An argument for a host function's parameter of the type `P`.
///
/// | Parameter | Takes, besides any [`Arg<P>`] |
/// |---|---|
/// | [`ConstPtr<T>`] | a [`Host`] reference or slice, or a raw pointer, to an [`Element<T>`] |
/// | [`MutPtr<T>`] | the `mut` forms of those |
/// | a pointer to [`Void`](crate::Void), or an integer of 64 bits | `&stream`, which must be the stream of the call |
/// | one of several `cudaStream_t`s | `&stream` of any stream |
///
/// A stream is one of cudarc's or a [`RawStream`](crate::RawStream) here. Any other gives one with [`raw`](crate::Stream::raw).
///
/// # Safety
///
/// A call reads a `P` from wherever the argument says, so only this crate implements the trait.
#[diagnostic::on_unimplemented(
    message = "a host function's parameter of the type `{P}` does not take `{Self}`",
    note = "`ConstPtr<T>` takes `&` of a buffer or view of `T`, and `MutPtr<T>` takes `&mut` of one",
    note = "cudarc's buffers need the feature `cudarc` of `cuda-bundle-rt`, and any other must implement `cuda_rt::Buffer`",
    note = "for the host's own memory, write `cuda_rt::Host(&value)` or `cuda_rt::Host(&mut values[..])`"
)]
pub unsafe trait HostArg<P> {
    #[doc(hidden)]
    fn __host_slot(&mut self) -> Slot<'_>;
}

/// Marks a reference or a slice as the host's memory, for a pointer that the C++ itself reads or writes.
///
/// A pointer's type does not say whose memory it is for. So a plain reference is refused, and cannot be given by mistake
/// where a kernel would then use it.
#[derive(Clone, Copy, Debug)]
pub struct Host<R>(pub R);

// SAFETY: it is an argument for that type.
#[diagnostic::do_not_recommend]
unsafe impl<P, A: Arg<P>> HostArg<P> for A {
    #[inline]
    fn __host_slot(&mut self) -> Slot<'_> {
        self.__slot()
    }
}

/// Implements [`HostArg`] for the host's memory. A row has the argument, the pointer to that memory, and the parameters
/// that it can be passed for.
macro_rules! host_memory {
    ($($arg:ty $(where E: $bound:path)?, |$this:ident| $pointer:expr => [$($param:ident)*];)*) => {$(
        host_memory!(@each [$($bound)?] $arg, $this, $pointer, $($param)*);
    )*};
    (@each $bounds:tt $arg:ty, $this:ident, $pointer:expr, $($param:ident)*) => {
        $(host_memory!(@one $bounds $arg, $this, $pointer, $param);)*
    };
    (@one [$($bound:path)?] $arg:ty, $this:ident, $pointer:expr, $param:ident) => {
        // SAFETY: the parameter is an address.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: ?Sized, E: Element<T> $(+ $bound)?> HostArg<$param<T>> for $arg {
            #[inline]
            fn __host_slot(&mut self) -> Slot<'_> {
                let $this = self;
                Slot::Address($pointer.expose_provenance() as u64)
            }
        }
    };
}

// A single value must be `Copy`, so that a `Vec` is not taken for the memory that it owns.
host_memory! {
    *const E, |pointer| *pointer => [ConstPtr];
    *mut E, |pointer| *pointer => [ConstPtr MutPtr];
    Host<&E> where E: Copy, |host| std::ptr::from_ref(host.0) => [ConstPtr];
    Host<&mut E> where E: Copy, |host| std::ptr::from_mut(host.0) => [ConstPtr MutPtr];
    Host<&[E]>, |host| host.0.as_ptr() => [ConstPtr];
    Host<&mut [E]>, |host| host.0.as_mut_ptr() => [ConstPtr MutPtr];
}
