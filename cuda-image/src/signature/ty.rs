//! The types of parameters, fields and variables.

use crate::MAX_TYPE_DEPTH;
use crate::error::{Error, Result};
use std::fmt;

macro_rules! scalars {
    ($($variant:ident $name:literal $size:literal $doc:literal,)*) => {
        /// A number or a `bool`.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[non_exhaustive]
        pub enum Scalar {
            $(#[doc = $doc] $variant,)*
        }

        impl Scalar {
            const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name of the Rust type.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The size in bytes, which is also the alignment.
            pub fn size(self) -> u64 {
                match self { $(Self::$variant => $size,)* }
            }
        }
    };
}

scalars! {
    Bool "bool" 1 "`bool`.",
    I8 "i8" 1 "`char`, on every target, and `signed char`.",
    U8 "u8" 1 "`unsigned char`.",
    I16 "i16" 2 "`short`.",
    U16 "u16" 2 "`unsigned short`.",
    I32 "i32" 4 "`int`.",
    U32 "u32" 4 "`unsigned`.",
    I64 "i64" 8 "`int64_t`.",
    U64 "u64" 8 "`uint64_t`.",
    I128 "i128" 16 "`__int128`.",
    U128 "u128" 16 "`unsigned __int128`.",
    Isize "isize" 8 "`ptrdiff_t`.",
    Usize "usize" 8 "`size_t`.",
    F32 "f32" 4 "`float`.",
    F64 "f64" 8 "`double`.",
    F16 "F16" 2 "`__half`.",
    Bf16 "Bf16" 2 "`__nv_bfloat16`.",
    F8E4M3 "F8E4M3" 1 "`__nv_fp8_e4m3`.",
    F8E5M2 "F8E5M2" 1 "`__nv_fp8_e5m2`.",
}

impl Scalar {
    /// `u64` for `usize`, `i64` for `isize`, and otherwise itself. Scalars that agree in this are interchangeable.
    pub fn fixed_width(self) -> Self {
        match self {
            Self::Usize => Self::U64,
            Self::Isize => Self::I64,
            other => other,
        }
    }
}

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
            Self::ConstPointer(_) | Self::MutPointer(_) => 8,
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
    pub fn named(name: &str, size: u64, align: u64) -> Self {
        Self::Named { name: name.to_owned(), size, align }
    }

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
            Self::ConstPointer(inner) => inner.with_leaf(leaf).pointer(true),
            Self::MutPointer(inner) => inner.with_leaf(leaf).pointer(false),
            Self::Array(inner, len) => match inner.with_leaf(leaf) {
                Self::Void => Self::Void,
                element => Self::Array(Box::new(element), *len),
            },
            _ => leaf,
        }
    }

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

    pub fn decode(text: &str) -> Result<Self> {
        Self::decode_within(text, MAX_TYPE_DEPTH).ok_or_else(|| {
            Error::new(format!("`{text:.80}` is not a type, or nests deeper than the limit of {MAX_TYPE_DEPTH}"))
        })
    }

    fn decode_within(text: &str, depth: usize) -> Option<Self> {
        let inner = |text| Self::decode_within(text, depth.checked_sub(1)?);
        Some(match text.split_at_checked(1)? {
            ("&", rest) => inner(rest)?.pointer(true),
            ("*", rest) => inner(rest)?.pointer(false),
            ("?", size) => Self::Untyped(size.parse().ok()?),
            ("[", rest) => {
                let (len, rest) = rest.split_once(']')?;
                Self::Array(Box::new(inner(rest)?), len.parse().ok()?)
            }
            ("{", rest) => {
                let (layout, name) = rest.split_once('}')?;
                let (size, align) = layout.split_once(',')?;
                Self::named(name, size.parse().ok()?, align.parse().ok().filter(|a: &u64| a.is_power_of_two())?)
            }
            _ if text == "void" => Self::Void,
            _ => Self::Scalar(*Scalar::ALL.iter().find(|scalar| scalar.name() == text)?),
        })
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
