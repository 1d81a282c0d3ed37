//! The types of parameters, fields and variables.
//!
//! A [`Type`] is any number of pointers and arrays around one *leaf*, such as a number or a struct. It gives its size
//! and alignment, and converts to and from the short text that the manifest and the kernel table store.

use super::Scalar;
use crate::MAX_TYPE_DEPTH;
use crate::error::{Error, Result};
use std::fmt;

const POINTER_BYTES: u64 = 8;

/// A C++ type, as far as the compiled code tells it. It displays in Rust's notation.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Type {
    /// `void`, or behind a pointer a type whose layout is unknown.
    Void,
    /// A number or a `bool`.
    Scalar(Scalar),
    /// A pointer to `const`.
    ConstPointer(Box<Type>),
    /// A pointer that the kernel may write through.
    MutPointer(Box<Type>),
    /// An array of this element and length.
    Array(Box<Type>, u64),
    /// A struct, union or enum.
    #[non_exhaustive]
    Named {
        /// The qualified C++ name.
        name: String,
        /// The size in bytes.
        size: u64,
        /// The alignment in bytes.
        align: u64,
    },
    /// This many bytes, of unknown meaning.
    Untyped(u64),
}

impl Type {
    /// The size in bytes.
    pub fn size(&self) -> u64 {
        match self {
            Self::Void => 0,
            Self::Scalar(scalar) => scalar.size(),
            Self::ConstPointer(_) | Self::MutPointer(_) => POINTER_BYTES,
            Self::Array(element, len) => element.size().saturating_mul(*len),
            Self::Named { size, .. } | Self::Untyped(size) => *size,
        }
    }

    /// The alignment in bytes.
    pub fn align(&self) -> u64 {
        match self {
            Self::Void | Self::Untyped(_) => 1,
            Self::Scalar(_) | Self::ConstPointer(_) | Self::MutPointer(_) => self.size(),
            Self::Array(element, _) => element.align(),
            Self::Named { align, .. } => *align,
        }
    }
}

/// For the sibling crates. Not public API.
#[doc(hidden)]
impl Type {
    /// A struct, union or enum.
    pub fn named(name: &str, size: u64, align: u64) -> Self {
        Self::Named { name: name.to_owned(), size, align }
    }

    /// A pointer to this type, or to its `const` form if `constant` is set.
    pub fn pointer(self, constant: bool) -> Self {
        if constant { Self::ConstPointer(Box::new(self)) } else { Self::MutPointer(Box::new(self)) }
    }

    /// What is left under all pointers and arrays.
    pub fn leaf(&self) -> &Self {
        match self {
            Self::ConstPointer(inner) | Self::MutPointer(inner) | Self::Array(inner, _) => inner.leaf(),
            leaf => leaf,
        }
    }

    /// The same pointers and arrays around another leaf. An array of `void` is `void`.
    pub fn with_leaf(&self, leaf: Self) -> Self {
        match self {
            Self::ConstPointer(inner) => Self::ConstPointer(Box::new(inner.with_leaf(leaf))),
            Self::MutPointer(inner) => Self::MutPointer(Box::new(inner.with_leaf(leaf))),
            Self::Array(inner, len) => match inner.with_leaf(leaf) {
                Self::Void => Self::Void,
                element => Self::Array(Box::new(element), *len),
            },
            _ => leaf,
        }
    }

    /// The same type, with [`Scalar::fixed_width`] applied to its leaf.
    pub fn fixed_width(&self) -> Self {
        match self.leaf() {
            Self::Scalar(scalar) => self.with_leaf(Self::Scalar(scalar.fixed_width())),
            _ => self.clone(),
        }
    }

    /// The stored form: `*` mutable pointer, `&` const pointer, `[4]` array, then `f32`, `void`, `?8` (untyped bytes)
    /// or `{size,align}Name`.
    pub fn encode(&self) -> String {
        match self {
            Self::Void => "void".to_owned(),
            Self::Scalar(scalar) => scalar.name().to_owned(),
            Self::ConstPointer(inner) => format!("&{}", inner.encode()),
            Self::MutPointer(inner) => format!("*{}", inner.encode()),
            Self::Array(inner, len) => format!("[{len}]{}", inner.encode()),
            Self::Named { name, size, align } => format!("{{{size},{align}}}{name}"),
            Self::Untyped(size) => format!("?{size}"),
        }
    }

    /// Reads the form that [`encode`](Self::encode) writes.
    pub fn decode(text: &str) -> Result<Self> {
        Self::decode_within(text, MAX_TYPE_DEPTH).ok_or_else(|| {
            Error::new(format!("`{text:.80}` is not a type, or nests deeper than the limit of {MAX_TYPE_DEPTH}"))
        })
    }

    /// Reads a type that has at most `depth_left` pointers and arrays.
    fn decode_within(text: &str, depth_left: usize) -> Option<Self> {
        let (marker, rest) = text.split_at_checked(1)?;
        let ty = match marker {
            "&" => Self::ConstPointer(Self::decode_inner(rest, depth_left)?),
            "*" => Self::MutPointer(Self::decode_inner(rest, depth_left)?),
            "?" => Self::Untyped(rest.parse().ok()?),
            "[" => {
                let (length, element) = rest.split_once(']')?;
                let element = Self::decode_inner(element, depth_left)?;
                Self::Array(element, length.parse().ok()?)
            }
            "{" => Self::decode_named(rest)?,
            _ if text == "void" => Self::Void,
            _ => Self::Scalar(Scalar::from_name(text)?),
        };
        Some(ty)
    }

    /// Reads a pointee or an array's element, which uses up one level of nesting.
    fn decode_inner(text: &str, depth_left: usize) -> Option<Box<Self>> {
        let depth_left = depth_left.checked_sub(1)?;
        Some(Box::new(Self::decode_within(text, depth_left)?))
    }

    /// Reads what follows the `{` of `{size,align}Name`.
    fn decode_named(text: &str) -> Option<Self> {
        let (layout, name) = text.split_once('}')?;
        let (size, align) = layout.split_once(',')?;
        let size: u64 = size.parse().ok()?;
        let align: u64 = align.parse().ok()?;
        if !align.is_power_of_two() {
            return None;
        }
        Some(Self::named(name, size, align))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Scalar(scalar) => f.write_str(scalar.name()),
            Self::ConstPointer(inner) => write!(f, "*const {inner}"),
            Self::MutPointer(inner) => write!(f, "*mut {inner}"),
            Self::Array(inner, len) => write!(f, "[{inner}; {len}]"),
            Self::Named { name, .. } => f.write_str(name),
            Self::Untyped(size) => write!(f, "Untyped<{size}>"),
        }
    }
}
