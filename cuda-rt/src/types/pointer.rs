//! The Rust types that stand for C++ pointers into device memory.
//!
//! A [`ConstPtr`] or [`MutPtr`] holds only the 64-bit address, so it can be passed to a kernel or stored in a struct's field.

use super::{DeviceType, Element, Shape};
use std::marker::PhantomData;

/// C++'s `void`, and a type that is only declared. A pointer to it takes a buffer of anything.
// It has no size so that what holds for every sized type can be implemented for it separately.
pub struct Void(#[expect(dead_code, reason = "it only makes the type unsized")] [u8]);

/// Defines a pointer type, with the variant of [`Shape`] that describes it.
macro_rules! pointer {
    ($(#[$doc:meta])* $name:ident, $shape:ident) => {
        $(#[$doc])*
        ///
        /// As a value it is a bare address: for a struct's field, for a null or in-place argument, or for memory that
        /// is in no [`Buffer`](crate::Buffer). It does not keep the memory alive, and a launch does not order work on it across streams.
        #[repr(transparent)]
        pub struct $name<T: ?Sized>(u64, PhantomData<fn(&T)>);

        impl<T: ?Sized> $name<T> {
            /// The null pointer.
            pub const fn null() -> Self {
                Self::from_raw(0)
            }

            /// The pointer with this `CUdeviceptr`.
            pub const fn from_raw(address: u64) -> Self {
                Self(address, PhantomData)
            }

            /// The `CUdeviceptr`.
            pub const fn address(self) -> u64 {
                self.0
            }

            /// Whether it is the null pointer.
            pub const fn is_null(self) -> bool {
                self.0 == 0
            }

            /// The same address, as a pointer to another type.
            pub const fn cast<U: ?Sized>(self) -> $name<U> {
                $name::from_raw(self.0)
            }
        }

        impl<T> $name<T> {
            /// The pointer that is `count` elements further on. The address wraps, and nothing checks that it stays in a buffer.
            pub const fn add(self, count: usize) -> Self {
                self.offset(count as isize)
            }

            /// Like [`add`](Self::add), in either direction.
            pub const fn offset(self, count: isize) -> Self {
                Self::from_raw(self.0.wrapping_add_signed((count as i64).wrapping_mul(size_of::<T>() as i64)))
            }
        }

        impl<T: ?Sized> std::hash::Hash for $name<T> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.0.hash(state);
            }
        }

        impl<T: ?Sized> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T: ?Sized> Copy for $name<T> {}

        impl<T: ?Sized> Default for $name<T> {
            fn default() -> Self {
                Self::null()
            }
        }

        impl<T: ?Sized> PartialEq for $name<T> {
            fn eq(&self, other: &Self) -> bool {
                self.0 == other.0
            }
        }

        impl<T: ?Sized> Eq for $name<T> {}

        impl<T: ?Sized> std::fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{:#x}", self.0)
            }
        }


        // SAFETY: a device pointer has 64 bits.
        unsafe impl<T: DeviceType> DeviceType for $name<T> {
            const __SHAPE: Shape = Shape::$shape(&T::__SHAPE);
        }

        // SAFETY: as above.
        unsafe impl DeviceType for $name<Void> {
            const __SHAPE: Shape = Shape::$shape(&Shape::Void);
        }
    };
}

pointer! {
    /// C++'s `const T*`.
    ConstPtr, ConstPointer
}

pointer! {
    /// C++'s `T*`.
    MutPtr, MutPointer
}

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
pub(super) use interchangeable;

#[cfg(target_pointer_width = "64")]
interchangeable! {
    usize, u64;
    isize, i64;
}

/// [`ConstPtr`] or [`MutPtr`].
pub trait DevicePointer {
    /// What it points to.
    type Element;
    /// Whether it is a `MutPtr`.
    const IS_MUTABLE: bool;
}

impl<T> DevicePointer for ConstPtr<T> {
    type Element = T;
    const IS_MUTABLE: bool = false;
}

impl<T> DevicePointer for MutPtr<T> {
    type Element = T;
    const IS_MUTABLE: bool = true;
}

/// Says that a buffer with this pointer can be passed for a parameter of the type `P`.
pub trait PassedAs<P> {}

impl<T: ?Sized, E: Element<T>> PassedAs<ConstPtr<T>> for ConstPtr<E> {}
impl<T: ?Sized, E: Element<T>> PassedAs<ConstPtr<T>> for MutPtr<E> {}
impl<T: ?Sized, E: Element<T>> PassedAs<MutPtr<T>> for MutPtr<E> {}

impl<T: ?Sized> From<MutPtr<T>> for ConstPtr<T> {
    fn from(pointer: MutPtr<T>) -> Self {
        Self::from_raw(pointer.0)
    }
}

#[test]
fn offsets_count_elements() {
    let pointer = ConstPtr::<[f32; 3]>::from_raw(120);
    assert_eq!([pointer.add(2).address(), pointer.offset(-1).address()], [144, 108]);
    assert!(pointer.offset(-10).is_null() && !pointer.is_null());
    assert_eq!(std::collections::HashSet::from([pointer, pointer.add(0), pointer.add(1)]).len(), 2);
}
