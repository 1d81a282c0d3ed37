//! Lets generated code ask rustc whether a Rust type of the user's can stand for a C++ type.
//!
//! A macro sees only the type's name, and not even that of a field's type. So a type comes in as a type parameter, and
//! a field as a closure that leads to it. The answers go out as constants or trait bounds, which the generated code
//! asserts at compile time.

use crate::types::Values;
use crate::{Bf16, ConstPtr, DeviceType, Element, F16, MutPtr};
use cudarc::driver::ValidAsZeroBits;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit, needs_drop};

/// The size and alignment of the field that `project` leads to.
pub const fn field_layout<T, F>(_project: fn(&T) -> *const F) -> (usize, usize) {
    (size_of::<F>(), align_of::<F>())
}

/// Whether the field's type has bytes that are no value, as a reference, a `bool` or an enum has. rustc would keep the
/// tag of an `Option` in those.
pub const fn has_niche<T, F>(_project: fn(&T) -> *const F) -> bool {
    size_of::<Option<F>>() == size_of::<F>()
}

/// Whether the type owns memory of the host's, as a `String`, a `Vec` or a `Box` does.
pub const fn owns_host_memory<T>() -> bool {
    needs_drop::<T>() && has_niche::<T, T>(|value| value)
}

/// Whether the field's type looks like a Rust enum whose last variant is `last`: `None` is the next integer.
///
/// It is a guess that decides whether [`sample`] is asked, which cannot answer but by failing the build.
pub const fn ends_with<T, F>(project: fn(&T) -> *const F, last: i128) -> bool {
    union Bytes<F> {
        none: ManuallyDrop<Option<F>>,
        bytes: [u8; 16],
    }
    if !has_niche(project) || size_of::<F>() > 16 {
        return false;
    }
    let none = Bytes::<F> { none: ManuallyDrop::new(None) };
    let next_discriminant = last.wrapping_add(1).to_le_bytes();
    let mut index = 0;
    while index < size_of::<F>() {
        // SAFETY: this runs at compile time, which refuses a byte that is not set.
        if unsafe { none.bytes[index] } != next_discriminant[index] {
            return false;
        }
        index += 1;
    }
    true
}

/// A value whose bytes are all `byte`, but for zeros in the ranges `bools`, if `is_wanted`. As a constant, it fails the
/// build unless those bytes are a valid `T`.
///
/// # Safety
///
/// It may be called only to compute a constant.
pub const unsafe fn sample<T>(is_wanted: bool, byte: u8, bools: &[(usize, usize)]) -> Option<ManuallyDrop<T>> {
    if !is_wanted {
        return None;
    }
    let mut value = MaybeUninit::<ManuallyDrop<T>>::uninit();
    let bytes = value.as_mut_ptr().cast::<u8>();
    // SAFETY: the compiler checks each write, and the result.
    unsafe {
        bytes.write_bytes(byte, size_of::<T>());
        let mut index = 0;
        while index < bools.len() {
            let (offset, len) = bools[index];
            bytes.add(offset).write_bytes(0, len);
            index += 1;
        }
        Some(value.assume_init())
    }
}

/// The value whose bytes are all zero. A program that uses it fails to build unless that is a valid `T`.
pub fn zeroed<T>() -> T {
    // SAFETY: the compiler checks the value of a constant.
    const { unsafe { std::mem::zeroed() } }
}

/// Has a constant for each trait that `T` implements. [`Otherwise`] gives the constants that it lacks.
pub struct Declared<T>(PhantomData<T>);

impl<T: DeviceType> Declared<T> {
    /// What the type says of its own values.
    pub const VALUES: Values = T::__VALUES;
}

impl<T: ValidAsZeroBits> Declared<T> {
    /// Whether the type says that zeros are a value of it.
    pub const ZERO_IS_VALID: bool = true;
}

/// The constants of [`Declared`] for a type that does not implement the traits.
pub trait Otherwise {
    /// It says nothing.
    const VALUES: Values = Values::Any;
    /// It says nothing.
    const ZERO_IS_VALID: bool = false;
}

impl<T> Otherwise for Declared<T> {}

/// Turns a constant into a trait bound.
pub struct Condition<const HOLDS: bool>;

/// Implemented where the [`Condition`] holds.
#[diagnostic::on_unimplemented(
    message = "zeros may be no valid value of a type that was imported into `include_fatbin!`",
    note = "if they are valid, implement cudarc's `ValidAsZeroBits` for the imported type"
)]
pub trait ZeroIsValid {}

impl ZeroIsValid for Condition<true> {}

/// A field of the type `F`. `(&field).kind()` is `Known<F>` if we know what `F` means, and otherwise `Opaque`.
pub struct Field<F>(PhantomData<F>);

/// The field that `project` leads to.
pub fn field<T, F>(_project: fn(&T) -> *const F) -> Field<F> {
    Field(PhantomData)
}

/// A floating-point number, or a pointer to a number of 32 or 64 bits.
pub struct Known<F>(PhantomData<F>);

/// An integer, any other pointer, or a type of the user's. It may stand for any pointer or enum.
pub struct Opaque;

/// Comes first in the search for the method `kind`.
pub trait KnownKind<F> {
    /// What the field's type is.
    fn kind(&self) -> Known<F> {
        Known(PhantomData)
    }
}

/// Comes second in the search for the method `kind`.
pub trait OpaqueKind {
    /// What the field's type is.
    fn kind(&self) -> Opaque {
        Opaque
    }
}

impl<F> OpaqueKind for &Field<F> {}

/// A kind of field that may stand for a C++ pointer to `P`: a float or a signed integer of 32 or 64 bits, or else
/// `Void`. An integer's sign does not count.
pub trait StandsForPointer<P: ?Sized> {}

/// A kind of field that may stand for a C++ enum, or for an array of pointers or enums.
pub trait StandsForInteger {}

impl<P: ?Sized> StandsForPointer<P> for Opaque {}
impl StandsForInteger for Opaque {}

/// Implements [`KnownKind`] for floats, for arrays of them, and for every kind of pointer to each pointee. A pointee is
/// followed by the type that it is compared as, which for an integer is the signed one.
macro_rules! known_kinds {
    (floats: $($float:ty),*; pointees: $($number:ty as $signed:ty),*) => {
        $(impl KnownKind<$float> for Field<$float> {})*
        $(impl<const N: usize> KnownKind<[$float; N]> for Field<[$float; N]> {})*
        $(known_kinds!(@pointers $signed: ConstPtr<$number>, MutPtr<$number>, *const $number, *mut $number);)*
    };
    (@pointers $signed:ty: $($pointer:ty),*) => {$(
        impl KnownKind<$pointer> for Field<$pointer> {}
        impl<P: ?Sized> StandsForPointer<P> for Known<$pointer> where $signed: Element<P> {}
        impl StandsForInteger for Known<$pointer> {}
    )*};
}

known_kinds! {
    floats: f32, f64, F16, Bf16;
    pointees: i32 as i32, u32 as i32, i64 as i64, u64 as i64, f32 as f32, f64 as f64
}
