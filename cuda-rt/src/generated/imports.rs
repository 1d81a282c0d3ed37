//! Works out which bytes are valid values of a type that was imported in the place of a generated one.
//!
//! rustc tells whether a type has invalid values, but not which. So where the form suggests that some bytes are valid,
//! generated code has rustc prove it with a [`sample`].

use crate::DeviceType;
use crate::layout::{Form, Invalid, Kind, Link, Probe};
use crate::types::Values;
use cuda_image::Scalar;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

/// What the parts of a type suggest of its values.
#[derive(Clone, Copy)]
pub struct Validity {
    /// How many of its bytes are `bool`s.
    pub bools: usize,
    /// Whether any bytes are valid outside those.
    pub is_plain: bool,
    /// Whether zeros are valid.
    pub has_zero: bool,
}

impl Validity {
    const ANY: Self = Self { bools: 0, is_plain: true, has_zero: true };

    /// That of this type.
    pub const fn of(link: Link<'_>) -> Self {
        let Form { invalid, kind, size, .. } = *link.form();
        let own = Self {
            bools: 0,
            is_plain: matches!(invalid, Invalid::Nothing),
            has_zero: !matches!(invalid, Invalid::Some),
        };
        match kind {
            _ if size == 0 => Self::ANY,
            Kind::Number(Scalar::Bool) => Self { bools: 1, ..Self::ANY },
            Kind::Array(element) => {
                let one = Self::of(element);
                Self { bools: one.bools * (size / element.form().size), ..one }
            }
            Kind::Record(record) => {
                let mut all = Self::ANY;
                let mut fields = record.fields;
                while let [field, later @ ..] = fields {
                    let Self { bools, is_plain, has_zero } = Self::of(field.link);
                    all = Self {
                        bools: all.bools + bools,
                        is_plain: all.is_plain && is_plain,
                        has_zero: all.has_zero && has_zero,
                    };
                    fields = later;
                }
                // Invalid values that no listed field explains are those of a field in C++'s padding.
                if all.is_plain && all.bools == 0 { own } else { all }
            }
            _ => own,
        }
    }
}

/// Whether the type looks like a Rust enum whose last variant is `last`: `None` is the next integer.
///
/// It is a guess that decides whether [`sample`] is asked, which cannot answer but by failing the build.
pub const fn ends_with<T>(_: Probe<T>, last: i128) -> bool {
    union Bytes<T> {
        none: ManuallyDrop<Option<T>>,
        bytes: [u8; 16],
    }
    if size_of::<Option<T>>() != size_of::<T>() || size_of::<T>() > 16 {
        return false;
    }
    let none = Bytes::<T> { none: ManuallyDrop::new(None) };
    let next_discriminant = last.wrapping_add(1).to_le_bytes();
    let mut index = 0;
    while index < size_of::<T>() {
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

/// The value that has these bytes and then zeros. As a constant, it fails the build unless that is a valid `T`.
///
/// # Safety
///
/// It may be called only to compute a constant.
pub const unsafe fn starting_with<T>(bytes: &[u8]) -> T {
    let mut value = MaybeUninit::<T>::zeroed();
    // SAFETY: the compiler checks the write, and the result.
    unsafe {
        value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        value.assume_init()
    }
}

/// Has a constant for each trait that `T` implements. [`Otherwise`] gives the constants that it lacks.
pub struct Declared<T>(PhantomData<T>);

impl<T: DeviceType> Declared<T> {
    /// What the type says of its own values.
    pub const VALUES: Values = T::__VALUES;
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
