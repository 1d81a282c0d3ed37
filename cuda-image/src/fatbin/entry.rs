use super::{Compression, Flags, compression};
use crate::bytes::until_nul;
use crate::error::{Error, Result};
use crate::{Arch, Image, MAX_ENTRY_BYTES, Version, cubin};
use std::{borrow::Cow, fmt};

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
    pub(crate) const RELOCATABLE_PTX: Self = Self::Other(0x40);

    pub(super) fn from_code(code: u16) -> Self {
        match code {
            1 => Self::Ptx,
            2 => Self::Sass,
            8 => Self::LtoIr,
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

/// Where a member lies in its group's decompressed stream.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub group: usize,
    pub offset: u64,
    pub size: u64,
}

/// One image in a [`Fatbin`](crate::Fatbin).
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub(super) kind: EntryKind,
    pub(super) arch: Arch,
    pub(super) version: Version,
    pub(super) flags: Flags,
    pub(super) identifier: Option<&'a [u8]>,
    pub(super) options: Option<&'a [u8]>,
    pub(super) offset: usize,
    // For a member of a group, these three describe the whole group.
    pub(super) stored: &'a [u8],
    pub(super) payload: &'a [u8],
    pub(super) size: u64,
    pub(super) member: Option<Member>,
}

impl<'a> Entry<'a> {
    /// What the entry holds.
    pub fn kind(&self) -> EntryKind {
        self.kind
    }

    /// The target, with its suffix.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// The payload's format version. For PTX, this is the ISA version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The flags. A member of a group reports its group's compression.
    pub fn flags(&self) -> Flags {
        self.flags
    }

    /// The source's name, which nvcc records with `-G` or `-lineinfo`.
    pub fn identifier(&self) -> Option<Cow<'a, str>> {
        self.identifier.filter(|text| !text.is_empty()).map(String::from_utf8_lossy)
    }

    /// The options for compiling PTX or LTO-IR further.
    pub fn options(&self) -> Option<Cow<'a, str>> {
        // A cubin keeps binary attributes in this field.
        self.options.filter(|_| self.kind != EntryKind::Sass).map(|text| String::from_utf8_lossy(text.trim_ascii()))
    }

    /// The number of the concatenated group that this entry is a member of.
    pub fn group(&self) -> Option<usize> {
        self.member.map(|member| member.group)
    }

    /// The bytes that the payload takes in the file. For a member of a group, those of the whole group.
    pub fn stored_size(&self) -> usize {
        self.payload.len()
    }

    /// The size after decompression as the header states it, which may include padding.
    pub fn size(&self) -> u64 {
        self.member.map_or(self.size, |member| member.size)
    }

    /// What [`select`](crate::select) needs to know of this entry.
    pub fn image(&self) -> Image {
        Image::new(self.kind, self.arch, self.version)
    }

    /// The payload, decompressed: PTX without its NUL, a cubin without padding.
    ///
    /// Fails if it is [opaque](Flags::is_opaque), damaged, or larger than [`MAX_ENTRY_BYTES`].
    pub fn data(&self) -> Result<Cow<'a, [u8]>> {
        self.data_with_limit(MAX_ENTRY_BYTES)
    }

    /// Like [`data`](Self::data), decompressing at most `limit` bytes.
    pub fn data_with_limit(&self, limit: usize) -> Result<Cow<'a, [u8]>> {
        let fail = |why: &str| Error::at(self.offset, format!("cannot read the {} entry: {why}", self.image()));
        let method = self.flags.compression();
        let data = if self.flags.is_opaque() {
            return Err(fail("only NVIDIA's tools can decode it"));
        } else if method == Compression::None {
            Cow::Borrowed(self.payload)
        } else if self.size > limit as u64 {
            return Err(fail(&format!("it decompresses to {} bytes, over the limit of {limit}", self.size)));
        } else {
            let data = compression::decompress(method, self.payload, self.size as usize);
            Cow::Owned(data.ok_or_else(|| fail("its compressed data is damaged"))?)
        };
        // The header reader has checked that a member lies within the stream.
        let start = self.member.map_or(0, |member| member.offset as usize);
        let padded = &data[start..start + self.size() as usize];
        let end = start
            + match self.kind {
                EntryKind::Ptx | EntryKind::RELOCATABLE_PTX => until_nul(padded).len(),
                EntryKind::Sass => cubin::length(padded).map_err(|error| fail(&error.to_string()))?,
                _ => padded.len(),
            };
        Ok(match data {
            Cow::Borrowed(data) => Cow::Borrowed(&data[start..end]),
            Cow::Owned(mut data) => {
                data.truncate(end);
                data.drain(..start);
                Cow::Owned(data)
            }
        })
    }

    /// Whether the code must be linked before it can be loaded. To tell, a cubin is decompressed.
    pub fn is_relocatable(&self) -> Result<bool> {
        Ok(match self.kind {
            EntryKind::Sass => cubin::is_relocatable(&self.data()?),
            EntryKind::LtoIr => true,
            _ => self.options().is_some_and(|options| options.split(' ').any(|o| o == "--compile-only" || o == "-c")),
        })
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} bytes)", self.image(), self.size())
    }
}
