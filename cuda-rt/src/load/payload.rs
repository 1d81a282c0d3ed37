//! Copies code into the form in which the driver reads it.

use cuda_image::FileKind;
use std::ffi::c_void;

/// Bytes as the driver wants them: aligned to 8, and followed by a NUL.
pub struct Payload {
    pub kind: FileKind,
    /// The length to tell the driver. For PTX it includes the NUL.
    pub len: usize,
    words: Vec<u64>,
}

impl Payload {
    /// Copies the slices, one after the other.
    pub fn new(kind: FileKind, slices: &[&[u8]]) -> Self {
        let total_bytes: usize = slices.iter().map(|slice| slice.len()).sum();
        // The extra word leaves at least one zero byte at the end.
        let mut words = vec![0u64; total_bytes / size_of::<u64>() + 1];
        let start = words.as_mut_ptr().cast::<u8>();
        let mut offset = 0;
        for slice in slices {
            // SAFETY: the words have more bytes than all the slices, and any bytes are valid for them.
            unsafe { start.add(offset).copy_from_nonoverlapping(slice.as_ptr(), slice.len()) };
            offset += slice.len();
        }
        let len = if kind == FileKind::Ptx { total_bytes + 1 } else { total_bytes };
        Self { kind, len, words }
    }

    /// A copy of the bytes, with the NUL after them.
    #[cfg(feature = "cudarc-module")]
    pub fn to_vec(&self) -> Vec<u8> {
        // SAFETY: these are the bytes of the words, all of which are initialised.
        unsafe { std::slice::from_raw_parts(self.words.as_ptr().cast(), size_of_val(self.words.as_slice())) }.to_vec()
    }

    pub fn as_ptr(&self) -> *const c_void {
        self.words.as_ptr().cast()
    }
}
