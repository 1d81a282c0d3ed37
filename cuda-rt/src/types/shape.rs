//! Compares Rust types with the types of the compiled code, at run time.
//!
//! A [`Shape`] describes a Rust type, and a [`Type`] describes a kernel's parameter. Given one of each, or two `Type`s,
//! the functions here say whether an argument of the one can be passed for the other.

use cuda_image::{Scalar, Type};
use std::fmt;

/// A Rust type, in the terms of [`Type`].
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "each variant stands for its namesake in `Type`")]
pub enum Shape {
    Void,
    Scalar(Scalar),
    ConstPointer(&'static Shape),
    MutPointer(&'static Shape),
    Array(&'static Shape, usize),
    /// Only a generated type has its C++ name and a layout ID.
    Record {
        name: Option<&'static str>,
        layout_id: Option<u64>,
        size: usize,
        align: usize,
    },
    Untyped(usize),
}

impl Shape {
    fn size(&self) -> u64 {
        match *self {
            Self::Void => 0,
            Self::Scalar(scalar) => scalar.size(),
            Self::ConstPointer(_) | Self::MutPointer(_) => 8,
            Self::Array(element, len) => element.size() * len as u64,
            Self::Record { size, .. } | Self::Untyped(size) => size as u64,
        }
    }

    /// The layout ID of the generated type under its pointers and arrays.
    pub(crate) fn layout_id(&self) -> Option<u64> {
        match *self {
            Self::ConstPointer(inner) | Self::MutPointer(inner) | Self::Array(inner, _) => inner.layout_id(),
            Self::Record { layout_id, .. } => layout_id,
            _ => None,
        }
    }

    /// Whether this can be stated for a parameter. A pointer to `Void` stands for any pointer of the same mutability.
    pub(crate) fn fits_param(&self, ty: &Type) -> bool {
        match (*self, ty) {
            (Self::ConstPointer(Self::Void), Type::ConstPointer(_)) => true,
            (Self::MutPointer(Self::Void), Type::MutPointer(_)) => true,
            _ => self.fits(ty),
        }
    }

    /// Whether this can be passed as `ty`. Where the compiled code knows less, more fits.
    pub(crate) fn fits(&self, ty: &Type) -> bool {
        match (*self, ty) {
            (_, Type::Void) => true,
            (_, Type::Untyped(size)) => self.size() == *size,
            (Self::Scalar(own), Type::Scalar(other)) => own.fixed_width() == other.fixed_width(),
            (Self::ConstPointer(own), Type::ConstPointer(other)) => own.fits(other),
            (Self::MutPointer(own), Type::MutPointer(other)) => own.fits(other),
            (Self::Array(own, len), Type::Array(other, other_len)) => len as u64 == *other_len && own.fits(other),
            (Self::Record { name: own, size, align, .. }, Type::Named { name, .. }) => {
                let same_name = own.is_none_or(|own| own == name);
                let same_layout = size as u64 == ty.size() && align as u64 == ty.align();
                same_name && same_layout
            }
            _ => false,
        }
    }
}

/// Whether two descriptions of one parameter agree, in all that both of them know.
pub fn agree(one: &Type, other: &Type) -> bool {
    match (one, other) {
        (Type::Void, _) | (_, Type::Void) => true,
        (Type::Untyped(_), _) | (_, Type::Untyped(_)) => one.size() == other.size(),
        (Type::Scalar(one), Type::Scalar(other)) => one.fixed_width() == other.fixed_width(),
        (Type::ConstPointer(one), Type::ConstPointer(other)) => agree(one, other),
        (Type::MutPointer(one), Type::MutPointer(other)) => agree(one, other),
        (Type::Array(one, len), Type::Array(other, other_len)) => len == other_len && agree(one, other),
        _ => one == other,
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Scalar(scalar) => f.write_str(scalar.name()),
            Self::ConstPointer(inner) => write!(f, "*const {inner}"),
            Self::MutPointer(inner) => write!(f, "*mut {inner}"),
            Self::Array(inner, len) => write!(f, "[{inner}; {len}]"),
            Self::Record { name, size, align, .. } => {
                write!(f, "{} of {size} bytes aligned to {align}", name.unwrap_or("a struct"))
            }
            Self::Untyped(size) => write!(f, "Untyped<{size}>"),
        }
    }
}
