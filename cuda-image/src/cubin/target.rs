//! Where each ABI version keeps the target and the toolkit's release.

use super::{Sections, attributes};
use crate::bytes::Bytes;
use crate::error::Result;
use crate::{Arch, Suffix, Version};

const COMPAT_SPECIFIC: u8 = 0x09;
/// The bit of `e_flags` in which CUDA 12.8 and 12.9 mark an `a` target. CUDA 13 uses `.nv.compat` instead.
const FLAG_SPECIFIC: u32 = 0x08;

pub(super) fn read(file: Bytes<'_>, sections: &Sections<'_>) -> Result<(Arch, Option<Version>)> {
    let flags = file.u32(0x30)?;
    let release = |number: u32| (number >= 10).then_some(Version::new(number / 10, number % 10));
    if file.data[8] < 8 {
        let suffix = if flags & 0x800 != 0 { Suffix::Specific } else { Suffix::None };
        return Ok((Arch::new(flags & 0xff, suffix), release(file.u32(0x14)?)));
    }

    let number = flags >> 8 & 0xff;
    // The `f` is recorded nowhere but in the options of the tool that wrote the cubin.
    let tools = String::from_utf8_lossy(sections.data(".note.nv.tkinfo")?.data);
    let family = tools.split_once("-arch sm_").is_some_and(|(_, arch)| arch.starts_with(&format!("{number}f")));
    let mut suffix = if family { Suffix::Family } else { Suffix::None };
    if flags & FLAG_SPECIFIC != 0 {
        suffix = Suffix::Specific;
    }
    attributes::each(sections.data(".nv.compat")?, |code, value| {
        if code == COMPAT_SPECIFIC && value.data.first() == Some(&1) {
            suffix = Suffix::Specific;
        }
        Ok(())
    })?;

    let note = sections.data(".note.nv.cuinfo")?;
    let toolkit = note.u32(0).and_then(|name_len| note.u32(12 + u64::from(name_len).next_multiple_of(4) + 4));
    // CUDA 12 has no such note, and states its release only in the tool's banner.
    let from_banner = || tools.split_once(", release ")?.1.split_once(',')?.0.parse().ok();
    Ok((Arch::new(number, suffix), toolkit.ok().and_then(release).or_else(from_banner)))
}
