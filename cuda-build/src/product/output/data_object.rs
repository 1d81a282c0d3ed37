//! Writes an object that holds only data, such as a fatbin. It needs no tool, so prepared bundles need nothing but Rust.
//!
//! A target and the data come in, and the object's bytes go out.

use object::write::{Object, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope};

/// What a symbol's bytes are, which decides their section.
#[derive(Clone, Copy)]
pub enum Holds {
    Fatbin,
    /// A fatbin that is yet to be linked with others.
    RelocatableFatbin,
    Other,
}

pub struct Data<'a> {
    pub symbol: &'a str,
    pub holds: Holds,
    pub bytes: &'a [u8],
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

/// The object, or `None` for a target that CUDA does not run on. A linker that takes it also takes the objects that
/// define the `needed` symbols.
pub fn write(target: &str, data: &[Data<'_>], needed: &[&str]) -> Option<Vec<u8>> {
    let architecture = match target.split('-').next()? {
        "x86_64" => Architecture::X86_64,
        "aarch64" => Architecture::Aarch64,
        "powerpc64le" => Architecture::PowerPc64,
        _ => return None,
    };
    let format = if target.contains("linux") {
        BinaryFormat::Elf
    } else if target.contains("windows") {
        BinaryFormat::Coff
    } else {
        return None;
    };
    let mut object = Object::new(format, architecture, Endianness::Little);
    for Data { symbol: name, holds, bytes } in data {
        let section = object.add_section(Vec::new(), holds.section(format).into(), SectionKind::ReadOnlyData);
        object.set_section_data(section, *bytes, 8);
        object.add_symbol(symbol(name, bytes.len(), SymbolSection::Section(section)));
    }
    for name in needed {
        object.add_symbol(symbol(name, 0, SymbolSection::Undefined));
    }
    if format == BinaryFormat::Elf {
        // Without this the linker would make the program's stack executable.
        object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    }
    object.write().ok()
}

fn symbol(name: &str, size: usize, section: SymbolSection) -> Symbol {
    Symbol {
        name: name.into(),
        value: 0,
        size: size as u64,
        kind: SymbolKind::Data,
        scope: SymbolScope::Dynamic,
        weak: false,
        section,
        flags: SymbolFlags::None,
    }
}
