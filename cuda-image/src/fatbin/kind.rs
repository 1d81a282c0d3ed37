//! What an entry of a fatbin holds.

use std::fmt;

// The codes in the kind field of an entry's header.
const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;
const KIND_LTO_IR: u16 = 8;
const KIND_RELOCATABLE_PTX: u16 = 0x40;

/// What an entry holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum EntryKind {
    /// PTX text, which the driver compiles at load.
    Ptx,
    /// A cubin: machine code in an ELF file.
    Sass,
    /// The input of link-time optimisation.
    LtoIr,
    /// Anything else, by its code in the file.
    Other(u16),
}

impl EntryKind {
    /// The PTX of a host object, which `fatbinary` can wrap from CUDA 13.5.
    pub(crate) const RELOCATABLE_PTX: Self = Self::Other(KIND_RELOCATABLE_PTX);

    pub(super) fn from_code(code: u16) -> Self {
        match code {
            KIND_PTX => Self::Ptx,
            KIND_CUBIN => Self::Sass,
            KIND_LTO_IR => Self::LtoIr,
            other => Self::Other(other),
        }
    }
}

impl fmt::Display for EntryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Ptx => f.pad("PTX"),
            Self::Sass => f.pad("cubin"),
            Self::LtoIr => f.pad("LTO-IR"),
            Self::RELOCATABLE_PTX => f.pad("relocatable PTX"),
            Self::Other(code) => f.pad(&format!("kind {code:#x}")),
        }
    }
}
