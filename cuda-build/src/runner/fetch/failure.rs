//! Why a pinned file was not obtained.

use crate::base::error::Error;

#[derive(Clone)]
pub enum Failure {
    /// It cannot be had, for this reason, and the build may go on in another way.
    Unavailable(String),
    /// The build must stop, as when other bytes came in its place.
    Fatal(Error),
}

impl Failure {
    pub(super) fn mismatch(place: &dyn std::fmt::Display, how: &str) -> Self {
        Self::Fatal(Error::new(format!(
            "{place} is not the file that the crate pins: {how}; check the server, the mirror and any proxy, or set \
             CUDA_BUILD_PREPARED=off to compile instead"
        )))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}
