//! Wraps a fatbin and its table in the static library that carries them into the executable.
//!
//! However many macro calls name the library, the linker takes its one object once. It is written without a tool, so
//! that prepared bundles need nothing but Rust.

use object::write::{Object, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope};

pub struct Archive {
    pub file_name: String,
    pub bytes: Vec<u8>,
}

/// The library, or `None` for a target that CUDA does not run on.
pub fn build(target: &str, library: &str, fatbin: &[u8], table: &[u8]) -> Option<Archive> {
    let architecture = match target.split('-').next()? {
        "x86_64" => Architecture::X86_64,
        "aarch64" => Architecture::Aarch64,
        _ => return None,
    };
    let (format, sections) = if target.contains("linux") {
        (BinaryFormat::Elf, [".nv_fatbin", ".rodata.cuda_bundle"])
    } else if target.contains("windows") {
        (BinaryFormat::Coff, [".nv_fatb", ".rdata"])
    } else {
        return None;
    };
    let mut object = Object::new(format, architecture, Endianness::Little);
    let symbols = ["fatbin", "table"].map(|part| format!("{library}_{part}"));
    for ((name, section), data) in symbols.iter().zip(sections).zip([fatbin, table]) {
        let section = object.add_section(Vec::new(), section.into(), SectionKind::ReadOnlyData);
        object.set_section_data(section, data, 8);
        object.add_symbol(Symbol {
            name: name.clone().into_bytes(),
            value: 0,
            size: data.len() as u64,
            kind: SymbolKind::Data,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Section(section),
            flags: SymbolFlags::None,
        });
    }
    if format == BinaryFormat::Elf {
        // Without this the linker would make the program's stack executable.
        object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    }
    let file_name = if target.ends_with("msvc") { format!("{library}.lib") } else { format!("lib{library}.a") };
    let bytes = archive(&symbols, &object.write().ok()?);
    Some(Archive { file_name, bytes })
}

/// An `ar` file of one object, with the index of its symbols.
fn archive(symbols: &[String], object: &[u8]) -> Vec<u8> {
    const MAGIC: &[u8] = b"!<arch>\n";
    // The index holds the object's offset, which depends on the index's own length.
    let object_offset = MAGIC.len() + symbol_index(symbols, 0).len();
    [MAGIC, &symbol_index(symbols, object_offset as u32), &member("bundle.o/", object)].concat()
}

/// The member that tells the linker where the object with each symbol starts.
fn symbol_index(symbols: &[String], object_offset: u32) -> Vec<u8> {
    let mut index = Vec::from((symbols.len() as u32).to_be_bytes());
    for _ in symbols {
        index.extend(object_offset.to_be_bytes());
    }
    for symbol in symbols {
        index.extend(symbol.bytes());
        index.push(0);
    }
    member("/", &index)
}

/// One file of an archive, padded to an even length. Its header has the name, time, owner, group, mode and size.
fn member(name: &str, data: &[u8]) -> Vec<u8> {
    let mut bytes = format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, data.len()).into_bytes();
    bytes.extend_from_slice(data);
    if data.len() % 2 == 1 {
        bytes.push(b'\n');
    }
    bytes
}

#[test]
fn every_target_gets_an_archive_that_holds_the_fatbin() {
    let fatbin = cuda_image::__private::container(&[]);
    for (target, file) in [("aarch64-unknown-linux-gnu", "libx.a"), ("x86_64-pc-windows-msvc", "x.lib")] {
        let Archive { file_name, bytes } = build(target, "x", &fatbin, b"odd").unwrap();
        assert_eq!(file_name, file);
        assert_eq!(cuda_image::find_fatbins(&bytes).unwrap()[0].fatbin.as_bytes(), fatbin);
    }
    assert!(build("aarch64-apple-darwin", "x", &fatbin, b"").is_none());
}
