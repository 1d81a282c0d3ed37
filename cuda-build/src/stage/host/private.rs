//! Ties a prepared library to its own copy of the CUDA runtime, by giving the symbols between them a suffix.
//!
//! A linker would bind the library to whichever runtime it meets first, and would merge its inline functions and template
//! instances with those of code for another release. Libraries of one runtime get the same suffix, and so share all that, as
//! compiled ones do.
//!
//! The runtime is shipped as NVIDIA made it, and gets its suffix on the user's machine. So these rules are part of format 3.

use super::sections::{move_section, overwrite};
use super::symbols::{global_symbols, parse};
use crate::base::error::{Error, Result};
use object::elf::Sym64;
use object::{Endianness, File, Object, ObjectComdat, ObjectSection, ObjectSymbol};
use std::collections::HashSet;
use std::mem::offset_of;

/// What starts the names of our guards and hooks, and of the functions that register linked device code.
const CALL_THE_RUNTIME: [&str; 3] = ["__cuda_build_guard_", "__cuda_build_hook_", "__cudaRegisterLinkedBinary"];
/// What a program must have only once: the descriptions of types, and the static variables of the C++ library's functions.
const OF_THE_PROGRAM: [&str; 7] = ["_ZTI", "_ZTS", "DW.ref.", "_ZZNSt", "_ZZNKSt", "_ZGVZNSt", "_ZGVZNKSt"];

pub struct PrivateNames {
    suffix: String,
    names: HashSet<String>,
}

impl PrivateNames {
    /// The names of all that the runtime's objects define.
    pub fn of_runtime<'a>(suffix: &str, objects: impl IntoIterator<Item = &'a [u8]>) -> Result<Self> {
        let mut private = Self { suffix: suffix.to_owned(), names: HashSet::new() };
        for object in objects {
            private.names.extend(global_symbols(object)?.into_iter().filter(|name| !is_of_the_program(name)));
            private.add_merged(object)?;
        }
        Ok(private)
    }

    /// Adds the names in an object that a linker would merge with another's.
    pub fn add_merged(&mut self, object: &[u8]) -> Result<()> {
        let file = parse(object)?;
        let mut sections = HashSet::new();
        for group in file.comdats() {
            if let Some(signature) = group.name().ok().filter(|name| !name.is_empty() && !is_of_the_program(name)) {
                self.names.insert(signature.to_owned());
                sections.extend(group.sections());
            }
        }
        let merged =
            file.symbols().filter(|symbol| symbol.section_index().is_some_and(|index| sections.contains(&index)));
        let merged = merged.filter(|symbol| symbol.is_global()).filter_map(|symbol| symbol.name().ok());
        self.names.extend(merged.map(str::to_owned));
        Ok(())
    }

    /// The name that a symbol gets, if that is another.
    pub fn renamed(&self, name: &str) -> Option<String> {
        let is_private = self.names.contains(name) || CALL_THE_RUNTIME.iter().any(|start| name.starts_with(start));
        is_private.then(|| format!("{name}{}", self.suffix))
    }

    /// The ELF object with the new names. Its table of strings moves to its end, where it has room for them.
    pub fn apply(&self, object: &[u8]) -> Result<Vec<u8>> {
        self.patch(&parse(object)?, object).ok_or_else(|| Error::new("cannot rename the symbols of a host object"))
    }

    fn patch(&self, file: &File<'_>, object: &[u8]) -> Option<Vec<u8>> {
        let mut patched = object.to_vec();
        let Some(table) = file.section_by_name(".symtab") else { return Some(patched) };
        let table = usize::try_from(table.file_range().filter(|_| matches!(file, File::Elf64(_)))?.0).ok()?;
        let mut strings = file.section_by_name(".strtab")?.data().ok()?.to_vec();
        for symbol in file.symbols() {
            let Some(name) = symbol.name().ok().and_then(|name| self.renamed(name)) else { continue };
            type Entry = Sym64<Endianness>;
            let field = table + symbol.index().0 * size_of::<Entry>() + offset_of!(Entry, st_name);
            overwrite(&mut patched, field, &u32::try_from(strings.len()).ok()?.to_le_bytes())?;
            strings.extend_from_slice(name.as_bytes());
            strings.push(0);
        }
        let start = patched.len() as u64;
        move_section(&mut patched, ".strtab", start..start + strings.len() as u64)?;
        patched.extend_from_slice(&strings);
        Some(patched)
    }
}

fn is_of_the_program(name: &str) -> bool {
    OF_THE_PROGRAM.iter().any(|start| name.starts_with(start))
}
