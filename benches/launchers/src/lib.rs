//! Typed functions for the unmodified host launchers of candle-kernels.

#![deny(warnings)]

cuda_rt::include_library!(pub mod launchers);

/// candle's own declarations, checked against the library.
pub mod ffi {
    include!(concat!(env!("OUT_DIR"), "/ffi.rs"));
}
