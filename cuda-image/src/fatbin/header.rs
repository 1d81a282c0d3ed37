//! Entry headers, and the member tables of concatenated groups.

use super::entry::Member;
use super::{Compression, Entry, EntryKind, Flags};
use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::{Arch, MAX_ENTRIES, Version};

const FIXED_BYTES: u64 = 64;
const GROUP_KIND: u16 = 0x100;

// Offsets within an entry header.
const HEADER_SIZE: u64 = 0x04;
const STORED_SIZE: u64 = 0x08;
const COMPRESSED_SIZE: u64 = 0x10;
const OPTIONS: u64 = 0x14;
const MINOR: u64 = 0x18;
const MAJOR: u64 = 0x1A;
const ARCH: u64 = 0x1C;
const IDENTIFIER: u64 = 0x20;
const FLAGS: u64 = 0x28;
const DECOMPRESSED_SIZE: u64 = 0x38;

#[derive(Default)]
pub(super) struct Reader<'a> {
    pub entries: Vec<Entry<'a>>,
    groups: usize,
}

impl<'a> Reader<'a> {
    /// Reads the entry or group at the start of `input`, and returns what follows it.
    pub fn read(&mut self, input: Bytes<'a>) -> Result<Bytes<'a>> {
        let header = input.slice(0, input.u32(HEADER_SIZE)?.into(), "an entry's header")?;
        header.slice(0, FIXED_BYTES, "an entry's header")?;
        let mut payload = input.slice(header.len(), header.u64(STORED_SIZE)?, "an entry's payload")?;
        let stored = input.slice(0, header.len() + payload.len(), "an entry")?;
        let flags = Flags(header.u64(FLAGS)?);
        let mut size = payload.len();
        if flags.compression() != Compression::None {
            payload = payload.slice(0, header.u32(COMPRESSED_SIZE)?.into(), "an entry's compressed payload")?;
            size = header.u64(DECOMPRESSED_SIZE)?;
        }
        let body = Body { stored, payload: payload.data, size };
        if header.u16(0)? == GROUP_KIND {
            self.read_group(header, flags, body)?;
        } else {
            self.push(describe(header, body)?.0)?;
        }
        input.skip(stored.len(), "the next entry")
    }

    fn read_group(&mut self, header: Bytes<'a>, flags: Flags, body: Body<'a>) -> Result<()> {
        let start = header.u32(OPTIONS)?.into();
        let table = header.slice(start, header.u32(start + 4)?.into(), "a group's member table")?;
        let mut rest = table.skip(8, "a group's member table")?;
        for _ in 0..table.u32(0)? {
            rest.slice(0, FIXED_BYTES, "a group member's header")?;
            let (mut entry, header_len) = describe(rest, body)?;
            // A member's header size field holds its offset in the decompressed stream.
            let (offset, size) = (u64::from(rest.u32(HEADER_SIZE)?), rest.u64(STORED_SIZE)?);
            if offset.checked_add(size).is_none_or(|end| end > body.size) {
                return Err(Error::at(rest.base, "a member lies outside its group; the file is damaged"));
            }
            entry.flags = Flags(entry.flags.0 & !Flags::COMPRESSION | flags.0 & Flags::COMPRESSION);
            entry.member = Some(Member { group: self.groups, offset, size });
            self.push(entry)?;
            rest = rest.skip(header_len.min(rest.len()), "a group's member table")?;
        }
        self.groups += 1;
        Ok(())
    }

    fn push(&mut self, entry: Entry<'a>) -> Result<()> {
        if self.entries.len() == MAX_ENTRIES {
            return Err(Error::at(
                entry.offset,
                format!("the fatbin has more than the limit of {MAX_ENTRIES} entries"),
            ));
        }
        self.entries.push(entry);
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Body<'a> {
    stored: Bytes<'a>,
    payload: &'a [u8],
    size: u64,
}

/// The entry that `header` describes, and the header's length up to the end of its last string.
fn describe<'a>(header: Bytes<'a>, body: Body<'a>) -> Result<(Entry<'a>, u64)> {
    let mut end = FIXED_BYTES;
    let mut string = |descriptor: u64| -> Result<Option<&'a [u8]>> {
        let (offset, len) = (header.u32(descriptor)?.into(), header.u32(descriptor + 4)?.into());
        if offset == 0 {
            return Ok(None);
        }
        end = end.max(offset + len + 1);
        Ok(Some(header.slice(offset, len, "a string in an entry's header")?.data))
    };
    let identifier = string(IDENTIFIER)?;
    let options = match header.u32(OPTIONS)? {
        0 => None,
        descriptor => string(descriptor.into())?,
    };
    let flags = Flags(header.u64(FLAGS)?);
    let entry = Entry {
        kind: EntryKind::from_code(header.u16(0)?),
        arch: Arch::new(header.u32(ARCH)?, flags.suffix()),
        version: Version::new(header.u16(MAJOR)?.into(), header.u16(MINOR)?.into()),
        flags,
        identifier,
        options,
        offset: body.stored.base,
        stored: body.stored.data,
        payload: body.payload,
        size: body.size,
        member: None,
    };
    Ok((entry, end.next_multiple_of(8)))
}
