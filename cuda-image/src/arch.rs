//! Compile targets, and the GPUs that run them.

use crate::error::{Error, Result};
use std::{fmt, str::FromStr};

/// The compute capability of a GPU, such as 8.6.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Capability {
    /// The generation.
    pub major: u32,
    /// The model within the generation.
    pub minor: u32,
}

impl Capability {
    /// The capability `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    pub(crate) const fn from_number(number: u32) -> Self {
        Self::new(number / 10, number % 10)
    }

    /// Embedded GPUs, for which NVIDIA does not promise that another model's cubin runs.
    pub(crate) fn is_tegra(self) -> bool {
        matches!((self.major, self.minor), (5, 3) | (6, 2) | (7, 2) | (8, 7 | 8) | (10, 1))
    }

    /// CUDA 13 renamed 10.1 to 11.0; it was never in the 10.x family.
    fn renamed(self) -> Self {
        if self == Self::new(10, 1) { Self::new(11, 0) } else { self }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.major, self.minor))
    }
}

/// The feature set of an [`Arch`]. A greater suffix is more specific.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[non_exhaustive]
pub enum Suffix {
    /// Only features that every later GPU keeps.
    None,
    /// `f`: also the features of one family, from sm_100.
    Family,
    /// `a`: also the features of exactly one capability, from sm_90.
    Specific,
}

impl Suffix {
    /// The letter, or the empty string.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Family => "f",
            Self::Specific => "a",
        }
    }
}

/// A compile target, such as `sm_86` or `sm_90a`.
///
/// It parses from `86`, `8.6`, `sm_86`, `compute_86`, `90a` and `100f`, in any letter case.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    number: u32,
    suffix: Suffix,
}

impl Arch {
    /// The target `sm_<number><suffix>`, whether or not a toolkit knows it.
    pub const fn new(number: u32, suffix: Suffix) -> Self {
        Self { number, suffix }
    }

    /// The number in the name: 90 for both `sm_90` and `sm_90a`.
    pub fn number(self) -> u32 {
        self.number
    }

    /// The letter after the number.
    pub fn suffix(self) -> Suffix {
        self.suffix
    }

    /// The capability that this target is named after.
    pub fn capability(self) -> Capability {
        Capability::from_number(self.number)
    }

    /// The name of the PTX target, such as `compute_90a`. `Display` gives `sm_90a`.
    pub fn virtual_name(self) -> String {
        format!("compute_{}{}", self.number, self.suffix.as_str())
    }

    /// Whether a cubin for this target can run on `gpu`.
    pub fn cubin_runs_on(self, gpu: Capability) -> bool {
        let own = self.capability();
        match self.suffix {
            _ if own == gpu => true,
            Suffix::Specific => false,
            Suffix::Family => own.major == gpu.major && self.ptx_compiles_for(gpu),
            Suffix::None => own.major == gpu.major && own.minor < gpu.minor && own.renamed() == own,
        }
    }

    /// Whether PTX for this target can be compiled for `gpu`.
    pub fn ptx_compiles_for(self, gpu: Capability) -> bool {
        let (own, other) = (self.capability().renamed(), gpu.renamed());
        match self.suffix {
            Suffix::None => self.capability() <= gpu,
            Suffix::Family => own.major == other.major && own.minor <= other.minor,
            Suffix::Specific => own == other,
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("sm_{}{}", self.number, self.suffix.as_str()))
    }
}

impl fmt::Debug for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let bare = ["sm_", "sm", "compute_"].iter().find_map(|prefix| lower.strip_prefix(prefix)).unwrap_or(&lower);
        let (digits, suffix, first) = match (bare.strip_suffix('a'), bare.strip_suffix('f')) {
            (Some(digits), _) => (digits, Suffix::Specific, 90),
            (_, Some(digits)) => (digits, Suffix::Family, 100),
            _ => (bare, Suffix::None, 0),
        };
        let digits = match digits.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
            _ => digits.to_owned(),
        };
        let number = Some(digits)
            .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
            .and_then(|digits| digits.parse().ok())
            // Below 20, `12` is far more likely to mean 12.0 than the 1.2 of 2008.
            .filter(|number| (20..1000).contains(number))
            .ok_or_else(|| {
                Error::new(format!("`{text}` is not a GPU architecture; write it like `86`, `8.6`, `sm_86` or `90a`"))
            })?;
        if number < first {
            let letter = suffix.as_str();
            return Err(Error::new(format!(
                "`{text}` does not exist: the suffix `{letter}` starts at sm_{first}; write `{number}`"
            )));
        }
        Ok(Self { number, suffix })
    }
}
