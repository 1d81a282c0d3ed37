//! The Rust types that stand for C++ pointers into device memory.
//!
//! A [`ConstPtr`] or [`MutPtr`] is made from a raw address or a cudarc buffer. It holds only the 64-bit address, so it
//! can be passed to a kernel or stored in a struct's field.

use super::{DeviceType, Element, Shape};
use cudarc::driver::{DevicePtr, DevicePtrMut, DeviceRepr, ValidAsZeroBits};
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
        /// is not cudarc's. It does not keep the memory alive, and a launch does not order work on it across streams.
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

        // SAFETY: it is a `u64`.
        unsafe impl<T: ?Sized> DeviceRepr for $name<T> {}
        // SAFETY: zero is the null pointer.
        unsafe impl<T: ?Sized> ValidAsZeroBits for $name<T> {}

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

impl<T: ?Sized> ConstPtr<T> {
    /// The address of a cudarc buffer or view. Taking it changes none of the buffer's events.
    pub fn to<E: Element<T>>(buffer: &impl DevicePtr<E>) -> Self {
        let (address, guard) = buffer.device_ptr(buffer.stream());
        // Dropping cudarc's guard would record the read event anew, and so hide a read on another stream.
        std::mem::forget(guard);
        Self::from_raw(address)
    }
}

impl<T: ?Sized> MutPtr<T> {
    /// The address of a cudarc buffer or view. Taking it changes none of the buffer's events.
    pub fn to<E: Element<T>>(buffer: &mut impl DevicePtrMut<E>) -> Self {
        let stream = buffer.stream().clone();
        let (address, guard) = buffer.device_ptr_mut(&stream);
        // Dropping cudarc's guard would record the write event anew.
        std::mem::forget(guard);
        Self::from_raw(address)
    }
}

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
