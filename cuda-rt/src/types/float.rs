//! The small floats, as bits. They are the same types whatever features are on.

use super::scalars;
use cuda_image::Scalar;
use cudarc::driver::{DeviceRepr, ValidAsZeroBits};

macro_rules! floats {
    ($($name:ident($bits:ty) $cpp:literal $feature:literal $foreign:path;)*) => {$(
        #[doc = concat!("The bits of a `", $cpp, "`. With the feature `", $feature, "` it converts to and from `", stringify!($foreign), "`.")]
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

        // SAFETY: it is an integer.
        unsafe impl DeviceRepr for $name {}
        // SAFETY: it is an integer.
        unsafe impl ValidAsZeroBits for $name {}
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

            use super::interchangeable;
            interchangeable!($name, $foreign;);
            scalars!($foreign => $name,);
            crate::launch::by_value!([] $foreign => $name;);
        };
    )*};
}

floats! {
    F16(u16) "__half" "f16" half::f16;
    Bf16(u16) "__nv_bfloat16" "f16" half::bf16;
    F8E4M3(u8) "__nv_fp8_e4m3" "f8" float8::F8E4M3;
    F8E5M2(u8) "__nv_fp8_e5m2" "f8" float8::F8E5M2;
}
