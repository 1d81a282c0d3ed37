//! Reads what a shared library offers to a link, and asks a linker where its libraries are.

use crate::base::env;
use object::read::elf::{ElfFile64, FileHeader, Sym};
use object::{Endianness, ReadCache, ReadRef, elf};
use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Default)]
pub struct SharedLibrary {
    /// The name that a program asks for it by, such as `libcublas.so.13`.
    pub soname: Option<String>,
    symbols: HashMap<String, Vec<Definition>>,
}

struct Definition {
    /// Such as `GLIBC_2.34`.
    version: Option<String>,
    /// One that is not is there only for programs that were linked long ago.
    is_linkable: bool,
}

impl SharedLibrary {
    /// Only its tables are read, because it can be very large.
    pub fn read(path: &Path) -> Option<Self> {
        Self::parse(&ReadCache::new(File::open(path).ok()?)).ok()
    }

    pub(super) fn parse<'a>(data: impl ReadRef<'a>) -> object::Result<Self> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let file = ElfFile64::<Endianness, _>::parse(data)?;
        let (endian, sections, table) =
            (file.elf_header().endian()?, file.elf_section_table(), file.elf_dynamic_symbol_table());
        let versions = sections.versions(endian, data)?.unwrap_or_default();

        let mut library = Self::default();
        for (index, symbol) in table.enumerate().filter(|(_, symbol)| !symbol.is_undefined(endian)) {
            let versym = versions.version_index(endian, index);
            let version = versions.version(versym.index())?.map(|version| text(version.name()));
            let definitions = library.symbols.entry(text(table.symbol_name(endian, symbol)?)).or_default();
            definitions.push(Definition { version, is_linkable: !versym.is_hidden() });
        }
        let dynamic = sections.dynamic_table(endian, data)?;
        let soname = dynamic.iter().find(|entry| entry.tag == elf::DT_SONAME);
        library.soname = soname.map(|entry| dynamic.string(entry)).transpose()?.map(text);
        Ok(library)
    }

    pub fn defines(&self, symbol: &str) -> bool {
        self.symbols.get(symbol).is_some_and(|definitions| definitions.iter().any(|one| one.is_linkable))
    }

    /// The versions of the library in which the symbol has come or changed.
    pub fn versions_of(&self, symbol: &str) -> impl Iterator<Item = &str> {
        self.symbols.get(symbol).into_iter().flatten().filter_map(|definition| definition.version.as_deref())
    }
}

/// The file that a compiler's driver would link for this name.
pub fn found_by(mut driver: Command, file: &str) -> Option<PathBuf> {
    let answer = driver.arg(format!("-print-file-name={file}")).stdin(Stdio::null()).output().ok()?;
    let path = PathBuf::from(String::from_utf8_lossy(&answer.stdout).trim_end());
    // It prints the bare name of a file that it does not find.
    (path.is_absolute() && path.is_file()).then_some(path)
}

/// The program that rustc links with, and those of its arguments that say where libraries are.
pub fn rusts_linker() -> Command {
    let flags = env::unwatched("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let options = || flags.split('\x1f').map(|flag| flag.trim_start_matches("-C").trim_start_matches("--codegen="));
    let linker = options().filter_map(|option| option.strip_prefix("linker=")).next_back().map(str::to_owned);
    let linker = linker.or_else(|| env::unwatched("RUSTC_LINKER"));
    // A bare linker cannot be asked. It is given the same libraries as the C compiler.
    let is_driver = |linker: &String| !linker.ends_with("ld");
    let mut command = Command::new(linker.filter(is_driver).unwrap_or_else(|| "cc".to_owned()));
    let is_locating =
        |argument: &&str| ["--sysroot=", "--target=", "--gcc-", "-B"].iter().any(|start| argument.starts_with(start));
    command.args(options().filter_map(|option| option.strip_prefix("link-arg=")).filter(is_locating));
    command
}
