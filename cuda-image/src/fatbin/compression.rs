use super::Compression;
use std::io::Read;

/// Exactly `size` bytes, or `None` if the data is damaged.
pub(super) fn decompress(method: Compression, data: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    match method {
        // No LZ4 block expands further than this, so a false size is refused before it is allocated.
        Compression::Lz4 if size / 255 <= data.len() => {
            out.try_reserve_exact(size).ok()?;
            out.resize(size, 0);
            let written = lz4_flex::block::decompress_into(data, &mut out).ok()?;
            out.truncate(written);
        }
        Compression::Zstandard => {
            let mut decoder = ruzstd::decoding::StreamingDecoder::new(data).ok()?;
            // Reserved pages cost nothing until they are written, and growing by doubling would pass the limit.
            out.try_reserve_exact(size).ok()?;
            decoder.by_ref().take(size as u64).read_to_end(&mut out).ok()?;
            if decoder.read(&mut [0]).ok()? != 0 {
                return None;
            }
        }
        _ => return None,
    }
    (out.len() == size).then_some(out)
}
