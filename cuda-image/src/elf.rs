//! The few fields of an ELF header that this crate reads without parsing the file.
//!
//! The functions take the bytes of a cubin or a host file, which may be cut short, and answer one question each. The
//! constants have the names that the ELF specification gives them.

pub(crate) const MAGIC: &[u8] = b"\x7fELF";

// The offsets of the fields of a 64-bit header.
const EI_CLASS: usize = 4;
pub(crate) const EI_ABIVERSION: usize = 8;
const E_TYPE: usize = 0x10;
const E_MACHINE: usize = 0x12;
pub(crate) const E_VERSION: u64 = 0x14;
pub(crate) const E_PHOFF: u64 = 0x20;
pub(crate) const E_SHOFF: u64 = 0x28;
pub(crate) const E_FLAGS: u64 = 0x30;
pub(crate) const E_PHENTSIZE: u64 = 0x36;
pub(crate) const E_PHNUM: u64 = 0x38;
pub(crate) const E_SHENTSIZE: u64 = 0x3A;
pub(crate) const E_SHNUM: u64 = 0x3C;

// The values that those fields are compared with.
const ELFCLASS64: u8 = 2;
const ET_REL: [u8; 2] = 1u16.to_le_bytes();
const EM_CUDA: [u8; 2] = 190u16.to_le_bytes();

pub(crate) fn is_64_bit(file: &[u8]) -> bool {
    file.len() > EI_CLASS && file[EI_CLASS] == ELFCLASS64
}

pub(crate) fn is_relocatable(file: &[u8]) -> bool {
    file.get(E_TYPE..E_TYPE + ET_REL.len()) == Some(&ET_REL)
}

pub(crate) fn is_for_nvidia_gpu(file: &[u8]) -> bool {
    file.get(E_MACHINE..E_MACHINE + EM_CUDA.len()) == Some(&EM_CUDA)
}
