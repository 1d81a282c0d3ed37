//! Lets `#[cuda_library]` ask rustc whether a hand-written type is passed as the C++ one is.
//!
//! A macro sees only a type's name, so the type comes in as a type parameter. The answers go out as constants or trait
//! bounds, which the generated code asserts at compile time.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::NonNull;

/// Stands for the type `T`. With [`NotFloat`] in scope, its `kind` is [`Float`] for a float and [`Other`] for all else.
pub struct Class<T>(PhantomData<T>);

/// The kind of a type that travels in a register for floats.
pub struct Float;
/// The kind of every other type.
pub struct Other;

/// [`Float`] or [`Other`].
pub trait Kind {
    /// Which of them.
    const IS_FLOAT: bool;
}

impl Kind for Float {
    const IS_FLOAT: bool = true;
}

impl Kind for Other {
    const IS_FLOAT: bool = false;
}

impl<T> Class<T> {
    /// The class of what a pointer points to.
    pub fn of(_: *const T) -> Self {
        Self(PhantomData)
    }
}

impl Class<f32> {
    /// It hides the trait's.
    pub fn kind(self) -> Float {
        Float
    }
}

impl Class<f64> {
    /// It hides the trait's.
    pub fn kind(self) -> Float {
        Float
    }
}

/// Gives a [`Class`] that has no `kind` of its own one.
pub trait NotFloat: Sized {
    /// The type is no float.
    fn kind(self) -> Other {
        Other
    }
}

impl<T> NotFloat for Class<T> {}

/// Whether `kind` gives [`Float`]. It is not called, because a constant cannot call a trait's function.
pub const fn is_float<T, K: Kind>(_kind: fn(&T) -> K) -> bool {
    K::IS_FLOAT
}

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

    const fn end(&self) -> usize {
        self.offset + self.size
    }

    const fn overlaps(&self, other: &Self) -> bool {
        self.offset < other.end() && other.offset < self.end()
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

    /// Whether each of its bytes is in one of `others`, which do not overlap.
    pub const fn is_covered_by(&self, others: &[Self]) -> bool {
        let mut covered = 0;
        let mut index = 0;
        while index < others.len() {
            let other = &others[index];
            if self.overlaps(other) {
                let start = if self.offset > other.offset { self.offset } else { other.offset };
                let end = if self.end() < other.end() { self.end() } else { other.end() };
                covered += end - start;
            }
            index += 1;
        }
        covered == self.size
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
