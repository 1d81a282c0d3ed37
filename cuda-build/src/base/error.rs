//! The crate's one error type. An [`Error`] holds a message for the user, and a [`Cause`] for the code that gets it.

use std::{fmt, io, path::Path};

/// Why a build failed: what failed, on what, and the remedy. A compiler's output follows on further lines.
#[derive(Clone)]
pub struct Error {
    message: String,
    cause: Cause,
}

/// What the code that gets an error may need to know of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// A compiler refused its input, and will again.
    Rejected,
    /// The step never started, because the build had failed for another reason.
    Abandoned,
    Other,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self::caused(Cause::Other, message)
    }

    pub(crate) fn caused(cause: Cause, message: impl Into<String>) -> Self {
        Self { message: message.into(), cause }
    }

    /// For `map_err`: "cannot `action` `path`: ...".
    pub(crate) fn io<'a>(action: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Self + 'a {
        move |error| Self::new(format!("cannot {action} {}: {error}", path.display()))
    }

    /// The same error, with `remedy` at the end of its first line.
    pub(crate) fn with_remedy(self, remedy: &str) -> Self {
        let (summary, log) = self.message.split_at(self.message.find('\n').unwrap_or(self.message.len()));
        Self { message: format!("{summary}; {remedy}{log}"), ..self }
    }

    pub(crate) fn cause(&self) -> Cause {
        self.cause
    }
}

/// Returns an [`Error`] with a formatted message.
macro_rules! bail {
    ($($format:tt)*) => {
        return Err($crate::base::error::Error::new(format!($($format)*)))
    };
}
pub(crate) use bail;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The same as `Display`, so that returning the error from `main` prints something readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<cuda_image::Error> for Error {
    fn from(error: cuda_image::Error) -> Self {
        Self::new(error.to_string())
    }
}
