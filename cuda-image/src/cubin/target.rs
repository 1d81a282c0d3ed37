//! Which architecture a cubin is for, and which CUDA release built it.
//!
//! Each version of NVIDIA's ELF ABI keeps these facts in other places. [`read`] takes the file and its sections, looks
//! in the right places, and gives a [`Target`].

use super::attributes;
use super::sections::Sections;
use crate::bytes::Bytes;
use crate::error::Result;
use crate::{Arch, Suffix, Version, elf};

/// The architecture's number takes one byte of `e_flags`.
const ARCH_MASK: u32 = 0xff;
/// The bit of `e_flags` that marks an `a` target up to ABI 7.
const ABI_7_FLAG_SPECIFIC: u32 = 0x800;
const ABI_8_ARCH_SHIFT: u32 = 8;
/// The bit of `e_flags` in which CUDA 12.8 and 12.9 mark an `a` target. CUDA 13 uses `.nv.compat` instead.
const ABI_8_FLAG_SPECIFIC: u32 = 0x08;
/// The attribute in `.nv.compat` that is 1 for an `a` target.
const COMPAT_SPECIFIC: u8 = 0x09;

// An ELF note is a header, a padded name and a descriptor.
const NOTE_NAME_SIZE: u64 = 0;
const NOTE_HEADER_BYTES: u64 = 12;
const NOTE_ALIGNMENT: u64 = 4;
/// The offset of the toolkit's release within the descriptor of `.note.nv.cuinfo`.
const CUINFO_TOOLKIT: u64 = 4;

pub(super) struct Target {
    pub arch: Arch,
    pub toolkit: Option<Version>,
}

pub(super) fn read(file: Bytes<'_>, abi_version: u8, sections: &Sections<'_>) -> Result<Target> {
    if abi_version < 8 { read_abi_7(file) } else { read_abi_8(file, sections) }
}

/// Up to ABI 7, the ELF header has everything.
fn read_abi_7(file: Bytes<'_>) -> Result<Target> {
    let flags = file.u32(elf::E_FLAGS)?;
    let suffix = if flags & ABI_7_FLAG_SPECIFIC != 0 { Suffix::Specific } else { Suffix::None };
    let arch = Arch::new(flags & ARCH_MASK, suffix);
    let toolkit = release_from_number(file.u32(elf::E_VERSION)?);
    Ok(Target { arch, toolkit })
}

fn read_abi_8(file: Bytes<'_>, sections: &Sections<'_>) -> Result<Target> {
    let flags = file.u32(elf::E_FLAGS)?;
    let number = (flags >> ABI_8_ARCH_SHIFT) & ARCH_MASK;
    let tool_info = String::from_utf8_lossy(sections.data(".note.nv.tkinfo")?.data);

    let specific_in_compat = compat_marks_specific(sections.data(".nv.compat")?)?;
    let specific_in_flags = flags & ABI_8_FLAG_SPECIFIC != 0;
    let suffix = if specific_in_compat || specific_in_flags {
        Suffix::Specific
    } else if options_name_family(&tool_info, number) {
        Suffix::Family
    } else {
        Suffix::None
    };

    let cuinfo = sections.data(".note.nv.cuinfo")?;
    let toolkit = release_in_cuinfo(cuinfo).or_else(|| release_in_banner(&tool_info));
    Ok(Target { arch: Arch::new(number, suffix), toolkit })
}

fn compat_marks_specific(mut list: Bytes<'_>) -> Result<bool> {
    let mut is_specific = false;
    // The list is read to its end, so that damage anywhere in it is reported.
    while let Some(attribute) = attributes::take_next(&mut list)? {
        if attribute.code == COMPAT_SPECIFIC && attribute.value.data.first() == Some(&1) {
            is_specific = true;
        }
    }
    Ok(is_specific)
}

/// The `f` is recorded nowhere but in the options of the tool that wrote the cubin.
fn options_name_family(tool_info: &str, number: u32) -> bool {
    match tool_info.split_once("-arch sm_") {
        Some((_, arch)) => arch.starts_with(&format!("{number}f")),
        None => false,
    }
}

fn release_in_cuinfo(note: Bytes<'_>) -> Option<Version> {
    let name_size = u64::from(note.u32(NOTE_NAME_SIZE).ok()?);
    let descriptor = NOTE_HEADER_BYTES + name_size.next_multiple_of(NOTE_ALIGNMENT);
    let number = note.u32(descriptor + CUINFO_TOOLKIT).ok()?;
    release_from_number(number)
}

/// CUDA 12 has no `.note.nv.cuinfo`, and states its release only in the tool's banner.
fn release_in_banner(tool_info: &str) -> Option<Version> {
    let (_, rest) = tool_info.split_once(", release ")?;
    let (release, _) = rest.split_once(',')?;
    release.parse().ok()
}

/// Reads 124 as release 12.4. A number with one digit is no release.
fn release_from_number(number: u32) -> Option<Version> {
    if number < 10 {
        return None;
    }
    Some(Version::new(number / 10, number % 10))
}
