//! The bundles that the tests launch. They are public, so that the lints see generated code as a library's.

#![deny(warnings, missing_docs)]

pub mod families;
pub mod fast;
pub mod libraries;
#[cfg(doctest)]
mod manual;
pub mod random;

cuda_rt::include_fatbin!(pub mod types);
cuda_rt::include_fatbin!(
    pub mod names {
        use super::types::Point;
    }
);
cuda_rt::include_fatbin!(pub mod launch);
cuda_rt::include_fatbin!(pub mod tiles);
cuda_rt::include_fatbin!(pub mod fixed_blocks);
cuda_rt::include_fatbin!(pub mod twin);
cuda_rt::include_fatbin!(pub mod swapped);
cuda_rt::include_fatbin!(pub mod counter);
cuda_rt::include_fatbin!(pub mod local_counter);
cuda_rt::include_fatbin!(pub mod options);
cuda_rt::include_fatbin!(pub mod older);
cuda_rt::include_fatbin!(pub mod unfit);
cuda_rt::include_fatbin!(pub mod external);
cuda_rt::include_fatbin!(pub mod limited);
cuda_rt::include_fatbin!(pub mod layouts);
cuda_rt::include_fatbin!(pub mod merged);
cuda_rt::include_fatbin!(pub mod assembled_apart);
cuda_rt::include_fatbin!(pub mod mixed);
cuda_rt::include_fatbin!(pub mod mixed_lto);
cuda_rt::include_fatbin!(pub mod unlinked);
cuda_rt::include_fatbin!(pub mod finished);
cuda_rt::include_fatbin!(pub mod sine);
cuda_rt::include_fatbin!(pub mod linked_at_load);
cuda_rt::include_fatbin!(pub mod linked_ptx);
cuda_rt::include_fatbin!(pub mod hopper_only);
cuda_rt::include_fatbin!(pub mod defaults);
cuda_rt::include_fatbin!(pub mod races);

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

/// Asserts that the result is an error of this kind, whose message has all these parts.
#[track_caller]
pub fn assert_error<T>(result: cuda_rt::Result<T>, kind: cuda_rt::ErrorKind, parts: &[&str]) {
    let Err(error) = result else { panic!("it succeeded") };
    assert_eq!(error.kind(), kind, "{error}");
    assert_has(&error.to_string(), parts);
}

/// PTX, as Triton writes it, of a kernel `required(unsigned *out)` that needs blocks of 32 by 3 and stores their height.
pub const REQUIRED_BLOCK_PTX: &str = ".version 8.0\n.target sm_80\n.address_size 64
    .visible .entry required(.param .u64 out) .reqntid 32, 3 {
        .reg .b32 %r; .reg .b64 %p;
        ld.param.u64 %p, [out]; mov.u32 %r, %ntid.y; st.u32 [%p], %r; ret;
    }";
