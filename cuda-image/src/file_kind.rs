use crate::{cubin, fatbin, ptx};
use std::fmt;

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
        match bytes {
            _ if bytes.starts_with(&fatbin::MAGIC) => Some(Self::Fatbin),
            _ if cubin::is_cubin(bytes) => Some(Self::Cubin),
            _ if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") => Some(Self::Library),
            [0x7f, b'E', b'L', b'F', ..] => {
                Some(if cubin::is_relocatable(bytes) { Self::Object } else { Self::Executable })
            }
            _ if ptx::is_ptx(bytes) => Some(Self::Ptx),
            _ => match object::FileKind::parse(bytes).ok()? {
                object::FileKind::Coff | object::FileKind::CoffBig => Some(Self::Object),
                object::FileKind::Pe32 | object::FileKind::Pe64 => Some(Self::Executable),
                _ => None,
            },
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
