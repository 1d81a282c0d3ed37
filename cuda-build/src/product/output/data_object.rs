//! Writes an object that holds only data, such as a fatbin. It needs no tool, so prepared bundles need nothing but Rust.

use crate::base::spliced::Spliced;
use crate::stage::host::move_section;
use object::write::{Object, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, SectionFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};

const ALIGNMENT: u64 = 8;
const SHF_X86_64_LARGE: elf::SectionFlags = elf::SectionFlags(0x1000_0000);

/// What a symbol's bytes are, which decides their section.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holds {
    Fatbin,
    /// A fatbin that is yet to be linked with others.
    RelocatableFatbin,
    Other,
}

pub struct Data<'a> {
    pub symbol: String,
    pub holds: Holds,
    pub content: Spliced<'a>,
}

impl Holds {
    fn section(self, format: BinaryFormat) -> &'static str {
        match (self, format) {
            (Self::Fatbin, BinaryFormat::Elf) => ".nv_fatbin",
            (Self::Fatbin, _) => ".nv_fatb",
            (Self::RelocatableFatbin, BinaryFormat::Elf) => "__nv_relfatbin",
            (Self::RelocatableFatbin, _) => "__nv_rel",
            (Self::Other, BinaryFormat::Elf) => ".rodata.cuda_bundle",
            (Self::Other, _) => ".rdata",
        }
    }
}

/// The kind of object that a target links, or `None` for one that CUDA does not run on.
pub fn kind_of_object(target: &str) -> Option<(BinaryFormat, Architecture)> {
    let architecture = match target.split('-').next()? {
        "x86_64" => Architecture::X86_64,
        "aarch64" => Architecture::Aarch64,
        "powerpc64le" => Architecture::PowerPc64,
        _ => return None,
    };
    if target.contains("linux") {
        Some((BinaryFormat::Elf, architecture))
    } else {
        target.contains("windows").then_some((BinaryFormat::Coff, architecture))
    }
}

/// The object, or `None` for a target that CUDA does not run on. A linker that takes it also takes the objects that
/// define the `needed` symbols. No two of `data` hold the same kind of thing.
pub fn write<'a>(target: &str, data: Vec<Data<'a>>, needed: &[&str]) -> Option<Spliced<'a>> {
    let (format, architecture) = kind_of_object(target)?;
    let mut object = Object::new(format, architecture, Endianness::Little);
    for Data { symbol: name, holds, content } in &data {
        let section = object.add_section(Vec::new(), holds.section(format).into(), SectionKind::ReadOnlyData);
        object.set_section_data(section, &[][..], ALIGNMENT);
        if !matches!(holds, Holds::Other) && (format, architecture) == (BinaryFormat::Elf, Architecture::X86_64) {
            // The linker then puts it outside the 2 GiB within which code must reach its data.
            let sh_flags = elf::SHF_ALLOC | SHF_X86_64_LARGE;
            object.section_mut(section).flags = SectionFlags::Elf { sh_type: elf::SHT_PROGBITS, sh_flags };
        }
        object.add_symbol(symbol(name, content.size(), SymbolSection::Section(section)));
    }
    for name in needed {
        object.add_symbol(symbol(name, 0, SymbolSection::Undefined));
    }
    if format == BinaryFormat::Elf {
        // Without this the linker would make the program's stack executable.
        object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    }
    // The sections are written empty, and their content follows the rest, so that it is never in memory as a whole.
    let mut headers = object.write().ok()?;
    let mut contents = Spliced::default();
    for Data { holds, content, .. } in data {
        let end = headers.len() as u64 + contents.size();
        let start = end.next_multiple_of(ALIGNMENT);
        move_section(&mut headers, holds.section(format), start..start + content.size())?;
        contents.append(Spliced::of_bytes(vec![0; (start - end) as usize]));
        contents.append(content);
    }
    let mut whole = Spliced::of_bytes(headers);
    whole.append(contents);
    Some(whole)
}

fn symbol(name: &str, size: u64, section: SymbolSection) -> Symbol {
    Symbol {
        name: name.into(),
        value: 0,
        size,
        kind: SymbolKind::Data,
        scope: SymbolScope::Dynamic,
        weak: false,
        section,
        flags: SymbolFlags::None,
    }
}
