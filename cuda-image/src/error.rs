//! The error that every reader and parser in this crate returns: a message and, where it is known, a byte offset.

use std::fmt;

/// Input that could not be read: what is wrong with it and, for binary input, where.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Error {
    message: String,
    offset: Option<usize>,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), offset: None }
    }

    pub(crate) fn at(offset: usize, message: impl Into<String>) -> Self {
        Self { message: message.into(), offset: Some(offset) }
    }

    /// The byte offset of the fault, counted from the start of the fatbin, section or PTX text being read.
    pub fn offset(&self) -> Option<usize> {
        self.offset
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(offset) = self.offset {
            write!(f, " (at byte {offset})")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
