//! Gives a section of an object other bytes, without writing the object anew.

use object::elf::{FileHeader64, SectionHeader64};
use object::pe::{ImageFileHeader, ImageSectionHeader};
use object::read::elf::FileHeader;
use object::{BinaryFormat, Endianness, File, Object, ObjectSection};
use std::mem::offset_of;
use std::ops::Range;

/// Has the section's header say that its content is at `place` in the file. The object is little-endian, as on all of CUDA's hosts.
pub fn move_section(object: &mut [u8], name: &str, place: Range<u64>) -> Option<()> {
    let file = File::parse(&*object).ok()?;
    let (format, index) = (file.format(), file.section_by_name(name)?.index().0);
    let (start, size) = (place.start, place.end - place.start);
    if format == BinaryFormat::Elf {
        type Header = SectionHeader64<Endianness>;
        let table = FileHeader64::<Endianness>::parse(&*object).ok()?.e_shoff(Endianness::Little);
        let header = usize::try_from(table).ok()? + index * size_of::<Header>();
        overwrite(object, header + offset_of!(Header, sh_offset), &start.to_le_bytes())?;
        overwrite(object, header + offset_of!(Header, sh_size), &size.to_le_bytes())
    } else {
        type Header = ImageSectionHeader;
        // COFF counts its sections from 1.
        let header = size_of::<ImageFileHeader>() + (index - 1) * size_of::<Header>();
        overwrite(object, header + offset_of!(Header, pointer_to_raw_data), &u32::try_from(start).ok()?.to_le_bytes())?;
        overwrite(object, header + offset_of!(Header, size_of_raw_data), &u32::try_from(size).ok()?.to_le_bytes())
    }
}

pub(super) fn overwrite(object: &mut [u8], offset: usize, bytes: &[u8]) -> Option<()> {
    object.get_mut(offset..)?.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(())
}
