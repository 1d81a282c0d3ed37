//! One entry of a fatbin: an image as the fatbin stores it, with its header.
//!
//! The header reader makes each [`Entry`]. Its methods report what the header says, and [`Entry::data`] turns the
//! stored payload into the image's own bytes.

use super::{Compression, EntryKind, Flags, compression};
use crate::bytes::{Bytes, until_nul};
use crate::error::{Error, Result};
use crate::{Arch, Image, MAX_ENTRY_BYTES, Version, cubin, elf};
use std::{borrow::Cow, fmt};

/// Where a member lies in its group's decompressed stream.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub group: usize,
    pub offset: u64,
    pub size: u64,
}

/// The bytes of an entry, or of a concatenated group, in the fatbin.
#[derive(Clone, Copy)]
pub(super) struct Storage<'a> {
    /// The header and the padded payload.
    pub bytes: Bytes<'a>,
    /// The payload alone. If it is compressed, this leaves out its padding.
    pub payload: &'a [u8],
    /// The payload's size after decompression.
    pub decompressed_size: u64,
}

/// An image as a [`Fatbin`](crate::Fatbin) stores it, with its header.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub(super) kind: EntryKind,
    pub(super) arch: Arch,
    pub(super) version: Version,
    pub(super) flags: Flags,
    pub(super) identifier: Option<&'a [u8]>,
    pub(super) options: Option<&'a [u8]>,
    /// For a member of a group, this is the storage of the whole group.
    pub(super) storage: Storage<'a>,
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
        let identifier = self.identifier?;
        if identifier.is_empty() {
            return None;
        }
        Some(String::from_utf8_lossy(identifier))
    }

    /// The options for compiling PTX or LTO-IR further.
    pub fn options(&self) -> Option<Cow<'a, str>> {
        // A cubin keeps binary attributes in this field.
        if self.kind == EntryKind::Sass {
            return None;
        }
        let options = self.options?;
        Some(String::from_utf8_lossy(options.trim_ascii()))
    }

    /// The number of the concatenated group that this entry is a member of.
    pub fn group(&self) -> Option<usize> {
        self.member.map(|member| member.group)
    }

    /// The bytes that the payload takes in the file. For a member of a group, those of the whole group.
    pub fn stored_size(&self) -> usize {
        self.storage.payload.len()
    }

    /// The size after decompression as the header states it, which may include padding.
    pub fn size(&self) -> u64 {
        match self.member {
            Some(member) => member.size,
            None => self.storage.decompressed_size,
        }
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
        let stream = self.decompressed_payload(limit)?;
        // The header reader has checked that a member lies within the stream.
        let start = self.member.map_or(0, |member| member.offset as usize);
        let padded = &stream[start..start + self.size() as usize];
        let end = start + self.unpadded_length(padded)?;
        match stream {
            Cow::Borrowed(stream) => Ok(Cow::Borrowed(&stream[start..end])),
            Cow::Owned(mut stream) => {
                stream.truncate(end);
                stream.drain(..start);
                Ok(Cow::Owned(stream))
            }
        }
    }

    /// The whole payload, with its padding. For a member of a group, it holds the other members too.
    fn decompressed_payload(&self, limit: usize) -> Result<Cow<'a, [u8]>> {
        if self.flags.is_opaque() {
            return Err(self.unreadable("only NVIDIA's tools can decode it"));
        }
        let method = self.flags.compression();
        if method == Compression::None {
            return Ok(Cow::Borrowed(self.storage.payload));
        }
        let size = self.storage.decompressed_size;
        if size > limit as u64 {
            return Err(self.unreadable(&format!("it decompresses to {size} bytes, over the limit of {limit}")));
        }
        match compression::decompress(method, self.storage.payload, size as usize) {
            Some(data) => Ok(Cow::Owned(data)),
            None => Err(self.unreadable("its compressed data is damaged")),
        }
    }

    /// The length of the image at the start of `padded`.
    fn unpadded_length(&self, padded: &[u8]) -> Result<usize> {
        match self.kind {
            EntryKind::Ptx | EntryKind::RELOCATABLE_PTX => Ok(until_nul(padded).len()),
            EntryKind::Sass => cubin::length(padded).map_err(|error| self.unreadable(&error.to_string())),
            _ => Ok(padded.len()),
        }
    }

    fn unreadable(&self, reason: &str) -> Error {
        Error::at(self.storage.bytes.base, format!("cannot read the {} entry: {reason}", self.image()))
    }

    /// Whether the code must be linked before it can be loaded. To tell, a cubin is decompressed.
    pub fn is_relocatable(&self) -> Result<bool> {
        match self.kind {
            EntryKind::Sass => Ok(elf::is_relocatable(&self.data()?)),
            EntryKind::LtoIr => Ok(true),
            _ => {
                let options = self.options().unwrap_or_default();
                Ok(options.split(' ').any(|option| option == "--compile-only" || option == "-c"))
            }
        }
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} bytes)", self.image(), self.size())
    }
}
