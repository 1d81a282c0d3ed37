//! Decompression of an entry's payload.
//!
//! It takes the compressed bytes and the size that the entry's header states, and gives the plain bytes. The stated
//! size is checked against the data, since a damaged file can state anything.

use super::Compression;
use std::io::Read;

/// No LZ4 block expands by more than this factor.
const MAX_LZ4_RATIO: usize = 255;

/// Exactly `size` bytes, or `None` if the data is damaged.
pub(super) fn decompress(method: Compression, data: &[u8], size: usize) -> Option<Vec<u8>> {
    let output = match method {
        Compression::Lz4 => decompress_lz4(data, size)?,
        Compression::Zstandard => decompress_zstandard(data, size)?,
        Compression::None | Compression::Other => return None,
    };
    (output.len() == size).then_some(output)
}

fn decompress_lz4(data: &[u8], size: usize) -> Option<Vec<u8>> {
    // An impossible size is refused before it is allocated.
    if size / MAX_LZ4_RATIO > data.len() {
        return None;
    }
    let mut output = Vec::new();
    output.try_reserve_exact(size).ok()?;
    output.resize(size, 0);
    let written = lz4_flex::block::decompress_into(data, &mut output).ok()?;
    output.truncate(written);
    Some(output)
}

fn decompress_zstandard(data: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut decoder = ruzstd::decoding::StreamingDecoder::new(data).ok()?;
    let mut output = Vec::new();
    // Reserved pages cost nothing until they are written, and growing by doubling would pass the limit.
    output.try_reserve_exact(size).ok()?;
    decoder.by_ref().take(size as u64).read_to_end(&mut output).ok()?;
    let surplus = decoder.read(&mut [0]).ok()?;
    if surplus != 0 {
        return None;
    }
    Some(output)
}
