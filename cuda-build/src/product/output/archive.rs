//! Writes and reads static libraries. It needs no tool, so that prepared code needs nothing but Rust and a linker.

use super::data_object::{self, Data};
use crate::base::error::{Error, Result};
use crate::base::spliced::Spliced;
use crate::stage::host::global_symbols;
use object::ReadCache;
use object::read::archive::ArchiveFile;
use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_BYTES: u64 = 60;
/// A longer name is in a table of names.
const LONGEST_PLAIN_NAME: usize = 15;

/// One object of an archive.
pub struct Member<'a> {
    pub name: String,
    /// Those that make a linker take it.
    pub symbols: Vec<String>,
    pub content: Spliced<'a>,
}

impl<'a> Member<'a> {
    pub fn of_object(name: &str, object: impl Into<Cow<'a, [u8]>>) -> Result<Self> {
        let object = object.into();
        let symbols = global_symbols(&object)?.into_iter().collect();
        Ok(Self { name: name.to_owned(), symbols, content: Spliced::of_bytes(object) })
    }

    /// It gives `None` for a target that CUDA does not run on.
    pub fn of_data(name: &str, target: &str, data: Vec<Data<'a>>) -> Option<Self> {
        let symbols = data.iter().map(|data| data.symbol.clone()).collect();
        Some(Self { name: name.to_owned(), symbols, content: data_object::write(target, data, &[])? })
    }
}

/// What the linker looks for when it is given `library`.
pub fn file_name(target: &str, library: &str) -> String {
    if target.ends_with("msvc") { format!("{library}.lib") } else { format!("lib{library}.a") }
}

/// An `ar` file in GNU's format, with the index of its symbols.
pub fn build(members: Vec<Member<'_>>) -> Spliced<'_> {
    let mut long_names = String::new();
    let mut files = Spliced::default();
    let mut symbols = Vec::new();
    let mut files_size = 0;
    for Member { name, symbols: own, content } in members {
        let mut in_header = format!("{name}/");
        if name.len() > LONGEST_PLAIN_NAME {
            in_header = format!("/{}", long_names.len());
            long_names += &format!("{name}/\n");
        }
        symbols.extend(own.into_iter().map(|name| IndexedSymbol { name, offset: files_size }));
        let file = with_header(&in_header, content);
        files_size += file.size();
        files.append(file);
    }
    let names = (!long_names.is_empty()).then(|| with_header("//", Spliced::of_bytes(long_names.into_bytes())));
    let names = names.unwrap_or_default();

    // The index holds the objects' offsets, which depend on the index's own size.
    let start = |width| MAGIC.len() as u64 + symbol_index(&symbols, width, 0).size() + names.size();
    let width = if start(4) + files_size > u32::MAX.into() { 8 } else { 4 };
    let mut archive = Spliced::of_bytes(MAGIC);
    archive.append(symbol_index(&symbols, width, start(width)));
    archive.append(names);
    archive.append(files);
    archive
}

struct IndexedSymbol {
    name: String,
    /// That of its object, from the first.
    offset: u64,
}

/// The file that tells the linker where the object with each symbol starts. Its numbers have `width` bytes.
fn symbol_index(symbols: &[IndexedSymbol], width: usize, first_object: u64) -> Spliced<'static> {
    let mut index = Vec::new();
    for number in [symbols.len() as u64].into_iter().chain(symbols.iter().map(|symbol| first_object + symbol.offset)) {
        index.extend_from_slice(&number.to_be_bytes()[size_of::<u64>() - width..]);
    }
    for symbol in symbols {
        index.extend_from_slice(symbol.name.as_bytes());
        index.push(0);
    }
    with_header(if width == 4 { "/" } else { "/SYM64/" }, Spliced::of_bytes(index))
}

/// One file of an archive, padded to an even size. Its header has the name, time, owner, group, mode and size.
fn with_header<'a>(name: &str, content: Spliced<'a>) -> Spliced<'a> {
    let size = content.size();
    let mut file =
        Spliced::of_bytes(format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644).into_bytes());
    file.append(content);
    if size % 2 == 1 {
        file.append(Spliced::of_bytes(b"\n"));
    }
    file
}

/// The members of an archive that [`build`] has made. Their bytes stay in the file.
pub fn read(file: &File) -> Result<Vec<Member<'_>>> {
    let damaged = |error: object::Error| Error::new(format!("cannot read a prepared archive: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let reader = ReadCache::new(file);
    let archive = ArchiveFile::parse(&reader).map_err(damaged)?;
    let mut symbols: HashMap<u64, Vec<String>> = HashMap::new();
    for symbol in archive.symbols().map_err(damaged)?.into_iter().flatten() {
        let symbol = symbol.map_err(damaged)?;
        symbols.entry(symbol.offset().0.saturating_add(HEADER_BYTES)).or_default().push(text(symbol.name()));
    }
    let mut members = Vec::new();
    for member in archive.members() {
        let member = member.map_err(damaged)?;
        let (start, size) = member.file_range();
        let (symbols, content) = (symbols.remove(&start), Spliced::of_file(file, start..start.saturating_add(size)));
        members.push(Member { name: text(member.name()), symbols: symbols.unwrap_or_default(), content });
    }
    Ok(members)
}

#[test]
fn every_target_gets_an_archive_that_holds_the_fatbin() {
    let fatbin = cuda_image::__private::container(&[]);
    let member = |target, name: &str| {
        let data =
            |symbol: &str, holds, bytes| Data { symbol: symbol.to_owned(), holds, content: Spliced::of_bytes(bytes) };
        let both =
            vec![data("odd", data_object::Holds::Other, &b"odd"[..]), data(name, data_object::Holds::Fatbin, &fatbin)];
        Member::of_data(name, target, both)
    };
    for target in ["aarch64-unknown-linux-gnu", "x86_64-pc-windows-msvc"] {
        let names = ["short.o", "a-name-that-needs-the-table.o"];
        let archive = build(names.map(|name| member(target, name).unwrap()).into());
        assert_eq!(cuda_image::find_fatbins(&archive.to_vec().unwrap()).unwrap()[1].fatbin.as_bytes(), fatbin);

        let mut file = tempfile::tempfile().unwrap();
        archive.write_to(&mut file).unwrap();
        let members = read(&file).unwrap();
        assert_eq!((members[1].name.as_str(), members[1].symbols.join(" ")), (names[1], format!("odd {}", names[1])));
        assert!(build(members).to_vec().unwrap() == archive.to_vec().unwrap());
    }
    assert!(member("aarch64-apple-darwin", "x").is_none());
}
