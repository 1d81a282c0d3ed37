//! The result of a call to the driver.

/// A `CUresult`. It is no enum, because newer drivers have more of them.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct ResultCode(pub u32);

impl ResultCode {
    pub const SUCCESS: Self = Self(0);
    pub const INVALID_VALUE: Self = Self(1);
    pub const NOT_INITIALIZED: Self = Self(3);
    pub const STUB_LIBRARY: Self = Self(34);
    pub const INSUFFICIENT_DRIVER: Self = Self(35);
    pub const NO_DEVICE: Self = Self(100);
    pub const INVALID_IMAGE: Self = Self(200);
    pub const INVALID_CONTEXT: Self = Self(201);
    pub const NO_BINARY_FOR_GPU: Self = Self(209);
    pub const INVALID_PTX: Self = Self(218);
    pub const JIT_COMPILER_NOT_FOUND: Self = Self(221);
    pub const UNSUPPORTED_PTX_VERSION: Self = Self(222);
    pub const JIT_COMPILATION_DISABLED: Self = Self(223);
    pub const NOT_FOUND: Self = Self(500);
    pub const COOPERATIVE_LAUNCH_TOO_LARGE: Self = Self(720);
    pub const SYSTEM_DRIVER_MISMATCH: Self = Self(803);
    pub const COMPAT_NOT_SUPPORTED_ON_DEVICE: Self = Self(804);
    pub const INVALID_CLUSTER_SIZE: Self = Self(912);

    #[inline]
    pub fn is_success(self) -> bool {
        self.0 == Self::SUCCESS.0
    }

    /// Whether it is one of the errors from `STREAM_CAPTURE_UNSUPPORTED` to `STREAM_CAPTURE_WRONG_THREAD`.
    pub fn is_capture_error(self) -> bool {
        (900..=908).contains(&self.0)
    }

    /// Whether it is a kernel's fault, which every later call in that context then gives too.
    pub fn is_fault(self) -> bool {
        matches!(self.0, 214 | 226 | 700 | 702 | 710 | 714..=719 | 721)
    }
}

#[test]
fn a_fault_is_an_error_that_outlasts_its_call() {
    assert!([226, 700, 721].iter().all(|&code| ResultCode(code).is_fault()));
    assert!(![1, 701, 720].iter().any(|&code| ResultCode(code).is_fault()));
}
