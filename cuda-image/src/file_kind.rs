//! Telling what a file is from its content.
//!
//! [`FileKind::detect`] takes a file's bytes and names its format, so that the caller can pick the right reader.

use crate::{cubin, elf, fatbin, ptx};
use std::fmt;

const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";
const THIN_ARCHIVE_MAGIC: &[u8] = b"!<thin>\n";

/// A kind of file that holds compiled device code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum FileKind {
    /// A cubin, loadable or relocatable.
    Cubin,
    /// PTX text.
    Ptx,
    /// One or more fatbins.
    Fatbin,
    /// A host object file.
    Object,
    /// A static library of host objects.
    Library,
    /// A shared library or an executable.
    Executable,
}

impl FileKind {
    /// Tells the kind from the first bytes. It does not check the rest.
    pub fn detect(bytes: &[u8]) -> Option<Self> {
        if bytes.starts_with(&fatbin::MAGIC) {
            return Some(Self::Fatbin);
        }
        if cubin::is_cubin(bytes) {
            return Some(Self::Cubin);
        }
        if bytes.starts_with(ARCHIVE_MAGIC) || bytes.starts_with(THIN_ARCHIVE_MAGIC) {
            return Some(Self::Library);
        }
        if bytes.starts_with(elf::MAGIC) {
            let kind = if elf::is_relocatable(bytes) { Self::Object } else { Self::Executable };
            return Some(kind);
        }
        if ptx::is_ptx(bytes) {
            return Some(Self::Ptx);
        }
        match object::FileKind::parse(bytes).ok()? {
            object::FileKind::Coff | object::FileKind::CoffBig => Some(Self::Object),
            object::FileKind::Pe32 | object::FileKind::Pe64 => Some(Self::Executable),
            _ => None,
        }
    }
}

impl fmt::Display for FileKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cubin => "cubin",
            Self::Ptx => "PTX file",
            Self::Fatbin => "fatbin",
            Self::Object => "host object",
            Self::Library => "static library",
            Self::Executable => "shared library or executable",
        })
    }
}
