//! The bundles that the tests launch. They are public, so that the lints see generated code as a library's.

#![deny(warnings, missing_docs)]

#[cfg(doctest)]
mod manual;

cuda_rt::include_fatbin!(pub mod types);
cuda_rt::include_fatbin!(
    pub mod names {
        use super::types::Point;
    }
);
cuda_rt::include_fatbin!(pub mod launch);
cuda_rt::include_fatbin!(pub mod tiles);
cuda_rt::include_fatbin!(pub mod options);
cuda_rt::include_fatbin!(pub mod older);
cuda_rt::include_fatbin!(pub mod unfit);
cuda_rt::include_fatbin!(pub mod external);
cuda_rt::include_fatbin!(pub mod limited);
cuda_rt::include_fatbin!(pub mod layouts);
cuda_rt::include_fatbin!(pub mod mixed);
cuda_rt::include_fatbin!(pub mod mixed_lto);
cuda_rt::include_fatbin!(pub mod unlinked);
cuda_rt::include_fatbin!(pub mod finished);
cuda_rt::include_fatbin!(pub mod sine);
cuda_rt::include_fatbin!(pub mod linked_at_load);
cuda_rt::include_fatbin!(pub mod linked_ptx);

unsafe extern "C" {
    /// Triples `n` numbers with `<<<...>>>`, and returns the runtime's error code.
    pub fn launch_triple(data: u64, n: u32, stream: cuda_rt::cudarc::driver::sys::CUstream) -> i32;
}

/// Asserts that `text` has all these parts.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
