//! Reads and adjusts what a host object needs of the linker.

use crate::base::error::{Error, Result};
use object::elf::{STB_GLOBAL, STB_WEAK, STT_FUNC, Sym64};
use object::read::archive::ArchiveFile;
use object::{
    Endianness, File, Object, ObjectSection, ObjectSymbol, Relocation, RelocationKind, RelocationTarget, Symbol,
    SymbolFlags,
};
use std::collections::{BTreeSet, HashSet};
use std::mem::offset_of;

/// The function through which a CUDA source registers its kernels.
const REGISTRATION: &str = "__sti____cudaRegisterAll";
/// What an initialiser refers to only because the source includes `<iostream>`, or because of how it is compiled.
const HARMLESS: [&str; 8] = [
    "_ZNSt8ios_base4InitC1Ev",
    "_ZNSt8ios_base4InitD1Ev",
    "__cxa_atexit",
    "__dso_handle",
    "__stack_chk_fail",
    "__stack_chk_guard",
    "_GLOBAL_OFFSET_TABLE_",
    ".TOC.",
];

pub fn undefined_symbols(object: &[u8]) -> Result<BTreeSet<String>> {
    symbols(object, |symbol| symbol.is_undefined())
}

/// The symbols without which it cannot be linked.
pub fn required_symbols(object: &[u8]) -> Result<BTreeSet<String>> {
    symbols(object, |symbol| symbol.is_undefined() && !symbol.is_weak())
}

/// All that it can give to other objects.
pub fn global_symbols(object: &[u8]) -> Result<BTreeSet<String>> {
    symbols(object, |symbol| symbol.is_global() && !symbol.is_undefined())
}

/// The symbols that no other object of a program may define too.
pub fn defined_symbols(object: &[u8]) -> Result<BTreeSet<String>> {
    symbols(object, |symbol| {
        // g++ has a binding of its own for an inline variable, which the linker merges.
        let is_merged = matches!(symbol.flags(), SymbolFlags::Elf { st_info, .. } if st_info.st_bind() != STB_GLOBAL);
        symbol.is_global() && !symbol.is_undefined() && !symbol.is_common() && !is_merged
    })
}

/// The symbols that its code calls, and that must therefore be functions.
pub fn called_symbols(object: &[u8]) -> Result<BTreeSet<String>> {
    let file = parse(object)?;
    let callee = |relocation: Relocation| match relocation.target() {
        RelocationTarget::Symbol(index) if relocation.kind() == RelocationKind::PltRelative => {
            Some(file.symbol_by_index(index).ok()?.name().ok()?.to_owned())
        }
        _ => None,
    };
    Ok(file
        .sections()
        .flat_map(|section| section.relocations())
        .filter_map(|(_, relocation)| callee(relocation))
        .collect())
}

/// The ELF object, in which a function that does nothing but exit gives way to another of its name.
///
/// nvcc writes such a function for each `__device__` one. Relocatable objects are all linked, so two libraries could not
/// otherwise have the same device function.
pub fn with_weak_placeholders(object: &[u8]) -> Result<Vec<u8>> {
    let file = parse(object)?;
    let mut patched = object.to_vec();
    let Some((table, _)) = file.section_by_name(".symtab").and_then(|table| table.file_range()) else {
        return Ok(patched);
    };
    let only_exits = |symbol: &Symbol<'_, '_>| {
        let Some(section) = symbol.section_index().and_then(|index| file.section_by_index(index).ok()) else {
            return false;
        };
        let target = |(_, relocation): (u64, Relocation)| match relocation.target() {
            RelocationTarget::Symbol(index) => file.symbol_by_index(index).ok()?.name().ok(),
            _ => None,
        };
        // Hardening and sanitisers add calls of their own.
        section.relocations().filter_map(target).filter(|name| !name.starts_with("__")).eq(["exit"])
    };
    for symbol in file.symbols().filter(|symbol| symbol.is_global() && only_exits(symbol)) {
        let info = (table as usize)
            .saturating_add(symbol.index().0 * size_of::<Sym64<Endianness>>() + offset_of!(Sym64<Endianness>, st_info));
        if let Some(info) = patched.get_mut(info) {
            *info = STB_WEAK.0 << 4 | STT_FUNC.0;
        }
    }
    Ok(patched)
}

/// An object of an archive, or one that stands alone.
pub struct ArchivedObject<'a> {
    pub name: String,
    pub bytes: &'a [u8],
}

/// The members of an archive, or else the file itself. `label` names it.
pub fn objects_in<'a>(label: &str, file: &'a [u8]) -> Result<Vec<ArchivedObject<'a>>> {
    if !file.starts_with(b"!<arch>") {
        return Ok(vec![ArchivedObject { name: label.to_owned(), bytes: file }]);
    }
    let damaged = |error: object::Error| Error::new(format!("cannot read {label}: {error}"));
    let mut objects = Vec::new();
    for member in ArchiveFile::parse(file).map_err(damaged)?.members() {
        let member = member.map_err(damaged)?;
        objects.push(ArchivedObject {
            name: String::from_utf8_lossy(member.name()).into(),
            bytes: member.data(file).map_err(damaged)?,
        });
    }
    Ok(objects)
}

pub(super) fn parse(object: &[u8]) -> Result<File<'_>> {
    File::parse(object).map_err(|error| Error::new(format!("cannot read a host object: {error}")))
}

fn symbols(object: &[u8], is_wanted: impl Fn(&Symbol<'_, '_>) -> bool) -> Result<BTreeSet<String>> {
    let file = parse(object)?;
    Ok(file.symbols().filter(is_wanted).filter_map(|symbol| symbol.name().ok()).map(str::to_owned).collect())
}

/// Whether an ELF object has a static initialiser that reaches beyond the object, as one that fills a table does.
///
/// Each function and variable must have a section of its own.
pub fn has_initialiser(object: &[u8]) -> bool {
    let Ok(file) = File::parse(object) else { return false };
    let is_list = |name: &str| name.starts_with(".init_array") || name.starts_with(".ctors");
    let mut pending: Vec<_> = file.sections().filter(|section| section.name().is_ok_and(is_list)).collect();
    let mut reached = HashSet::new();
    while let Some(section) = pending.pop() {
        for (_, relocation) in section.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let Ok(symbol) = file.symbol_by_index(index) else { continue };
            if !symbol.is_local() {
                if !symbol.name().is_ok_and(|name| HARMLESS.contains(&name)) {
                    return true;
                }
            } else if let Some(index) = symbol.section_index()
                && reached.insert(index)
                && let Ok(target) = file.section_by_index(index)
                && !target.name().is_ok_and(|name| name.contains(REGISTRATION))
            {
                pending.push(target);
            }
        }
    }
    false
}
