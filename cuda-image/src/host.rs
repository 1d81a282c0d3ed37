//! The search for fatbins inside host files.
//!
//! [`find_fatbins`] takes the bytes of an object, library or executable, and gives each fatbin that nvcc embedded in
//! it, with the archive member and the kind of section that it was found in.

use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::{Fatbin, FileKind};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};
use std::borrow::Cow;

/// A fatbin that [`find_fatbins`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Found<'a> {
    /// The fatbin.
    pub fatbin: Fatbin<'a>,
    /// The archive member that holds it.
    pub member: Option<Cow<'a, str>>,
    /// Whether it lies in the section for relocatable code, which `nvcc -dc` writes.
    pub in_relocatable_section: bool,
}

/// The two sections in which nvcc puts fatbins.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FatbinSection {
    Finished,
    Relocatable,
}

impl FatbinSection {
    fn has_name(self, name: &str) -> bool {
        // PE cuts section names to eight bytes.
        match self {
            Self::Finished => matches!(name, ".nv_fatbin" | ".nv_fatb"),
            Self::Relocatable => matches!(name, "__nv_relfatbin" | "__nv_rel"),
        }
    }
}

/// Finds every fatbin in a fatbin file, object, static library, shared library or executable.
///
/// They come in file order, with each object's finished code before its relocatable code.
pub fn find_fatbins(bytes: &[u8]) -> Result<Vec<Found<'_>>> {
    let mut found = Vec::new();
    match FileKind::detect(bytes) {
        Some(FileKind::Fatbin) => read_section(bytes, None, FatbinSection::Finished, &mut found)?,
        Some(FileKind::Object | FileKind::Executable) => read_object(bytes, None, &mut found)?,
        Some(FileKind::Library) => read_archive(bytes, &mut found)?,
        Some(FileKind::Cubin | FileKind::Ptx) => {}
        None => return Err(Error::new("not a fatbin, cubin, PTX, object, library or executable")),
    }
    Ok(found)
}

fn damaged(error: object::Error) -> Error {
    Error::new(format!("the host file is truncated or damaged: {error}"))
}

fn read_archive<'a>(bytes: &'a [u8], found: &mut Vec<Found<'a>>) -> Result<()> {
    let archive = ArchiveFile::parse(bytes).map_err(damaged)?;
    if archive.is_thin() {
        return Err(Error::new("a thin archive holds only the names of its objects; pass the objects themselves"));
    }
    for member in archive.members() {
        let member = member.map_err(damaged)?;
        let data = member.data(bytes).map_err(damaged)?;
        if FileKind::detect(data) == Some(FileKind::Object) {
            read_object(data, Some(member.name()), found)?;
        }
    }
    Ok(())
}

fn read_object<'a>(bytes: &'a [u8], member: Option<&'a [u8]>, found: &mut Vec<Found<'a>>) -> Result<()> {
    let file = object::File::parse(bytes).map_err(damaged)?;
    // Sections do not overlap in a sound file. Unchecked, many headers for one range would multiply the work.
    let mut unclaimed_bytes = bytes.len();
    for kind in [FatbinSection::Finished, FatbinSection::Relocatable] {
        for section in file.sections() {
            if !section.name().is_ok_and(|name| kind.has_name(name)) {
                continue;
            }
            let data = section.data().map_err(damaged)?;
            if data.len() > unclaimed_bytes {
                return Err(Error::new("the host file's sections overlap"));
            }
            unclaimed_bytes -= data.len();
            read_section(data, member, kind, found)?;
        }
    }
    Ok(())
}

/// Reads fatbins that lie one after another, with any number of zero bytes between them.
fn read_section<'a>(
    bytes: &'a [u8],
    member: Option<&'a [u8]>,
    kind: FatbinSection,
    found: &mut Vec<Found<'a>>,
) -> Result<()> {
    let in_relocatable_section = kind == FatbinSection::Relocatable;
    let mut rest = Bytes::new(bytes);
    while let Some(padding) = rest.data.iter().position(|&byte| byte != 0) {
        rest = rest.skip(padding as u64, "padding")?;
        let fatbin = Fatbin::read(rest)?;
        rest = rest.skip(fatbin.as_bytes().len() as u64, "the next fatbin")?;
        found.push(Found { fatbin, member: member.map(String::from_utf8_lossy), in_relocatable_section });
    }
    Ok(())
}
