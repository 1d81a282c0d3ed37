//! The reader of cubins, which are ELF files with NVIDIA's own sections.
//!
//! [`Cubin::parse`] takes the bytes of a cubin and gives its target, its kernels and its variables. It does not look at
//! the machine code.

mod attributes;
mod sections;
mod target;

use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::{Arch, CompiledKernel, CompiledVariable, EntryKind, Image, MAX_ENTRIES, Version, elf};
use object::LittleEndian;
use object::elf::{FileHeader64, SHT_SYMTAB};
use object::read::elf::{FileHeader, Sym};
use sections::{SectionTable, Sections, damaged};
use std::collections::HashSet;

// The types of symbols.
const STT_OBJECT: u8 = 1;
const STT_FUNC: u8 = 2;
const STT_CUDA_OBJECT: u8 = 13;
/// The bit of `st_other` that marks a function as a kernel.
const STO_CUDA_ENTRY: u8 = 0x10;

/// The part of a kernel's shared memory section that a linked cubin reserves for the system.
const RESERVED_SHARED_BYTES: u64 = 1024;
const FIRST_ARCH_WITH_RESERVED_SHARED: u32 = 90;

/// A parsed cubin, borrowed from its bytes.
#[derive(Clone, Debug)]
pub struct Cubin<'a> {
    arch: Arch,
    abi_version: u8,
    toolkit: Option<Version>,
    relocatable: bool,
    kernels: Vec<CompiledKernel<'a>>,
    variables: Vec<CompiledVariable<'a>>,
}

impl<'a> Cubin<'a> {
    /// Reads a cubin, and checks that all of it lies within `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        // This checks the ELF header and the bounds of both header tables.
        length(bytes)?;
        let file = Bytes::new(bytes);
        let header = FileHeader64::<LittleEndian>::parse(bytes).map_err(damaged)?;
        let section_table = header.sections(LittleEndian, bytes).map_err(damaged)?;
        for segment in header.program_headers(LittleEndian, bytes).map_err(damaged)? {
            let offset = segment.p_offset.get(LittleEndian);
            let size = segment.p_filesz.get(LittleEndian);
            file.slice(offset, size, "a segment of the cubin")?;
        }
        let sections = Sections::read(bytes, &section_table)?;

        let abi_version = bytes[elf::EI_ABIVERSION];
        let target = target::read(file, abi_version, &sections)?;
        let mut cubin = Self {
            arch: target.arch,
            abi_version,
            toolkit: target.toolkit,
            relocatable: elf::is_relocatable(bytes),
            kernels: Vec::new(),
            variables: Vec::new(),
        };
        cubin.read_symbols(bytes, &section_table, &sections)?;
        cubin.kernels.sort_by_key(|kernel| kernel.symbol);
        Ok(cubin)
    }

    /// Adds the kernels and variables that the symbol table defines.
    fn read_symbols(&mut self, file: &'a [u8], table: &SectionTable<'a>, sections: &Sections<'a>) -> Result<()> {
        let register_counts = attributes::register_counts(sections.data(".nv.info")?)?;
        let symbols = table.symbols(LittleEndian, file, SHT_SYMTAB).map_err(damaged)?;
        let mut kernel_names = HashSet::new();
        for (index, symbol) in symbols.enumerate() {
            let Some(section_index) = symbols.symbol_section(LittleEndian, symbol, index).map_err(damaged)? else {
                continue;
            };
            let is_kernel = symbol.st_other().0 & STO_CUDA_ENTRY != 0;
            match symbol.st_type().0 {
                STT_FUNC if is_kernel => {
                    let name = name_as_text(symbols.symbol_name(LittleEndian, symbol))?;
                    let is_new = kernel_names.insert(name);
                    if is_new {
                        let registers = register_counts.get(&(index.0 as u32)).copied();
                        self.push_kernel(name, registers, sections)?;
                    }
                }
                STT_OBJECT | STT_CUDA_OBJECT => {
                    let section = table.section(section_index).map_err(damaged)?;
                    let section_name = table.section_name(LittleEndian, section).map_err(damaged)?;
                    if holds_variables(section_name) {
                        let name = name_as_text(symbols.symbol_name(LittleEndian, symbol))?;
                        self.variables.push(CompiledVariable {
                            symbol: name,
                            size: symbol.st_size(LittleEndian),
                            is_in_constant_memory: section_name == CONSTANT_MEMORY,
                        });
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn push_kernel(&mut self, symbol: &'a str, registers: Option<u32>, sections: &Sections<'a>) -> Result<()> {
        if self.kernels.len() == MAX_ENTRIES {
            return Err(Error::new(format!("the cubin has more than the limit of {MAX_ENTRIES} kernels")));
        }
        let mut kernel = CompiledKernel { symbol, registers, ..Default::default() };
        let attribute_list = sections.data(&format!(".nv.info.{symbol}"))?;
        attributes::describe_kernel(attribute_list, &mut kernel)?;

        if let Some(total) = sections.size(&format!(".nv.shared.{symbol}")) {
            let reserves_shared = self.arch.number() >= FIRST_ARCH_WITH_RESERVED_SHARED && !self.relocatable;
            if reserves_shared && total >= RESERVED_SHARED_BYTES {
                kernel.reserved_shared_bytes = RESERVED_SHARED_BYTES;
            }
            kernel.shared_bytes = total - kernel.reserved_shared_bytes;
        }
        self.kernels.push(kernel);
        Ok(())
    }

    /// The target, with its suffix.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// The version of NVIDIA's ELF ABI: 7 from CUDA 12.4, 8 from CUDA 13.
    pub fn abi_version(&self) -> u8 {
        self.abi_version
    }

    /// The CUDA release that built it.
    pub fn toolkit(&self) -> Option<Version> {
        self.toolkit
    }

    /// What [`select`](crate::select()) needs to know of it.
    pub fn image(&self) -> Image {
        Image::new(EntryKind::Sass, self.arch, Version::new(0, 0)).built_by(self.toolkit).relocatable(self.relocatable)
    }

    /// Whether it must be linked before it can be loaded.
    pub fn is_relocatable(&self) -> bool {
        self.relocatable
    }

    /// The kernels, sorted by symbol.
    pub fn kernels(&self) -> &[CompiledKernel<'a>] {
        &self.kernels
    }

    /// The variables that it defines.
    pub fn variables(&self) -> &[CompiledVariable<'a>] {
        &self.variables
    }
}

fn name_as_text(name: object::Result<&[u8]>) -> Result<&str> {
    let name = name.map_err(damaged)?;
    str::from_utf8(name).map_err(|_| Error::new("the cubin is damaged: a symbol's name is not text"))
}

const CONSTANT_MEMORY: &[u8] = b".nv.constant3";

/// Whether this is a section for `__device__` or `__constant__` variables.
fn holds_variables(section_name: &[u8]) -> bool {
    matches!(section_name, b".nv.global" | b".nv.global.init" | CONSTANT_MEMORY)
}

pub(crate) fn is_cubin(bytes: &[u8]) -> bool {
    bytes.starts_with(elf::MAGIC) && elf::is_for_nvidia_gpu(bytes)
}

/// The length without padding: up to the end of the later header table.
pub(crate) fn length(bytes: &[u8]) -> Result<usize> {
    if !is_cubin(bytes) || !elf::is_64_bit(bytes) {
        return Err(Error::new("not a cubin: it is not a 64-bit ELF file for an NVIDIA GPU"));
    }
    let file = Bytes::new(bytes);
    let program_headers_end = PROGRAM_HEADERS.end(file)?;
    let section_headers_end = SECTION_HEADERS.end(file)?;
    Ok(program_headers_end.max(section_headers_end))
}

/// The fields of the ELF header that locate one of the two header tables.
struct HeaderTable {
    offset_field: u64,
    entry_size_field: u64,
    count_field: u64,
    description: &'static str,
}

const PROGRAM_HEADERS: HeaderTable = HeaderTable {
    offset_field: elf::E_PHOFF,
    entry_size_field: elf::E_PHENTSIZE,
    count_field: elf::E_PHNUM,
    description: "the cubin's program header table",
};

const SECTION_HEADERS: HeaderTable = HeaderTable {
    offset_field: elf::E_SHOFF,
    entry_size_field: elf::E_SHENTSIZE,
    count_field: elf::E_SHNUM,
    description: "the cubin's section table",
};

impl HeaderTable {
    /// The offset at which the table ends. It is an error if that is beyond the file.
    fn end(&self, file: Bytes<'_>) -> Result<usize> {
        let entry_size = u64::from(file.u16(self.entry_size_field)?);
        let count = u64::from(file.u16(self.count_field)?);
        let offset = file.u64(self.offset_field)?;
        let table = file.slice(offset, entry_size * count, self.description)?;
        Ok(table.base + table.data.len())
    }
}
