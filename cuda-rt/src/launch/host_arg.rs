//! Says which Rust values can be passed for each type of a host function's parameter.
//!
//! Whatever a kernel takes comes in through [`HostArg`], and so do host memory and the stream. It goes out as a
//! [`HostSlot`], which has no type.

use super::{Arg, Slot};
use crate::{ConstPtr, Element, MutPtr, Void};
use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUstream;
use std::sync::Arc;

/// An argument for a host function's parameter of the type `P`.
///
/// | Parameter | Takes, besides any [`Arg<P>`] |
/// |---|---|
/// | [`ConstPtr<T>`] | a [`Host`] reference or slice, or a raw pointer, to an [`Element<T>`] |
/// | [`MutPtr<T>`] | the `mut` forms of those |
/// | a pointer to [`Void`], or an integer of 64 bits | `&stream`, which must be the stream of the call |
/// | one of several `cudaStream_t`s | `&stream` of any stream |
///
/// # Safety
///
/// A call reads a `P` from wherever the argument says, so only this crate implements the trait.
#[diagnostic::on_unimplemented(
    message = "a host function's parameter of the type `{P}` does not take `{Self}`",
    note = "`ConstPtr<T>` takes `&` of a cudarc buffer or view of `T`, and `MutPtr<T>` takes `&mut` of one",
    note = "for the host's own memory, write `cuda_rt::Host(&value)` or `cuda_rt::Host(&mut values[..])`"
)]
pub unsafe trait HostArg<P> {
    #[doc(hidden)]
    fn __host_slot(&mut self) -> HostSlot<'_>;
}

/// Marks a reference or a slice as the host's memory, for a pointer that the C++ itself reads or writes.
///
/// A pointer's type does not say whose memory it is for. So a plain reference is refused, and cannot be given by mistake
/// where a kernel would then use it.
#[derive(Clone, Copy, Debug)]
pub struct Host<R>(pub R);

/// One argument, with its type erased so that all calls share their code.
pub enum HostSlot<'a> {
    /// What a kernel could take too.
    Argument(Slot<'a>),
    /// A host pointer, or a stream's handle.
    Address(u64),
    /// A stream that must be the call's.
    CallsStream(&'a CudaStream),
}

// SAFETY: it is an argument for that type.
#[diagnostic::do_not_recommend]
unsafe impl<P, A: Arg<P>> HostArg<P> for A {
    #[inline]
    fn __host_slot(&mut self) -> HostSlot<'_> {
        HostSlot::Argument(self.__slot())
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
            fn __host_slot(&mut self) -> HostSlot<'_> {
                let $this = self;
                HostSlot::Address($pointer.expose_provenance() as u64)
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

/// Implements [`HostArg`] for both kinds of reference to a stream. A row has the parameters, and the slot of a stream.
macro_rules! streams {
    ($($($param:ty),* => $slot:expr;)*) => {$($(
        streams!(@one &CudaStream, $param, $slot);
        streams!(@one &Arc<CudaStream>, $param, $slot);
    )*)*};
    (@one $arg:ty, $param:ty, $slot:expr) => {
        // SAFETY: the parameter has the 64 bits of a stream's handle.
        #[diagnostic::do_not_recommend]
        unsafe impl HostArg<$param> for $arg {
            #[inline]
            fn __host_slot(&mut self) -> HostSlot<'_> {
                $slot(self)
            }
        }
    };
}

streams! {
    ConstPtr<Void>, MutPtr<Void>, i64, u64, isize, usize => HostSlot::CallsStream;
    CUstream => any_stream;
}

#[inline]
fn any_stream(stream: &CudaStream) -> HostSlot<'_> {
    HostSlot::Address(stream.cu_stream() as u64)
}
