//! The Rust types that stand for CUDA's 16-bit and 8-bit floats.
//!
//! Each holds only the number's bits, and is the same type whatever features are on. With the features `f16` and `f8`,
//! they convert to and from the types of the crates `half` and `float8`.

use super::traits::scalars;
use cuda_image::Scalar;

/// Defines each float. A row has its name and bits, its C++ name, and the feature that adds another crate's type for
/// it.
macro_rules! floats {
    ($($name:ident($bits:ty), cpp: $cpp:literal, feature: $feature:literal, converts: $foreign:path;)*) => {$(
        #[doc = concat!(
            "The bits of a `", $cpp, "`. With the feature `", $feature, "` it converts to and from `",
            stringify!($foreign), "`."
        )]
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
        #[repr(transparent)]
        pub struct $name($bits);

        impl $name {
            /// The number with these bits.
            pub const fn from_bits(bits: $bits) -> Self {
                Self(bits)
            }

            /// The number's bits.
            pub const fn to_bits(self) -> $bits {
                self.0
            }
        }

        scalars!($name => $name,);

        #[cfg(feature = $feature)]
        const _: () = {
            impl From<$foreign> for $name {
                fn from(number: $foreign) -> Self {
                    Self(number.to_bits())
                }
            }

            impl From<$name> for $foreign {
                fn from(number: $name) -> Self {
                    Self::from_bits(number.0)
                }
            }

            use super::pointer::interchangeable;
            interchangeable!($name, $foreign;);
            scalars!($foreign => $name,);
        };
    )*};
}

floats! {
    F16(u16), cpp: "__half", feature: "f16", converts: half::f16;
    Bf16(u16), cpp: "__nv_bfloat16", feature: "f16", converts: half::bf16;
    F8E4M3(u8), cpp: "__nv_fp8_e4m3", feature: "f8", converts: float8::F8E4M3;
    F8E5M2(u8), cpp: "__nv_fp8_e5m2", feature: "f8", converts: float8::F8E5M2;
}
