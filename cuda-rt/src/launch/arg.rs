//! Says which Rust values can be passed for each type of kernel parameter.
//!
//! A number, a struct, a pointer or a cudarc buffer comes in through [`Arg`]. It goes out as a [`Slot`], which has no
//! type and says only where the launch finds the parameter's bytes.

use crate::{ConstPtr, Element, MutPtr, Untyped};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, SyncOnDrop};
use cudarc::driver::{DevicePtr, DevicePtrMut, DeviceSlice, UnifiedSlice, UnifiedView, UnifiedViewMut};
use std::ffi::c_void;

/// An argument for a parameter of the type `P`.
///
/// | Parameter | Takes, besides a `P` |
/// |---|---|
/// | [`ConstPtr<T>`] | `&` or `&mut` of a cudarc buffer or view of an [`Element<T>`], an `Option` of one, or a `MutPtr<T>` |
/// | [`MutPtr<T>`] | `&mut` of such a buffer or view, or an `Option` of one |
/// | [`F16`](crate::F16) and its kin | the types of `half` and `float8`, with the features `f16` and `f8` |
/// | [`Untyped<N>`] | a number of `N` bytes and, if `N` is 8, any buffer or pointer |
///
/// # Safety
///
/// A launch reads a `P` from wherever the argument says, so only this crate implements the trait.
#[diagnostic::on_unimplemented(
    message = "a kernel's parameter of the type `{P}` does not take `{Self}`",
    note = "`ConstPtr<T>` takes `&` of a cudarc buffer or view of `T`, and `MutPtr<T>` takes `&mut` of one"
)]
pub unsafe trait Arg<P> {
    #[doc(hidden)]
    fn __slot(&mut self) -> Slot<'_>;
}

/// One argument, with its type erased so that all launches share their code.
pub struct Slot<'a> {
    /// Where the parameter's bytes are, unless it is a buffer.
    pub(super) value: *const c_void,
    pub(super) buffer: Option<&'a mut dyn Buffer>,
    /// The buffer's context. It lives as long as the buffer.
    pub(super) context: *const CudaContext,
    /// Unified memory uses its event even where cudarc tracks no streams.
    pub(super) is_unified: bool,
}

impl<'a> Slot<'a> {
    #[inline]
    pub(crate) fn value<T>(value: &'a T) -> Self {
        Self { value: std::ptr::from_ref(value).cast(), buffer: None, context: std::ptr::null(), is_unified: false }
    }

    /// The context of its buffer, if it has one.
    #[inline]
    pub(super) fn context(&self) -> Option<&'a CudaContext> {
        // SAFETY: it is null, or the context of a buffer that is borrowed for `'a`.
        unsafe { self.context.as_ref() }
    }
}

/// A borrowed cudarc buffer or view, of any element type.
pub(super) trait Buffer {
    /// The stream that it was allocated on, or is attached to.
    fn stream(&self) -> &CudaStream;

    /// Makes the stream wait for earlier work on the buffer, and returns its address with cudarc's guard. The guard has
    /// the event that later work waits for.
    fn wait<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>);
}

// SAFETY: it is the parameter's own type.
#[diagnostic::do_not_recommend]
unsafe impl<T> Arg<T> for T {
    #[inline]
    fn __slot(&mut self) -> Slot<'_> {
        Slot::value(self)
    }
}

/// Implements [`Arg`] for arguments that have the same bytes as the parameter. A row is `[generics] argument =>
/// parameter`.
macro_rules! by_value {
    ($([$($generics:tt)*] $arg:ty => $param:ty;)*) => {$(
        // SAFETY: the two types have the same bytes.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> $crate::Arg<$param> for $arg {
            #[inline]
            fn __slot(&mut self) -> $crate::launch::Slot<'_> {
                $crate::launch::Slot::value(self)
            }
        }
    )*};
}
#[cfg(any(feature = "f16", feature = "f8"))]
pub(crate) use by_value;

by_value! {
    [T: ?Sized] MutPtr<T> => ConstPtr<T>;
    [T: ?Sized] MutPtr<T> => Untyped<8>;
    [T: ?Sized] ConstPtr<T> => Untyped<8>;

    [] bool => Untyped<1>;
    [] i8 => Untyped<1>;
    [] u8 => Untyped<1>;
    [] crate::F8E4M3 => Untyped<1>;
    [] crate::F8E5M2 => Untyped<1>;

    [] i16 => Untyped<2>;
    [] u16 => Untyped<2>;
    [] crate::F16 => Untyped<2>;
    [] crate::Bf16 => Untyped<2>;

    [] i32 => Untyped<4>;
    [] u32 => Untyped<4>;
    [] f32 => Untyped<4>;

    [] i64 => Untyped<8>;
    [] u64 => Untyped<8>;
    [] isize => Untyped<8>;
    [] usize => Untyped<8>;
    [] f64 => Untyped<8>;

    [] i128 => Untyped<16>;
    [] u128 => Untyped<16>;
}

/// Implements [`Buffer`] and [`Arg`] for references to cudarc's buffers. A row has the reference, cudarc's method for
/// its address, whether it is unified memory, and the pointer types that it can be passed for.
macro_rules! buffers {
    ($($buffer:ty, $wait:ident, unified: $unified:literal => $($pointer:ident)*;)*) => {$(
        impl<E> Buffer for $buffer {
            fn stream(&self) -> &CudaStream {
                DeviceSlice::stream(&**self)
            }

            #[inline]
            fn wait<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
                (**self).$wait(stream)
            }
        }

        buffers!(@arg [E] $buffer, $unified => Untyped<8>);
        $(buffers!(@arg [T: ?Sized, E: Element<T>] $buffer, $unified => $pointer<T>);)*
    )*};
    (@arg [$($generics:tt)*] $buffer:ty, $unified:literal => $param:ty) => {
        // SAFETY: the parameter is an address, which the launch takes from the buffer.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> Arg<$param> for $buffer {
            #[inline]
            fn __slot(&mut self) -> Slot<'_> {
                let context = std::sync::Arc::as_ptr(DeviceSlice::stream(&**self).context());
                Slot { value: std::ptr::null(), buffer: Some(self), context, is_unified: $unified }
            }
        }

        // SAFETY: as above, or the null address.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> Arg<$param> for Option<$buffer> {
            #[inline]
            fn __slot(&mut self) -> Slot<'_> {
                match self {
                    Some(buffer) => <$buffer as Arg<$param>>::__slot(buffer),
                    None => Slot::value(&0u64),
                }
            }
        }
    };
}

buffers! {
    &CudaSlice<E>, device_ptr, unified: false => ConstPtr;
    &CudaView<'_, E>, device_ptr, unified: false => ConstPtr;
    &CudaViewMut<'_, E>, device_ptr, unified: false => ConstPtr;
    &UnifiedSlice<E>, device_ptr, unified: true => ConstPtr;
    &UnifiedView<'_, E>, device_ptr, unified: true => ConstPtr;
    &UnifiedViewMut<'_, E>, device_ptr, unified: true => ConstPtr;
    &mut CudaSlice<E>, device_ptr_mut, unified: false => ConstPtr MutPtr;
    &mut CudaViewMut<'_, E>, device_ptr_mut, unified: false => ConstPtr MutPtr;
    &mut UnifiedSlice<E>, device_ptr_mut, unified: true => ConstPtr MutPtr;
    &mut UnifiedViewMut<'_, E>, device_ptr_mut, unified: true => ConstPtr MutPtr;
}
