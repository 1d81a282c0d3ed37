//! The traits that say which Rust type stands for which C++ type.

use super::{Shape, Values};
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
/// and the reverse, and anything for [`Void`](crate::Void).
///
/// # Safety
///
/// The type must have the layout and the meaning of `T`.
pub unsafe trait Element<T: ?Sized> {}

// SAFETY: it is the same type.
unsafe impl<T> Element<T> for T {}
/// Implements [`DeviceType`] for each Rust type, as the variant of [`Scalar`] that follows it.
macro_rules! scalars {
    ($($ty:ty => $scalar:ident,)*) => {$(
        // SAFETY: this is the Rust type of that scalar.
        unsafe impl $crate::DeviceType for $ty {
            const __SHAPE: $crate::types::Shape = $crate::types::Shape::Scalar(Scalar::$scalar);
        }
    )*};
}
pub(super) use scalars;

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
