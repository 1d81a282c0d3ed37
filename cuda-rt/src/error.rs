//! The one error type of this crate.
//!
//! An [`Error`] is made from a message, or from a result code of the driver's and the action that failed. It gives the
//! user one line of text, an [`ErrorKind`] to match on, and the log of the driver's compiler if there is one.

use crate::driver::{self, Driver, ResultCode};
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

/// The end of the message for a driver that is not initialised, although `cuInit` has been called.
pub(crate) const AFTER_FORK: &str =
    "; a process that was made by `fork` cannot use CUDA if its parent had, so fork first, or start it with `exec`";

/// The end of the message for a fault whose kernel is not known.
pub(crate) const TO_FIND_A_FAULT: &str = "; to find which, build and run with CUDA_KERNEL_DEBUG=1";

/// Any error that can be the source of ours.
pub(crate) type Source = Box<dyn std::error::Error + Send + Sync>;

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
    /// A safe `call` was refused, because its contract does not hold.
    Contract,
    /// A host function returned a failure of its own. The error's `source` is what the crate has made of it.
    Status,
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
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

// An error never changes, and lends its source only to be read.
impl UnwindSafe for Details {}
impl RefUnwindSafe for Details {}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, message: message.to_string(), code: None, log: None, source: None }))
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
            ResultCode::NOT_INITIALIZED => (ErrorKind::Driver, AFTER_FORK),
            other if other.is_fault() => (ErrorKind::Driver, "; a kernel has faulted in this context"),
            other if other.is_capture_error() => {
                (ErrorKind::Driver, "; capture on a created stream with `cuda_rt::capture`")
            }
            _ => (ErrorKind::Driver, ""),
        };
        let description = driver::describe(code);
        let advice = if ResultCode(code).is_fault() { TO_FIND_A_FAULT } else { "" };
        let error = Self::new(kind, format_args!("cannot {action}: {description}{remedy}{advice}")).with_code(code);
        error.with_source(Box::new(Self::new(kind, description).with_code(code)))
    }

    pub(crate) fn with_source(mut self, source: Source) -> Self {
        self.0.source = Some(source.into());
        self
    }

    /// What [`with_source`](Self::with_source) was given.
    pub(crate) fn stored_source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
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
        return Err($crate::error::Error::new($crate::error::ErrorKind::$kind, format_args!($($format)*)))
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

/// The source of a failure that the driver has reported is an [`Error`] with only the driver's words.
#[cfg(not(feature = "cudarc"))]
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.stored_source()
    }
}

impl ResultCode {
    /// Fails with "cannot `action`: ..." unless this is success.
    #[inline]
    pub fn check(self, action: impl fmt::Display) -> Result<()> {
        if self.is_success() { Ok(()) } else { Err(Error::from_code(self.0, action)) }
    }
}

/// The driver, or the error that there is none.
#[inline]
pub fn driver() -> Result<&'static Driver> {
    driver::open().map_err(|unusable| Error::new(ErrorKind::NoDriver, unusable))
}
