//! A cubin's sections, looked up by name.
//!
//! [`Sections::read`] takes the section table and checks that each section lies within the file. The rest of the cubin
//! reader then asks for a section's content or size by its name.

use crate::bytes::Bytes;
use crate::error::{Error, Result};
use object::LittleEndian;
use object::elf::{FileHeader64, SectionHeader64};
use object::read::elf::SectionHeader;
use std::collections::HashMap;

pub(super) type SectionTable<'a> = object::read::elf::SectionTable<'a, FileHeader64<LittleEndian>>;

pub(super) struct Sections<'a> {
    file: &'a [u8],
    by_name: HashMap<&'a [u8], &'a SectionHeader64<LittleEndian>>,
}

impl<'a> Sections<'a> {
    pub fn read(file: &'a [u8], table: &SectionTable<'a>) -> Result<Self> {
        let mut by_name = HashMap::new();
        let mut attribute_bytes = 0;
        for section in table.iter() {
            let name = table.section_name(LittleEndian, section).map_err(damaged)?;
            if !has_no_content(name) {
                let data = section.data(LittleEndian, file).map_err(damaged)?;
                if name.starts_with(b".nv.info") {
                    attribute_bytes += data.len();
                }
            }
            by_name.insert(name, section);
        }
        // Every kernel's attributes are read, so many headers for one range would multiply the work.
        if attribute_bytes > file.len() {
            return Err(Error::new("the cubin is damaged: its sections overlap"));
        }
        Ok(Self { file, by_name })
    }

    /// The section's content, which is empty if there is no such section.
    pub fn data(&self, name: &str) -> Result<Bytes<'a>> {
        let Some(section) = self.by_name.get(name.as_bytes()) else {
            return Ok(Bytes::new(&[]));
        };
        let data = section.data(LittleEndian, self.file).map_err(damaged)?;
        Ok(Bytes::new(data))
    }

    /// The size that the section's header states, if there is such a section.
    pub fn size(&self, name: &str) -> Option<u64> {
        let section = self.by_name.get(name.as_bytes())?;
        Some(section.sh_size(LittleEndian))
    }
}

pub(super) fn damaged(error: object::Error) -> Error {
    Error::new(format!("the cubin is truncated or damaged: {error}"))
}

/// Whether the section only reserves memory. The name must tell, because relocatable cubins give such a section a type
/// of their own instead of `SHT_NOBITS`.
fn has_no_content(name: &[u8]) -> bool {
    name.starts_with(b".nv.shared")
        || name.starts_with(b".nv.local")
        || name.starts_with(b".nv.merc.nv.shared")
        || name.ends_with(b".nv.global")
}
