//! The flags in a fatbin entry's header.
//!
//! [`Flags`] wraps the 64 bits as they are stored, and tells what they mean: how the payload is compressed, which host
//! it was built for, and so on.

use crate::Suffix;

const ADDRESSES_64_BIT: u64 = 0x1;
const DEBUG_INFO: u64 = 0x2;
const PRODUCER_CUDA: u64 = 0x4;
const HOST_LINUX: u64 = 0x10;
const HOST_MAC: u64 = 0x20;
const HOST_WINDOWS: u64 = 0x40;
const COMPRESSION_MASK: u64 = 0xF000;
const COMPRESSION_LZ4: u64 = 0x2000;
const COMPRESSION_ZSTANDARD: u64 = 0x8000;
const OPAQUE: u64 = 0x1_0000;
const ARCH_SPECIFIC: u64 = 0x10_0000;
const FAMILY_SPECIFIC: u64 = 0x20_0000;

/// How a payload is compressed.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Compression {
    /// Stored as it is.
    None,
    /// One raw LZ4 block.
    Lz4,
    /// One Zstandard frame. The driver reads these from CUDA 12.4.
    Zstandard,
    /// A method that this crate cannot undo.
    Other,
}

/// The operating system that an entry was built for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Host {
    /// Linux.
    Linux,
    /// macOS.
    Mac,
    /// Windows.
    Windows,
}

/// The flags of a fatbin entry.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Flags(pub(super) u64);

impl Flags {
    fn has(self, bits: u64) -> bool {
        self.0 & bits != 0
    }

    /// All the bits, known or not.
    pub fn bits(self) -> u64 {
        self.0
    }

    /// Whether the code uses 64-bit addresses.
    pub fn is_64_bit(self) -> bool {
        self.has(ADDRESSES_64_BIT)
    }

    /// Whether the code was built with `-G`.
    pub fn has_debug_info(self) -> bool {
        self.has(DEBUG_INFO)
    }

    /// Whether the producer is marked as CUDA. Current nvcc leaves this clear.
    pub fn is_cuda_producer(self) -> bool {
        self.has(PRODUCER_CUDA)
    }

    /// The host system, if one is recorded.
    pub fn host(self) -> Option<Host> {
        if self.has(HOST_LINUX) {
            Some(Host::Linux)
        } else if self.has(HOST_MAC) {
            Some(Host::Mac)
        } else if self.has(HOST_WINDOWS) {
            Some(Host::Windows)
        } else {
            None
        }
    }

    /// How the payload is compressed.
    pub fn compression(self) -> Compression {
        match self.0 & COMPRESSION_MASK {
            0 => Compression::None,
            COMPRESSION_LZ4 => Compression::Lz4,
            COMPRESSION_ZSTANDARD => Compression::Zstandard,
            _ => Compression::Other,
        }
    }

    /// Whether only NVIDIA's tools can decode the payload, as with compressed LTO-IR.
    pub fn is_opaque(self) -> bool {
        self.has(OPAQUE) || self.compression() == Compression::Other
    }

    /// The suffix of the entry's target. The header's architecture field holds only the number.
    pub(super) fn suffix(self) -> Suffix {
        if self.has(ARCH_SPECIFIC) {
            Suffix::Specific
        } else if self.has(FAMILY_SPECIFIC) {
            Suffix::Family
        } else {
            Suffix::None
        }
    }

    /// These flags, with the compression of `other` in place of their own.
    pub(super) fn with_compression_of(self, other: Self) -> Self {
        let kept = self.0 & !COMPRESSION_MASK;
        let compression = other.0 & COMPRESSION_MASK;
        Self(kept | compression)
    }
}
