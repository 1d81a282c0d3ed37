//! Reads of little-endian numbers and byte ranges that check their bounds.
//!
//! The binary readers wrap their input in [`Bytes`]. A read past the end then gives an error with an offset, and never
//! a panic.

use crate::error::{Error, Result};
use std::ffi::CStr;

/// The bytes that some editors put at the start of a UTF-8 file.
pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A window on the input that remembers where it starts, for error offsets.
#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a> {
    pub data: &'a [u8],
    /// The offset of `data` within the whole input.
    pub base: usize,
}

impl<'a> Bytes<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, base: 0 }
    }

    pub fn len(self) -> u64 {
        self.data.len() as u64
    }

    /// The `len` bytes at `offset`. `what` names them in the error if they are not all there.
    pub fn slice(self, offset: u64, len: u64, what: &str) -> Result<Self> {
        match offset.checked_add(len) {
            Some(end) if end <= self.len() => {
                let data = &self.data[offset as usize..end as usize];
                Ok(Self { data, base: self.base + offset as usize })
            }
            _ => Err(self.truncated(offset, len, what)),
        }
    }

    fn truncated(self, offset: u64, len: u64, what: &str) -> Error {
        let position = self.base + offset.min(self.len()) as usize;
        let remaining = self.len().saturating_sub(offset);
        let message = format!("{what} needs {len} bytes but {remaining} remain; the file is truncated or damaged");
        Error::at(position, message)
    }

    /// Everything from `offset` on.
    pub fn skip(self, offset: u64, what: &str) -> Result<Self> {
        self.slice(offset, self.len().saturating_sub(offset), what)
    }

    fn array<const N: usize>(self, offset: u64) -> Result<[u8; N]> {
        let field = self.slice(offset, N as u64, "a header field")?;
        let mut array = [0; N];
        array.copy_from_slice(field.data);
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

/// The bytes before the first NUL, or all of them if there is none.
pub(crate) fn until_nul(data: &[u8]) -> &[u8] {
    match CStr::from_bytes_until_nul(data) {
        Ok(text) => text.to_bytes(),
        Err(_) => data,
    }
}
