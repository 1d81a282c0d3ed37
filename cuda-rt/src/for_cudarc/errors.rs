//! Converts between cudarc's error and ours.

use crate::Error;
use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult::*;

/// cudarc's enum has no safe conversion from a number, so these are listed.
static KNOWN: &[DriverError] = &[
    DriverError(CUDA_ERROR_INVALID_VALUE),
    DriverError(CUDA_ERROR_OUT_OF_MEMORY),
    DriverError(CUDA_ERROR_NOT_INITIALIZED),
    DriverError(CUDA_ERROR_DEINITIALIZED),
    DriverError(CUDA_ERROR_STUB_LIBRARY),
    DriverError(CUDA_ERROR_DEVICE_UNAVAILABLE),
    DriverError(CUDA_ERROR_NO_DEVICE),
    DriverError(CUDA_ERROR_INVALID_DEVICE),
    DriverError(CUDA_ERROR_INVALID_IMAGE),
    DriverError(CUDA_ERROR_INVALID_CONTEXT),
    DriverError(CUDA_ERROR_NO_BINARY_FOR_GPU),
    DriverError(CUDA_ERROR_ECC_UNCORRECTABLE),
    DriverError(CUDA_ERROR_INVALID_PTX),
    DriverError(CUDA_ERROR_JIT_COMPILER_NOT_FOUND),
    DriverError(CUDA_ERROR_UNSUPPORTED_PTX_VERSION),
    DriverError(CUDA_ERROR_JIT_COMPILATION_DISABLED),
    DriverError(CUDA_ERROR_INVALID_SOURCE),
    DriverError(CUDA_ERROR_INVALID_HANDLE),
    DriverError(CUDA_ERROR_NOT_FOUND),
    DriverError(CUDA_ERROR_ILLEGAL_ADDRESS),
    DriverError(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES),
    DriverError(CUDA_ERROR_LAUNCH_TIMEOUT),
    DriverError(CUDA_ERROR_CONTEXT_IS_DESTROYED),
    DriverError(CUDA_ERROR_ASSERT),
    DriverError(CUDA_ERROR_HARDWARE_STACK_ERROR),
    DriverError(CUDA_ERROR_ILLEGAL_INSTRUCTION),
    DriverError(CUDA_ERROR_MISALIGNED_ADDRESS),
    DriverError(CUDA_ERROR_INVALID_ADDRESS_SPACE),
    DriverError(CUDA_ERROR_INVALID_PC),
    DriverError(CUDA_ERROR_LAUNCH_FAILED),
    DriverError(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE),
    DriverError(CUDA_ERROR_NOT_PERMITTED),
    DriverError(CUDA_ERROR_NOT_SUPPORTED),
    DriverError(CUDA_ERROR_SYSTEM_NOT_READY),
    DriverError(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH),
    DriverError(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE),
    DriverError(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
    DriverError(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED),
    DriverError(CUDA_ERROR_STREAM_CAPTURE_ISOLATION),
    DriverError(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT),
    DriverError(CUDA_ERROR_INVALID_CLUSTER_SIZE),
    DriverError(CUDA_ERROR_UNKNOWN),
];

/// The source of a failure that the driver has reported is cudarc's `DriverError`. For a rare result code, which cudarc may not
/// know, it is an [`Error`] with only the driver's words.
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let source = self.stored_source()?;
        let drivers_words = source.downcast_ref::<Self>().filter(|words| words.stored_source().is_none());
        let code = drivers_words.and_then(Self::driver_code);
        match KNOWN.iter().find(|known| Some(known.0 as u32) == code) {
            Some(known) => Some(known),
            None => Some(source),
        }
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::from_code(error.0 as u32, "complete a call to the driver").with_source(Box::new(error))
    }
}
