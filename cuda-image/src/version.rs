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
        match (self.major, self.minor) {
            // CUDA 12.6 brought no ISA of its own.
            (8, minor @ 6..) => Version::new(12, minor.saturating_add(1)),
            (major, minor) => Version::new(major.saturating_add(4), minor),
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
        text.trim()
            .split_once('.')
            .and_then(|(major, minor)| Some(Self::new(major.parse().ok()?, minor.parse().ok()?)))
            .ok_or_else(|| Error::new(format!("`{text}` is not a version; write it like `12.4`")))
    }
}
