//! The static library that carries a bundle into the executable.
//!
//! However many macro calls name the library, the linker takes its one object once. It is written without a tool, so
//! that prepared bundles need nothing but Rust.

use object::write::{Object, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope};

/// The library's file name and content, or `None` for a target that CUDA does not run on.
pub fn build(target: &str, library: &str, fatbin: &[u8], table: &[u8]) -> Option<(String, Vec<u8>)> {
    let architecture = match target.split('-').next()? {
        "x86_64" => Architecture::X86_64,
        "aarch64" => Architecture::Aarch64,
        _ => return None,
    };
    let (format, sections) = match target {
        _ if target.contains("linux") => (BinaryFormat::Elf, [".nv_fatbin", ".rodata.cuda_bundle"]),
        _ if target.contains("windows") => (BinaryFormat::Coff, [".nv_fatb", ".rdata"]),
        _ => return None,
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
    let file = if target.ends_with("msvc") { format!("{library}.lib") } else { format!("lib{library}.a") };
    Some((file, archive(&symbols, &object.write().ok()?)))
}

/// An `ar` file of one object, with the index of its symbols.
fn archive(symbols: &[String], object: &[u8]) -> Vec<u8> {
    const MAGIC: &[u8] = b"!<arch>\n";
    let member = |name: &str, data: &[u8]| {
        let header = format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, data.len());
        [header.as_bytes(), data, &b"\n"[..data.len() % 2]].concat()
    };
    let index = |offset: u32| {
        let numbers = [symbols.len() as u32].into_iter().chain(symbols.iter().map(|_| offset));
        let names = symbols.iter().flat_map(|symbol| symbol.bytes().chain([0]));
        member("/", &Vec::from_iter(numbers.flat_map(u32::to_be_bytes).chain(names)))
    };
    [MAGIC, &index((MAGIC.len() + index(0).len()) as u32), &member("bundle.o/", object)].concat()
}

#[test]
fn every_target_gets_an_archive_that_holds_the_fatbin() {
    let fatbin = cuda_image::__private::container(&[]);
    for (target, file) in [("aarch64-unknown-linux-gnu", "libx.a"), ("x86_64-pc-windows-msvc", "x.lib")] {
        let (name, bytes) = build(target, "x", &fatbin, b"odd").unwrap();
        assert_eq!(name, file);
        assert_eq!(cuda_image::find_fatbins(&bytes).unwrap()[0].fatbin.as_bytes(), fatbin);
    }
    assert!(build("aarch64-apple-darwin", "x", &fatbin, b"").is_none());
}
