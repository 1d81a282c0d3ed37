//! Compresses the pieces that are archives of host code, most of whose bytes are long symbols. Device code is compressed already.
//!
//! Such a piece is the archive's size as four bytes, lowest first, and one LZ4 block. An archive that is too large to unpack in
//! memory is stored as it is.

use crate::base::spliced::Spliced;
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

const MAX_PACKED_BYTES: usize = 64 << 20;
const ARCHIVE_START: &[u8] = b"!<arch>\n";

pub fn pack(archive: &[u8]) -> Cow<'_, [u8]> {
    if archive.len() > MAX_PACKED_BYTES { archive.into() } else { lz4_flex::compress_prepend_size(archive).into() }
}

/// The archive of a piece, which may be a nameless file in `folder`.
pub fn unpack(piece: &File, folder: &Path) -> io::Result<File> {
    let size = piece.metadata()?.len();
    if Spliced::of_file(piece, 0..size.min(ARCHIVE_START.len() as u64)).to_vec()? == ARCHIVE_START {
        return piece.try_clone();
    }
    let archive = decompress(&Spliced::of_file(piece, 0..size).to_vec()?);
    let mut file = tempfile::tempfile_in(folder)?;
    file.write_all(&archive.ok_or_else(|| io::Error::other("a piece is no archive"))?).map(|()| file)
}

pub(super) fn decompress(packed: &[u8]) -> Option<Vec<u8>> {
    let (size, block) =
        lz4_flex::block::uncompressed_size(packed).ok().filter(|(size, _)| *size <= MAX_PACKED_BYTES)?;
    lz4_flex::decompress(block, size).ok()
}
