//! Compresses the pieces that are archives of host code, most of whose bytes are long symbols. Device code is compressed already.
//!
//! Such a piece is a zlib stream. An archive that is too large to unpack in memory is stored as it is.

use crate::base::spliced::Spliced;
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

const MAX_PACKED_BYTES: usize = 64 << 20;
const LEVEL: u8 = 6;
const ARCHIVE_START: &[u8] = b"!<arch>\n";

pub fn pack(archive: &[u8]) -> Cow<'_, [u8]> {
    if archive.len() > MAX_PACKED_BYTES {
        archive.into()
    } else {
        miniz_oxide::deflate::compress_to_vec_zlib(archive, LEVEL).into()
    }
}

/// The archive of a piece, which may be a nameless file in `folder`.
pub fn unpack(piece: &File, folder: &Path) -> io::Result<File> {
    let size = piece.metadata()?.len();
    if Spliced::of_file(piece, 0..size.min(ARCHIVE_START.len() as u64)).to_vec()? == ARCHIVE_START {
        return piece.try_clone();
    }
    let packed = Spliced::of_file(piece, 0..size).to_vec()?;
    let archive = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&packed, MAX_PACKED_BYTES);
    let mut file = tempfile::tempfile_in(folder)?;
    file.write_all(&archive.map_err(|_| io::Error::other("a piece is no archive"))?).map(|()| file)
}
