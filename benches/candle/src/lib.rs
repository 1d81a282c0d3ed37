//! Typed handles for the unmodified kernels of candle-kernels.

#![deny(warnings, missing_docs)]

pub mod families;

macro_rules! bundles {
    ($($name:ident)*) => {
        $(cuda_rt::include_fatbin!(pub mod $name);)*

        /// Every bundle.
        pub fn all() -> [&'static cuda_rt::Bundle; 11] {
            [$($name::BUNDLE),*]
        }
    };
}

bundles!(affine binary cast conv fill indexing quantized reduce sort ternary unary);

/// The folder that the kernels were compiled from.
pub const SOURCES: &str = env!("CANDLE_SOURCES");
