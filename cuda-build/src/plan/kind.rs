//! Tells what an input holds from its content.

use super::source::InputKind;
use crate::base::error::{Result, bail};
use cuda_image::FileKind;

/// Whether text is NVVM IR. C++ can have a line about the target in a comment or a string, but cannot start as IR does.
fn is_ir(text: &str) -> bool {
    const STARTS: [&str; 10] =
        [";", "source_filename", "target ", "define ", "declare ", "attributes ", "@", "%", "!", "$"];
    let text = text.trim_start_matches('\u{feff}').trim_start();
    STARTS.iter().any(|start| text.starts_with(start)) && text.lines().any(|line| line.starts_with("target triple"))
}

pub fn detect(bytes: &[u8], stated: Option<InputKind>, label: &str) -> Result<InputKind> {
    let found = match FileKind::detect(bytes) {
        Some(FileKind::Cubin) => InputKind::Cubin,
        Some(FileKind::Ptx) => InputKind::Ptx,
        Some(FileKind::Fatbin) => InputKind::Fatbin,
        Some(FileKind::Object) => InputKind::Object,
        Some(FileKind::Library) => InputKind::Library,
        Some(other) => bail!("{label} is a {other}, whose device code cannot be linked; pass its objects or sources"),
        None if is_bitcode(bytes) => InputKind::NvvmIr,
        None if is_utf16(bytes) => {
            bail!("{label} is UTF-16, which nvcc cannot read; save it as UTF-8")
        }
        None if bytes.contains(&0) => {
            bail!("{label} is neither text nor a kind of device code that we know; leave it out")
        }
        None => match stated {
            Some(stated @ (InputKind::Cuda | InputKind::NvvmIr | InputKind::Cpp | InputKind::C)) => stated,
            _ if is_ir(&String::from_utf8_lossy(bytes)) => InputKind::NvvmIr,
            _ => InputKind::Cuda,
        },
    };
    match stated {
        Some(stated) if stated != found => {
            bail!("{label} is stated to be {stated:?}, but holds {found:?}; correct `kind`")
        }
        _ => Ok(found),
    }
}

fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"\xDE\xC0\x17\x0B")
}

fn is_utf16(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF")
}
