//! The fatbin container: a 16-byte header, and then entries back to back.
//!
//! [`Fatbin::parse`] takes the bytes of a fatbin and gives its entries, which borrow from those bytes. In the other
//! direction, [`container`] takes stored entries and gives the bytes of a new fatbin.

mod compression;
mod entry;
mod flags;
mod header;
mod kind;

pub use entry::Entry;
pub use flags::{Compression, Flags, Host};
pub use kind::EntryKind;

use crate::bytes::Bytes;
use crate::error::{Error, Result};
use std::fmt;

pub(crate) const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const FORMAT_VERSION: u16 = 1;
const HEADER_BYTES: u16 = 16;

/// The offsets of the fields that follow the magic number in the fatbin's header.
mod field {
    pub const VERSION: u64 = 4;
    pub const HEADER_SIZE: u64 = 6;
    pub const ENTRIES_SIZE: u64 = 8;
}

/// One fatbin, borrowed from its bytes. Parsing reads the headers and decompresses nothing.
#[derive(Clone)]
pub struct Fatbin<'a> {
    bytes: &'a [u8],
    entries: Vec<Entry<'a>>,
}

impl<'a> Fatbin<'a> {
    /// Reads the fatbin at the start of `bytes`. [`find_fatbins`](crate::find_fatbins) reads several.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Self::read(Bytes::new(bytes))
    }

    pub(crate) fn read(input: Bytes<'a>) -> Result<Self> {
        if !input.data.starts_with(&MAGIC) {
            return Err(Error::at(input.base, "not a fatbin: it does not start with the bytes 50 ED 55 BA"));
        }
        let version = input.u16(field::VERSION)?;
        let header_size = input.u16(field::HEADER_SIZE)?;
        if version != FORMAT_VERSION || header_size < HEADER_BYTES {
            let message = format!("fatbin version {version} with a {header_size}-byte header is not supported");
            return Err(Error::at(input.base + field::VERSION as usize, message));
        }
        let entries_size = input.u64(field::ENTRIES_SIZE)?;
        let mut rest = input.slice(header_size.into(), entries_size, "the fatbin's list of entries")?;
        let bytes = &input.data[..usize::from(header_size) + rest.data.len()];
        let mut reader = header::EntryReader::default();
        while rest.len() > 0 {
            rest = reader.read(rest)?;
        }
        Ok(Self { bytes, entries: reader.entries })
    }

    /// The entries in file order. Members of a concatenated group are listed one by one.
    pub fn entries(&self) -> &[Entry<'a>] {
        &self.entries
    }

    /// The bytes of this fatbin, without whatever followed it in the input.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }
}

impl fmt::Debug for Fatbin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.entries).finish()
    }
}

/// An entry's header and payload as stored. A member of a group has none of its own.
pub fn entry_bytes<'a>(entry: &Entry<'a>) -> Option<&'a [u8]> {
    if entry.member.is_some() {
        return None;
    }
    Some(entry.storage.bytes.data)
}

/// The header of a fatbin whose stored entries have this many bytes.
pub fn container_header(size: usize) -> Vec<u8> {
    let mut header = Vec::with_capacity(HEADER_BYTES.into());
    header.extend_from_slice(&MAGIC);
    header.extend_from_slice(&FORMAT_VERSION.to_le_bytes());
    header.extend_from_slice(&HEADER_BYTES.to_le_bytes());
    header.extend_from_slice(&(size as u64).to_le_bytes());
    header
}

/// A fatbin of these stored entries.
pub fn container(entries: &[&[u8]]) -> Vec<u8> {
    let size = entries.iter().map(|entry| entry.len()).sum();
    let mut fatbin = container_header(size);
    fatbin.reserve_exact(size);
    for entry in entries {
        fatbin.extend_from_slice(entry);
    }
    fatbin
}
