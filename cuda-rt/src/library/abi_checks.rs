//! Lets `#[cuda_library]` ask rustc whether a hand-written type is passed as the C++ one is.
//!
//! A macro sees only a type's name, so the type comes in as a type parameter. The answers go out as constants or trait
//! bounds, which the generated code asserts at compile time.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::NonNull;

/// `Class::<T>::IS_FLOAT` tells whether `T` travels in a register for floats, with [`NotFloat`] in scope.
pub struct Class<T>(PhantomData<T>);

impl Class<f32> {
    /// It does.
    pub const IS_FLOAT: bool = true;
}

impl Class<f64> {
    /// It does.
    pub const IS_FLOAT: bool = true;
}

/// The constant of [`Class`] for every other type.
pub trait NotFloat {
    /// It does not.
    const IS_FLOAT: bool = false;
}

impl<T> NotFloat for Class<T> {}

/// A field of a struct that is a number, a pointer, or an array of them.
pub struct Run {
    /// Where it starts.
    pub offset: usize,
    /// Its length in bytes.
    pub size: usize,
    /// The size of one number.
    pub element_size: usize,
    /// Whether the numbers are floats.
    pub is_float: bool,
}

impl Run {
    /// The field at `offset` that `project` leads to.
    pub const fn of<T, F>(_project: fn(&T) -> *const F, offset: usize, is_float: bool) -> Self {
        Self { offset, size: size_of::<F>(), element_size: align_of::<F>(), is_float }
    }

    const fn overlaps(&self, other: &Self) -> bool {
        self.offset < other.offset + other.size && other.offset < self.offset + self.size
    }

    /// Whether each of `others` that shares a byte with it has numbers of its kind and size.
    pub const fn agrees_with(&self, others: &[Self]) -> bool {
        let mut index = 0;
        while index < others.len() {
            let other = &others[index];
            if self.overlaps(other) && (self.is_float != other.is_float || self.element_size != other.element_size) {
                return false;
            }
            index += 1;
        }
        true
    }

    /// Whether one of `others` shares a byte with it.
    pub const fn is_among(&self, others: &[Self]) -> bool {
        let mut index = 0;
        while index < others.len() && !self.overlaps(&others[index]) {
            index += 1;
        }
        index < others.len()
    }
}

/// A type that is the C type `C`, with its sign, its constness and its pointee.
pub trait Exactly<C> {}

/// Stands for a C type that has no single Rust type: a struct, an enum or a handle. Its layout is checked apart.
pub enum Any {}

impl<T> Exactly<Any> for T {}
impl Exactly<c_void> for c_void {}
impl<T: Exactly<C>, C, const N: usize> Exactly<[C; N]> for [T; N] {}
impl<T: Exactly<C>, C> Exactly<*const C> for *const T {}
impl<T: Exactly<C>, C> Exactly<*const C> for &T {}
impl<T: Exactly<C>, C> Exactly<*const C> for Option<&T> {}
impl<T: Exactly<C>, C> Exactly<*mut C> for *mut T {}
impl<T: Exactly<C>, C> Exactly<*mut C> for &mut T {}
impl<T: Exactly<C>, C> Exactly<*mut C> for Option<&mut T> {}
impl<T: Exactly<C>, C> Exactly<*mut C> for NonNull<T> {}
impl<T: Exactly<C>, C> Exactly<*mut C> for Option<NonNull<T>> {}

/// Implements [`Exactly`] for each number, as for a buffer's elements.
macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl<T: crate::Element<$number>> Exactly<$number> for T {}
    )*};
}

numbers!(bool, i8, u8, i16, u16, i32, u32, i64, u64, i128, u128, isize, usize, f32, f64);
numbers!(crate::F16, crate::Bf16, crate::F8E4M3, crate::F8E5M2);
