//! The reason for which an incremental build compiles a whole file.

use crate::base::error::Error;
use crate::syntax::ptx::Unknown;

/// Why the whole file is compiled, as the end of a sentence about it.
#[derive(Debug)]
pub struct Doubt(pub String);

impl Doubt {
    pub fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

impl From<Unknown> for Doubt {
    fn from(Unknown(reason): Unknown) -> Self {
        Self(reason)
    }
}

/// A whole compile then reports the error, if it is the source's.
impl From<Error> for Doubt {
    fn from(error: Error) -> Self {
        Self::new(format!("a step has failed: {}", error.to_string().lines().next().unwrap_or_default()))
    }
}
