//! The one error type of this crate.
//!
//! An [`Error`] is made from a message, or from a result code of the driver's and the action that failed. It gives the
//! user one line of text, an [`ErrorKind`] to match on, and the log of the driver's compiler if there is one.

use crate::driver::{self, ResultCode};
use cudarc::driver::DriverError;
use std::fmt;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no NVIDIA driver, or it is a stub or too old.
    NoDriver,
    /// There is no GPU, or none with that ordinal.
    NoDevice,
    /// No image fits the GPU and its driver.
    NoImage,
    /// The driver could not compile or link the code. [`Error::log`] has its messages.
    Jit,
    /// There is no such kernel or variable, or not for this GPU.
    NotFound,
    /// The stated types are not those of the compiled code.
    Signature,
    /// A launch or a setting exceeds a limit.
    Limit,
    /// A stream or buffer belongs to another context.
    WrongContext,
    /// The bundle is already loaded with other options, or in a way that cudarc cannot share.
    Conflict,
    /// A file, an image or an option cannot be used.
    InvalidInput,
    /// Any other failure of the driver or, in a host function, of the CUDA runtime. [`Error::driver_code`] says which.
    Driver,
    /// A host function threw a C++ exception.
    Exception,
}

/// What failed, on what, and the remedy. Formatting it never needs the driver.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    code: Option<u32>,
    log: Option<String>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, message: message.to_string(), code: None, log: None }))
    }

    /// "cannot `action`: ...", for a result code of the driver's.
    #[cold]
    pub(crate) fn from_code(code: u32, action: impl fmt::Display) -> Self {
        let (kind, remedy) = match ResultCode(code) {
            ResultCode::STUB_LIBRARY => {
                (ErrorKind::NoDriver, "; take the toolkit's `stubs` folder off the library search path")
            }
            ResultCode::INSUFFICIENT_DRIVER
            | ResultCode::SYSTEM_DRIVER_MISMATCH
            | ResultCode::COMPAT_NOT_SUPPORTED_ON_DEVICE => {
                (ErrorKind::NoDriver, "; update or reinstall the NVIDIA driver")
            }
            ResultCode::NO_DEVICE => (ErrorKind::NoDevice, "; check CUDA_VISIBLE_DEVICES"),
            other if other.is_capture_error() => {
                (ErrorKind::Driver, "; capture on a created stream with `cuda_rt::capture`")
            }
            _ => (ErrorKind::Driver, ""),
        };
        let description = driver::describe(code);
        Self::new(kind, format_args!("cannot {action}: {description}{remedy}")).with_code(code)
    }

    pub(crate) fn with_code(mut self, code: u32) -> Self {
        self.0.code = Some(code);
        self
    }

    /// For `map_err`: "cannot read `what`: ...".
    pub(crate) fn unreadable<E: fmt::Display>(what: impl fmt::Display) -> impl FnOnce(E) -> Self {
        move |error| Self::new(ErrorKind::InvalidInput, format_args!("cannot read {what}: {error}"))
    }

    /// The same error, as one from the driver's compiler or linker if that has left a log.
    pub(crate) fn with_log(mut self, log: String) -> Self {
        if !log.is_empty() {
            self.0.kind = ErrorKind::Jit;
            self.0.log = Some(log);
        }
        self
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The driver's `CUresult`, if the driver reported the failure, or the `cudaError_t` of a host function.
    pub fn driver_code(&self) -> Option<u32> {
        self.0.code
    }

    /// The error log of the driver's compiler or linker. `Display` includes it.
    pub fn log(&self) -> Option<&str> {
        self.0.log.as_deref()
    }
}

/// Returns an [`Error`] of a kind, with a formatted message.
macro_rules! bail {
    ($kind:ident, $($format:tt)*) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format_args!($($format)*)))
    };
}
pub(crate) use bail;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        if let Some(log) = self.log() {
            write!(f, "\n{log}")?;
        }
        Ok(())
    }
}

/// The same as `Display`, so that returning the error from `main` prints something readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::from_code(error.0 as u32, "complete a call to the driver")
    }
}
