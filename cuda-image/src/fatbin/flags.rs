use crate::Suffix;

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
    pub(super) const COMPRESSION: u64 = 0xF000;

    fn has(self, bits: u64) -> bool {
        self.0 & bits != 0
    }

    /// All the bits, known or not.
    pub fn bits(self) -> u64 {
        self.0
    }

    /// Whether the code uses 64-bit addresses.
    pub fn is_64_bit(self) -> bool {
        self.has(0x1)
    }

    /// Whether the code was built with `-G`.
    pub fn has_debug_info(self) -> bool {
        self.has(0x2)
    }

    /// Whether the producer is marked as CUDA. Current nvcc leaves this clear.
    pub fn is_cuda_producer(self) -> bool {
        self.has(0x4)
    }

    /// The host system, if one is recorded.
    pub fn host(self) -> Option<Host> {
        let hosts = [(0x10, Host::Linux), (0x20, Host::Mac), (0x40, Host::Windows)];
        hosts.into_iter().find(|(bit, _)| self.has(*bit)).map(|(_, host)| host)
    }

    /// How the payload is compressed.
    pub fn compression(self) -> Compression {
        match self.0 & Self::COMPRESSION {
            0 => Compression::None,
            0x2000 => Compression::Lz4,
            0x8000 => Compression::Zstandard,
            _ => Compression::Other,
        }
    }

    /// Whether only NVIDIA's tools can decode the payload, as with compressed LTO-IR.
    pub fn is_opaque(self) -> bool {
        self.has(0x1_0000) || self.compression() == Compression::Other
    }

    pub(super) fn suffix(self) -> Suffix {
        match (self.has(0x10_0000), self.has(0x20_0000)) {
            (true, _) => Suffix::Specific,
            (_, true) => Suffix::Family,
            _ => Suffix::None,
        }
    }
}
