//! The number types that a kernel can take, and `bool`.
//!
//! One table gives each [`Scalar`] its Rust name and its size.

/// Defines [`Scalar`] and its lookups from one row for each variant.
macro_rules! scalars {
    ($($(#[$doc:meta])* $variant:ident { name: $name:literal, size: $size:literal },)*) => {
        /// A number or a `bool`.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[non_exhaustive]
        pub enum Scalar {
            $($(#[$doc])* $variant,)*
        }

        impl Scalar {
            const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name of the Rust type.
            pub const fn name(self) -> &'static str {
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
    /// `bool`.
    Bool { name: "bool", size: 1 },
    /// `char`, on every target, and `signed char`.
    I8 { name: "i8", size: 1 },
    /// `unsigned char`.
    U8 { name: "u8", size: 1 },
    /// `short`.
    I16 { name: "i16", size: 2 },
    /// `unsigned short`.
    U16 { name: "u16", size: 2 },
    /// `int`.
    I32 { name: "i32", size: 4 },
    /// `unsigned`.
    U32 { name: "u32", size: 4 },
    /// `int64_t`.
    I64 { name: "i64", size: 8 },
    /// `uint64_t`.
    U64 { name: "u64", size: 8 },
    /// `__int128`.
    I128 { name: "i128", size: 16 },
    /// `unsigned __int128`.
    U128 { name: "u128", size: 16 },
    /// `ptrdiff_t`.
    Isize { name: "isize", size: 8 },
    /// `size_t`.
    Usize { name: "usize", size: 8 },
    /// `float`.
    F32 { name: "f32", size: 4 },
    /// `double`.
    F64 { name: "f64", size: 8 },
    /// `__half`.
    F16 { name: "F16", size: 2 },
    /// `__nv_bfloat16`.
    Bf16 { name: "Bf16", size: 2 },
    /// `__nv_fp8_e4m3`.
    F8E4M3 { name: "F8E4M3", size: 1 },
    /// `__nv_fp8_e5m2`.
    F8E5M2 { name: "F8E5M2", size: 1 },
}

impl Scalar {
    /// The scalar that has this [`name`](Self::name).
    pub(super) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|scalar| scalar.name() == name).copied()
    }

    /// `u64` for `usize`, `i64` for `isize`, and otherwise itself. Scalars that agree in this are interchangeable.
    pub const fn fixed_width(self) -> Self {
        match self {
            Self::Usize => Self::U64,
            Self::Isize => Self::I64,
            other => other,
        }
    }
}
