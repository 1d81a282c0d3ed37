//! Compile targets, and the GPUs that run them.
//!
//! An [`Arch`] is what code is compiled for, and is parsed from text such as `sm_90a`. A [`Capability`] is what a GPU
//! reports of itself. Given one of each, this module tells whether a cubin runs and whether PTX compiles.

use crate::error::{Error, Result};
use std::{fmt, ops::Range, str::FromStr};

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

    /// The capability that a target's number stands for: 8.6 for 86.
    pub(crate) const fn from_number(number: u32) -> Self {
        Self::new(number / 10, number % 10)
    }

    /// Embedded GPUs, for which NVIDIA does not promise that another model's cubin runs.
    #[doc(hidden)]
    pub fn is_tegra(self) -> bool {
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

    /// The number of the oldest target that can have this suffix.
    fn first_number(self) -> u32 {
        match self {
            Self::None => 0,
            Self::Family => 100,
            Self::Specific => 90,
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
        if own == gpu {
            return true;
        }
        if own.major != gpu.major {
            return false;
        }
        match self.suffix {
            Suffix::Specific => false,
            Suffix::Family => self.ptx_compiles_for(gpu),
            Suffix::None => {
                let belongs_to_generation = own.renamed() == own;
                belongs_to_generation && own.minor < gpu.minor
            }
        }
    }

    /// Whether PTX for this target can be compiled for `gpu`.
    pub fn ptx_compiles_for(self, gpu: Capability) -> bool {
        let own = self.capability().renamed();
        let other = gpu.renamed();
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
        let (digits, suffix) = split_suffix(without_prefix(&lower));
        let Some(number) = parse_number(digits) else {
            let message = format!("`{text}` is not a GPU architecture; write it like `86`, `8.6`, `sm_86` or `90a`");
            return Err(Error::new(message));
        };
        let first = suffix.first_number();
        if number < first {
            let letter = suffix.as_str();
            return Err(Error::new(format!(
                "`{text}` does not exist: the suffix `{letter}` starts at sm_{first}; write `{number}`"
            )));
        }
        Ok(Self { number, suffix })
    }
}

fn without_prefix(name: &str) -> &str {
    for prefix in ["sm_", "sm", "compute_"] {
        if let Some(rest) = name.strip_prefix(prefix) {
            return rest;
        }
    }
    name
}

/// Splits `90a` into `90` and its suffix.
fn split_suffix(name: &str) -> (&str, Suffix) {
    if let Some(digits) = name.strip_suffix('a') {
        (digits, Suffix::Specific)
    } else if let Some(digits) = name.strip_suffix('f') {
        (digits, Suffix::Family)
    } else {
        (name, Suffix::None)
    }
}

/// Reads `86` or `8.6` as 86.
fn parse_number(text: &str) -> Option<u32> {
    // Below 20, `12` is far more likely to mean 12.0 than the 1.2 of 2008.
    const PLAUSIBLE: Range<u32> = 20..1000;

    let digits = match text.split_once('.') {
        Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
        _ => text.to_owned(),
    };
    // `parse` alone would accept a leading `+`.
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let number = digits.parse().ok()?;
    PLAUSIBLE.contains(&number).then_some(number)
}
