//! The layouts of Rust's own types, and of this crate's numbers and pointers.

use super::probe::{Holder, Undescribed};
use super::{Form, Invalid, Kind, Layout, Link};
use crate::{Bf16, ConstPtr, F8E4M3, F8E5M2, F16, MutPtr, Untyped, Void};
use cuda_image::Scalar;
use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::marker::{PhantomData, PhantomPinned};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::num::Wrapping;
use std::ptr::NonNull;
use std::sync::atomic;

const VOID: Form<'static> = Form { name: "c_void", size: 0, align: 1, invalid: Invalid::Nothing, kind: Kind::Void };

// SAFETY: it holds nothing.
unsafe impl Layout for Void {
    const __LINK: Link<'static> = Link::to(&VOID);
}

// SAFETY: it holds nothing, although rustc gives it a byte.
unsafe impl Layout for c_void {
    const __LINK: Link<'static> = Link::to(&Form { size: size_of::<Self>(), ..VOID });
}

/// Describes each Rust type as the variant of [`Scalar`] that follows it.
macro_rules! numbers {
    ($($ty:ty => $scalar:ident),*) => {$(
        // SAFETY: this is the Rust type of that scalar.
        unsafe impl Layout for $ty {
            const __LINK: Link<'static> =
                Link::to(const { &Form::of::<Self>(Scalar::$scalar.name(), Kind::Number(Scalar::$scalar)) });
        }
    )*};
}

numbers!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, i128 => I128, isize => Isize);
numbers!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, u128 => U128, usize => Usize);
numbers!(bool => Bool, f32 => F32, f64 => F64, F16 => F16, Bf16 => Bf16, F8E4M3 => F8E4M3, F8E5M2 => F8E5M2);
#[cfg(feature = "f16")]
numbers!(half::f16 => F16, half::bf16 => Bf16);
#[cfg(feature = "f8")]
numbers!(float8::F8E4M3 => F8E4M3, float8::F8E5M2 => F8E5M2);

/// Gives each type the layout of another. The brackets hold its generic parameters.
macro_rules! alike {
    ($([$($generics:tt)*] $ty:ty => $other:ty,)*) => {$(
        // SAFETY: the standard library, or this crate, promises that the two have one layout.
        unsafe impl<$($generics)*> Layout for $ty {
            const __LINK: Link<'static> = <$other>::__LINK;
        }
    )*};
}

alike! {
    [] () => Void,
    [] PhantomPinned => Void,
    [T: ?Sized] PhantomData<T> => Void,
    [T: Layout] MaybeUninit<T> => T,
    [T: Layout] ManuallyDrop<T> => T,
    [T: Layout] Cell<T> => T,
    [T: Layout] UnsafeCell<T> => T,
    [T: Layout] Wrapping<T> => T,
    [T: Layout] atomic::AtomicPtr<T> => *mut T,
    [] atomic::AtomicBool => bool,
    [] atomic::AtomicI32 => i32,
    [] atomic::AtomicU32 => u32,
    [] atomic::AtomicI64 => i64,
    [] atomic::AtomicU64 => u64,
    [] atomic::AtomicUsize => usize,
    [const N: usize] Untyped<N> => [u8; N],
}

// SAFETY: an array is its elements.
unsafe impl<T: Layout, const N: usize> Layout for [T; N] {
    const __LINK: Link<'static> = Link::to(const { &Form::of::<Self>("", Kind::Array(T::__LINK)) });
}

impl<T, const N: usize> Holder for [T; N] {
    type Inner = T;
    const FORM: Form<'static> = Form::of::<Self>("", Kind::Array(Link::to(&Undescribed::<T>::FORM)));
}

/// Describes each kind of pointer to `T`. After it come the invalid values that rustc does not tell of.
macro_rules! pointers {
    ($($pointer:ty: is_mutable = $is_mutable:literal, $invalid:ident;)*) => {$(
        // SAFETY: it is an address. One that also has a length is told by its size.
        unsafe impl<T: Layout + ?Sized> Layout for $pointer {
            const __LINK: Link<'static> = Link::to(const { &pointer::<Self>($is_mutable, Invalid::$invalid, T::__LINK) });
        }

        impl<T> Holder for $pointer {
            type Inner = T;
            const FORM: Form<'static> = pointer::<Self>($is_mutable, Invalid::$invalid, Link::to(&Undescribed::<T>::FORM));
        }
    )*};
}

const fn pointer<P>(is_mutable: bool, invalid: Invalid, pointee: Link<'static>) -> Form<'static> {
    Form { invalid, ..Form::of::<P>("", Kind::Pointer { is_mutable, pointee }) }
}

pointers! {
    ConstPtr<T>: is_mutable = false, Nothing;
    MutPtr<T>: is_mutable = true, Nothing;
    *const T: is_mutable = false, Nothing;
    *mut T: is_mutable = true, Nothing;
    &T: is_mutable = false, Some;
    &mut T: is_mutable = true, Some;
    NonNull<T>: is_mutable = true, Some;
    Option<&T>: is_mutable = false, SomeButZeros;
    Option<&mut T>: is_mutable = true, SomeButZeros;
    Option<NonNull<T>>: is_mutable = true, Nothing;
}

/// Describes the pointers to C functions with these parameters, and with each shorter list.
macro_rules! callbacks {
    (@one $is_variadic:literal $params:tt $($function:ty),*) => {$(
        callbacks!(@form $is_variadic $params $function, Some);
        callbacks!(@form $is_variadic $params Option<$function>, SomeButZeros);
    )*};
    (@form $is_variadic:literal [$($param:ident)*] $ty:ty, $invalid:ident) => {
        // SAFETY: it is the address of such a function.
        unsafe impl<R: Layout, $($param: Layout),*> Layout for $ty {
            const __LINK: Link<'static> = Link::to(const {
                let params = const { &[$($param::__LINK),*] };
                let kind = Kind::Callback { params, is_variadic: $is_variadic, result: R::__LINK };
                &Form { invalid: Invalid::$invalid, ..Form::of::<Self>("", kind) }
            });
        }
    };
    (@fixed $($param:ident)*) => {
        callbacks!(@one false [$($param)*] extern "C" fn($($param),*) -> R, unsafe extern "C" fn($($param),*) -> R);
        callbacks!(@one false [$($param)*] extern "C-unwind" fn($($param),*) -> R, unsafe extern "C-unwind" fn($($param),*) -> R);
    };
    () => {
        callbacks!(@fixed);
    };
    ($first:ident $($param:ident)*) => {
        callbacks!(@fixed $first $($param)*);
        callbacks!(@one true [$first $($param)*] unsafe extern "C" fn($first, $($param,)* ...) -> R);
        callbacks!($($param)*);
    };
}

callbacks!(A B C D E F G H I J K L);
