//! The reader of entry headers.
//!
//! It takes the bytes that follow a fatbin's own header and gives an [`Entry`] for each image. Most entries have a
//! header and a payload of their own. A *concatenated group* stores several images as one stream, and its header has a
//! table with a header for each member.

use super::entry::{Member, Storage};
use super::{Compression, Entry, EntryKind, Flags};
use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::{Arch, MAX_ENTRIES, Version};

/// The size of the part that every header has. Its strings come after that.
const FIXED_BYTES: u64 = 64;
const HEADER_ALIGNMENT: u64 = 8;
/// The code in the kind field of a concatenated group.
const KIND_GROUP: u16 = 0x100;

/// The offsets of the fields of an entry's header.
mod field {
    pub const KIND: u64 = 0x00;
    pub const HEADER_SIZE: u64 = 0x04;
    /// A member of a group has its offset in the decompressed stream in place of a header size.
    pub const MEMBER_OFFSET: u64 = HEADER_SIZE;
    pub const STORED_SIZE: u64 = 0x08;
    pub const COMPRESSED_SIZE: u64 = 0x10;
    /// Holds the offset of the options' descriptor, or 0.
    pub const OPTIONS: u64 = 0x14;
    /// A group has the offset of its member table in place of options.
    pub const MEMBER_TABLE: u64 = OPTIONS;
    pub const MINOR_VERSION: u64 = 0x18;
    pub const MAJOR_VERSION: u64 = 0x1A;
    pub const ARCH: u64 = 0x1C;
    /// Holds the identifier's descriptor itself.
    pub const IDENTIFIER: u64 = 0x20;
    pub const FLAGS: u64 = 0x28;
    pub const DECOMPRESSED_SIZE: u64 = 0x38;
}

/// The offsets within a string's descriptor, which tells where in the header the string lies.
mod descriptor {
    pub const OFFSET: u64 = 0;
    pub const LENGTH: u64 = 4;
}

/// The offsets within a group's member table.
mod member_table {
    pub const COUNT: u64 = 0;
    pub const SIZE: u64 = 4;
    pub const FIRST_HEADER: u64 = 8;
}

/// Collects the entries of one fatbin.
#[derive(Default)]
pub(super) struct EntryReader<'a> {
    pub entries: Vec<Entry<'a>>,
    groups_read: usize,
}

impl<'a> EntryReader<'a> {
    /// Reads the entry or group at the start of `input`, and returns what follows it.
    pub fn read(&mut self, input: Bytes<'a>) -> Result<Bytes<'a>> {
        let header_size = input.u32(field::HEADER_SIZE)?;
        let header = input.slice(0, header_size.into(), "an entry's header")?;
        // Check that the header has room for all of its fixed fields.
        header.slice(0, FIXED_BYTES, "an entry's header")?;

        let flags = Flags(header.u64(field::FLAGS)?);
        let storage = read_storage(input, header, flags)?;
        if header.u16(field::KIND)? == KIND_GROUP {
            self.read_group(header, flags, storage)?;
        } else {
            self.push(parse_header(header, storage)?.entry)?;
        }
        input.skip(storage.bytes.len(), "the next entry")
    }

    fn read_group(&mut self, header: Bytes<'a>, group_flags: Flags, storage: Storage<'a>) -> Result<()> {
        let table_offset = u64::from(header.u32(field::MEMBER_TABLE)?);
        let table_size = header.u32(table_offset + member_table::SIZE)?;
        let table = header.slice(table_offset, table_size.into(), "a group's member table")?;
        let mut rest = table.skip(member_table::FIRST_HEADER, "a group's member table")?;
        for _ in 0..table.u32(member_table::COUNT)? {
            rest.slice(0, FIXED_BYTES, "a group member's header")?;
            let ParsedHeader { mut entry, header_size } = parse_header(rest, storage)?;

            let offset = u64::from(rest.u32(field::MEMBER_OFFSET)?);
            let size = rest.u64(field::STORED_SIZE)?;
            let lies_in_stream = offset.checked_add(size).is_some_and(|end| end <= storage.decompressed_size);
            if !lies_in_stream {
                return Err(Error::at(rest.base, "a member lies outside its group; the file is damaged"));
            }
            entry.flags = entry.flags.with_compression_of(group_flags);
            entry.member = Some(Member { group: self.groups_read, offset, size });
            self.push(entry)?;

            rest = rest.skip(header_size.min(rest.len()), "a group's member table")?;
        }
        self.groups_read += 1;
        Ok(())
    }

    fn push(&mut self, entry: Entry<'a>) -> Result<()> {
        if self.entries.len() == MAX_ENTRIES {
            let message = format!("the fatbin has more than the limit of {MAX_ENTRIES} entries");
            return Err(Error::at(entry.storage.bytes.base, message));
        }
        self.entries.push(entry);
        Ok(())
    }
}

/// Finds the payload that follows `header`, which is at the start of `input`.
fn read_storage<'a>(input: Bytes<'a>, header: Bytes<'a>, flags: Flags) -> Result<Storage<'a>> {
    let stored_size = header.u64(field::STORED_SIZE)?;
    let padded = input.slice(header.len(), stored_size, "an entry's payload")?;
    let bytes = input.slice(0, header.len() + stored_size, "an entry")?;
    if flags.compression() == Compression::None {
        return Ok(Storage { bytes, payload: padded.data, decompressed_size: stored_size });
    }
    let compressed_size = header.u32(field::COMPRESSED_SIZE)?;
    let compressed = padded.slice(0, compressed_size.into(), "an entry's compressed payload")?;
    let decompressed_size = header.u64(field::DECOMPRESSED_SIZE)?;
    Ok(Storage { bytes, payload: compressed.data, decompressed_size })
}

struct ParsedHeader<'a> {
    entry: Entry<'a>,
    /// The size up to the end of the last string, with padding. A member of a group records this nowhere.
    header_size: u64,
}

fn parse_header<'a>(header: Bytes<'a>, storage: Storage<'a>) -> Result<ParsedHeader<'a>> {
    let mut strings = HeaderStrings { header, end: FIXED_BYTES };
    let identifier = strings.read(field::IDENTIFIER)?;
    let options = match header.u32(field::OPTIONS)? {
        0 => None,
        descriptor_offset => strings.read(descriptor_offset.into())?,
    };

    let kind = EntryKind::from_code(header.u16(field::KIND)?);
    let flags = Flags(header.u64(field::FLAGS)?);
    let arch = Arch::new(header.u32(field::ARCH)?, flags.suffix());
    let major = header.u16(field::MAJOR_VERSION)?;
    let minor = header.u16(field::MINOR_VERSION)?;
    let version = Version::new(major.into(), minor.into());

    let entry = Entry { kind, arch, version, flags, identifier, options, storage, member: None };
    Ok(ParsedHeader { entry, header_size: strings.end.next_multiple_of(HEADER_ALIGNMENT) })
}

/// Reads the strings of one header, and keeps track of how far they reach.
struct HeaderStrings<'a> {
    header: Bytes<'a>,
    end: u64,
}

impl<'a> HeaderStrings<'a> {
    /// The string whose descriptor is at this offset, or `None` if the descriptor points nowhere.
    fn read(&mut self, descriptor_offset: u64) -> Result<Option<&'a [u8]>> {
        let offset = u64::from(self.header.u32(descriptor_offset + descriptor::OFFSET)?);
        let length = u64::from(self.header.u32(descriptor_offset + descriptor::LENGTH)?);
        if offset == 0 {
            return Ok(None);
        }
        let end_of_nul = offset + length + 1;
        self.end = self.end.max(end_of_nul);
        let string = self.header.slice(offset, length, "a string in an entry's header")?;
        Ok(Some(string.data))
    }
}
