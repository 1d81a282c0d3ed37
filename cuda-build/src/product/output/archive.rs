//! Wraps a fatbin and its table in the static library that carries them into the executable.
//!
//! However many macro calls name the library, the linker takes its one object once. It is written without a tool, so
//! that prepared bundles need nothing but Rust.

use super::data_object::{self, Data, Holds};

pub struct Archive {
    pub file_name: String,
    pub bytes: Vec<u8>,
}

/// The library, or `None` for a target that CUDA does not run on.
pub fn build(target: &str, library: &str, fatbin: &[u8], table: &[u8]) -> Option<Archive> {
    let symbols = ["fatbin", "table"].map(|part| format!("{library}_{part}"));
    let [fatbin_symbol, table_symbol] = &symbols;
    let data = [
        Data { symbol: fatbin_symbol, holds: Holds::Fatbin, bytes: fatbin },
        Data { symbol: table_symbol, holds: Holds::Other, bytes: table },
    ];
    let object = data_object::write(target, &data, &[])?;
    let file_name = if target.ends_with("msvc") { format!("{library}.lib") } else { format!("lib{library}.a") };
    let bytes = archive(&symbols, &object);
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
