//! Says which Rust values can be passed for each type of kernel parameter.
//!
//! A number, a struct, a pointer or a buffer becomes a [`Slot`], which has no type.

use super::{Buffer, Slot};
use crate::types::PassedAs;
use crate::{ConstPtr, MutPtr, Untyped};

/// An argument for a parameter of the type `P`.
///
/// | Parameter | Takes, besides a `P` |
/// |---|---|
/// | [`ConstPtr<T>`] | a [`Buffer`] of an [`Element<T>`](crate::Element), such as `&` or `&mut` of cudarc's, an `Option` of one, or a `MutPtr<T>` |
/// | [`MutPtr<T>`] | such a buffer that can be written, or an `Option` of one |
/// | [`F16`](crate::F16) and its kin | the types of `half` and `float8`, with the features `f16` and `f8` |
/// | [`Untyped<N>`] | a number of `N` bytes and, if `N` is 8, any buffer or pointer |
///
/// # Safety
///
/// A launch reads a `P` from wherever the argument says, so only this crate implements the trait.
#[diagnostic::on_unimplemented(
    message = "a kernel's parameter of the type `{P}` does not take `{Self}`",
    note = "`ConstPtr<T>` takes `&` of a buffer or view of `T`, and `MutPtr<T>` takes `&mut` of one",
    note = "cudarc's buffers need the feature `cudarc` of `cuda-bundle-rt`, and any other must implement `cuda_rt::Buffer`"
)]
pub unsafe trait Arg<P> {
    #[doc(hidden)]
    fn __slot(&mut self) -> Slot<'_>;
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
        unsafe impl<$($generics)*> Arg<$param> for $arg {
            #[inline]
            fn __slot(&mut self) -> Slot<'_> {
                Slot::value(self)
            }
        }
    )*};
}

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

#[cfg(feature = "f16")]
by_value! {
    [] half::f16 => crate::F16;
    [] half::bf16 => crate::Bf16;
}

#[cfg(feature = "f8")]
by_value! {
    [] float8::F8E4M3 => crate::F8E4M3;
    [] float8::F8E5M2 => crate::F8E5M2;
}

/// Implements [`Arg`] for buffers. A row has the generics, among which `B` is the buffer, and the parameter.
macro_rules! buffers {
    ($([$($generics:tt)*] => $param:ty;)*) => {$(
        // SAFETY: the parameter is an address, which the launch takes from the buffer.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> Arg<$param> for B {
            #[inline]
            fn __slot(&mut self) -> Slot<'_> {
                Slot::Buffer(self)
            }
        }

        // SAFETY: as above, or the null address.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> Arg<$param> for Option<B> {
            #[inline]
            fn __slot(&mut self) -> Slot<'_> {
                self.as_mut().map_or(Slot::Address(0), |buffer| Slot::Buffer(buffer))
            }
        }
    )*};
}

buffers! {
    [T: ?Sized, B: Buffer<Pointer: PassedAs<ConstPtr<T>>>] => ConstPtr<T>;
    [T: ?Sized, B: Buffer<Pointer: PassedAs<MutPtr<T>>>] => MutPtr<T>;
    [B: Buffer] => Untyped<8>;
}
