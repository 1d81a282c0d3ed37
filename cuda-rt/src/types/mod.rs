//! The Rust types that stand for C++ types, and the traits that say which stands for which.
//!
//! A type that implements [`DeviceType`] describes itself in two ways. Its [`Shape`] is compared with a kernel's
//! parameter, and its [`Values`] check the bytes that are read from a variable. [`Element`] says which buffers can be
//! passed for a pointer.

mod float;
mod pointer;
mod shape;
mod values;

pub use float::{Bf16, F8E4M3, F8E5M2, F16};
pub use pointer::{ConstPtr, MutPtr, Void};
pub use shape::{Shape, agree};
pub use values::{Invalid, Values};

use cuda_image::Scalar;

/// A type that a [`Signature`] can name: a number, a pointer, an array, or a generated struct or enum.
///
/// Implement it, with no items, for a struct of your own. That then fits any C++ struct of its size and alignment.
///
/// # Safety
///
/// The type must be `#[repr(C)]`, with the layout of the C++ type that it is passed as. If it is
/// [read](crate::Global::read) from a variable, all the bytes that the variable may hold must be a valid value of it.
pub unsafe trait DeviceType: Sized + 'static {
    #[doc(hidden)]
    const __SHAPE: Shape =
        Shape::Record { name: None, layout_id: None, size: size_of::<Self>(), align: align_of::<Self>() };
    #[doc(hidden)]
    const __VALUES: Values = Values::Any;
}

/// A tuple of up to 32 [`DeviceType`]s: the parameters of a kernel that is found by name.
///
/// # Safety
///
/// A kernel is checked against what the tuple says of itself, so only this crate implements the trait.
#[diagnostic::on_unimplemented(
    note = "write a tuple such as `(usize, ConstPtr<f32>, MutPtr<f32>)` or `(MutPtr<f32>,)`"
)]
pub unsafe trait Signature: 'static {
    #[doc(hidden)]
    const __SHAPES: &'static [Shape];
}

/// An element type whose buffers can be passed for a pointer to `T`.
///
/// That is `T` itself, an integer of the same width and sign, the `half` or `float8` type for one of our small floats
/// and the reverse, and anything for [`Void`].
///
/// # Safety
///
/// The type must have the layout and the meaning of `T`.
pub unsafe trait Element<T: ?Sized> {}

// SAFETY: it is the same type.
unsafe impl<T> Element<T> for T {}
// SAFETY: `void` says nothing of the layout.
unsafe impl<T> Element<Void> for T {}
// SAFETY: both are an address, and the kernel only gives up writing.
unsafe impl<T: ?Sized> Element<ConstPtr<T>> for MutPtr<T> {}

/// Lets two types stand for each other, also in arrays and behind a further pointer.
macro_rules! interchangeable {
    ($($one:ty, $other:ty;)*) => {$(
        interchangeable!(@one_way $one, $other);
        interchangeable!(@one_way $other, $one);
    )*};
    (@one_way $from:ty, $to:ty) => {
        // SAFETY: the two have the same bits for the same values.
        unsafe impl $crate::Element<$to> for $from {}
        // SAFETY: as above.
        unsafe impl<const N: usize> $crate::Element<[$to; N]> for [$from; N] {}
        // SAFETY: as above.
        unsafe impl $crate::Element<$crate::ConstPtr<$to>> for $crate::ConstPtr<$from> {}
        // SAFETY: as above.
        unsafe impl $crate::Element<$crate::MutPtr<$to>> for $crate::MutPtr<$from> {}
    };
}
#[cfg(any(feature = "f16", feature = "f8"))]
use interchangeable;

#[cfg(target_pointer_width = "64")]
interchangeable! {
    usize, u64;
    isize, i64;
}

/// Implements [`DeviceType`] and [`Layout`](crate::Layout) for each Rust type, as the variant of [`Scalar`] that follows it.
macro_rules! scalars {
    ($($ty:ty => $scalar:ident,)*) => {$(
        // SAFETY: this is the Rust type of that scalar.
        unsafe impl $crate::DeviceType for $ty {
            const __SHAPE: $crate::types::Shape = $crate::types::Shape::Scalar(Scalar::$scalar);
        }
        scalars!(@layout $ty => $scalar);
    )*};
    (@layout $ty:ty => $scalar:ident) => {
        // SAFETY: this is the Rust type of that scalar.
        unsafe impl $crate::Layout for $ty {
            const __LINK: $crate::layout::Link<'static> = {
                use $crate::layout::{Form, Kind, Link};
                Link::to(const { &Form::of::<Self>(Scalar::$scalar.name(), Kind::Number(Scalar::$scalar)) })
            };
        }
    };
}
use scalars;

scalars! {
    i8 => I8,
    u8 => U8,
    i16 => I16,
    u16 => U16,
    i32 => I32,
    u32 => U32,
    i64 => I64,
    u64 => U64,
    i128 => I128,
    u128 => U128,
    isize => Isize,
    usize => Usize,
    f32 => F32,
    f64 => F64,
}

scalars!(@layout bool => Bool);

// SAFETY: this is the Rust type of that scalar, and a value is checked when it is read.
unsafe impl DeviceType for bool {
    const __SHAPE: Shape = Shape::Scalar(Scalar::Bool);
    const __VALUES: Values = Values::Bool;
}

// SAFETY: an array has the same layout in both languages.
unsafe impl<T: DeviceType, const N: usize> DeviceType for [T; N] {
    const __SHAPE: Shape = Shape::Array(&T::__SHAPE, N);
    const __VALUES: Values = Values::Array { element: &T::__VALUES, stride: size_of::<T>(), len: N };
}

/// A parameter of which only the size is known, because the kernel came without its source.
///
/// It takes these bytes, or an [`Arg`](crate::Arg) of that size. [`cuda_kernel`](crate::cuda_kernel) gives it a type.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(transparent)]
pub struct Untyped<const N: usize>(pub [u8; N]);

// SAFETY: it claims nothing but its size.
unsafe impl<const N: usize> DeviceType for Untyped<N> {
    const __SHAPE: Shape = Shape::Untyped(N);
}
