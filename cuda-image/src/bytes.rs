//! Bounds-checked little-endian reads.

use crate::error::{Error, Result};

/// A window on the input that remembers where it starts, for error offsets.
#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a> {
    pub data: &'a [u8],
    pub base: usize,
}

impl<'a> Bytes<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, base: 0 }
    }

    pub fn len(self) -> u64 {
        self.data.len() as u64
    }

    pub fn slice(self, offset: u64, len: u64, what: &str) -> Result<Self> {
        match offset.checked_add(len) {
            Some(end) if end <= self.len() => {
                Ok(Self { data: &self.data[offset as usize..end as usize], base: self.base + offset as usize })
            }
            _ => Err(Error::at(
                self.base + offset.min(self.len()) as usize,
                format!(
                    "{what} needs {len} bytes but {} remain; the file is truncated or damaged",
                    self.len().saturating_sub(offset)
                ),
            )),
        }
    }

    pub fn skip(self, offset: u64, what: &str) -> Result<Self> {
        self.slice(offset, self.len().saturating_sub(offset), what)
    }

    fn array<const N: usize>(self, offset: u64) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.slice(offset, N as u64, "a header field")?.data);
        Ok(array)
    }

    pub fn u16(self, offset: u64) -> Result<u16> {
        self.array(offset).map(u16::from_le_bytes)
    }

    pub fn u32(self, offset: u64) -> Result<u32> {
        self.array(offset).map(u32::from_le_bytes)
    }

    pub fn u64(self, offset: u64) -> Result<u64> {
        self.array(offset).map(u64::from_le_bytes)
    }
}

/// The bytes before the first NUL.
pub(crate) fn until_nul(data: &[u8]) -> &[u8] {
    std::ffi::CStr::from_bytes_until_nul(data).map_or(data, |text| text.to_bytes())
}
