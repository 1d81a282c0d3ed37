//! Version numbers such as `12.4`. They are parsed from text, compared, and printed in the same form.

use crate::error::{Error, Result};
use std::{fmt, str::FromStr};

/// A `major.minor` version: of a CUDA release, a driver, the PTX ISA or a fatbin entry.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Version {
    /// The number before the dot.
    pub major: u32,
    /// The number after the dot.
    pub minor: u32,
}

impl Version {
    /// The version `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// The oldest CUDA driver that compiles this version of the PTX ISA.
    pub(crate) fn driver_for_ptx(self) -> Version {
        // PTX 8.0 came with CUDA 12.0, and PTX 9.0 with CUDA 13.0.
        const CUDA_MAJOR_LEAD: u32 = 4;

        let major = self.major.saturating_add(CUDA_MAJOR_LEAD);
        if self.major == 8 && self.minor >= 6 {
            // CUDA 12.6 brought no ISA of its own.
            Version::new(major, self.minor.saturating_add(1))
        } else {
            Version::new(major, self.minor)
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.major, self.minor))
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = || Error::new(format!("`{text}` is not a version; write it like `12.4`"));
        let (major, minor) = text.trim().split_once('.').ok_or_else(invalid)?;
        let major = major.parse().map_err(|_| invalid())?;
        let minor = minor.parse().map_err(|_| invalid())?;
        Ok(Self::new(major, minor))
    }
}
