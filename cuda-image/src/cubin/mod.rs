//! Cubins: ELF files with NVIDIA's own sections.

mod attributes;
mod target;

use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::{Arch, CompiledKernel, CompiledVariable, EntryKind, Image, MAX_ENTRIES, Version};
use object::LittleEndian as LE;
use object::elf::{FileHeader64, SHT_SYMTAB, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use std::collections::{HashMap, HashSet};

const MACHINE_CUDA: [u8; 2] = 190u16.to_le_bytes();
const TYPE_RELOCATABLE: [u8; 2] = 1u16.to_le_bytes();
const SYMBOL_OBJECT: u8 = 1;
const SYMBOL_FUNCTION: u8 = 2;
const SYMBOL_CUDA_OBJECT: u8 = 13;
const OTHER_KERNEL: u8 = 0x10;
const RESERVED_SHARED_BYTES: u64 = 1024;

/// A parsed cubin, borrowed from its bytes.
#[derive(Clone, Debug)]
pub struct Cubin<'a> {
    arch: Arch,
    abi: u8,
    toolkit: Option<Version>,
    relocatable: bool,
    kernels: Vec<CompiledKernel<'a>>,
    variables: Vec<CompiledVariable<'a>>,
}

/// The sections, by name.
struct Sections<'a> {
    bytes: &'a [u8],
    by_name: HashMap<&'a [u8], &'a SectionHeader64<LE>>,
}

impl<'a> Sections<'a> {
    /// The section's content, which is empty if there is no such section.
    fn data(&self, name: &str) -> Result<Bytes<'a>> {
        let data = self.by_name.get(name.as_bytes()).map(|section| section.data(LE, self.bytes));
        Ok(Bytes::new(data.transpose().map_err(damaged)?.unwrap_or_default()))
    }
}

fn damaged(error: object::Error) -> Error {
    Error::new(format!("the cubin is truncated or damaged: {error}"))
}

impl<'a> Cubin<'a> {
    /// Reads a cubin, and checks that all of it lies within `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        length(bytes)?;
        let header = FileHeader64::<LE>::parse(bytes).map_err(damaged)?;
        let table = header.sections(LE, bytes).map_err(damaged)?;
        for segment in header.program_headers(LE, bytes).map_err(damaged)? {
            Bytes::new(bytes).slice(segment.p_offset.get(LE), segment.p_filesz.get(LE), "a segment of the cubin")?;
        }
        let mut sections = Sections { bytes, by_name: HashMap::new() };
        let mut info_bytes = 0;
        for section in table.iter() {
            let name = table.section_name(LE, section).map_err(damaged)?;
            // Relocatable cubins give memory that has no content a type of their own instead of SHT_NOBITS.
            let no_content =
                [&b".nv.shared"[..], b".nv.local", b".nv.merc.nv.shared"].iter().any(|p| name.starts_with(p))
                    || name.ends_with(b".nv.global");
            if !no_content {
                let data = section.data(LE, bytes).map_err(damaged)?;
                info_bytes += if name.starts_with(b".nv.info") { data.len() } else { 0 };
            }
            sections.by_name.insert(name, section);
        }
        if info_bytes > bytes.len() {
            return Err(Error::new("the cubin is damaged: its sections overlap"));
        }
        let (arch, toolkit) = target::read(Bytes::new(bytes), &sections)?;
        let relocatable = is_relocatable(bytes);
        let mut cubin = Self { arch, abi: bytes[8], toolkit, relocatable, kernels: Vec::new(), variables: Vec::new() };

        let registers = attributes::registers(sections.data(".nv.info")?)?;
        let symbols = table.symbols(LE, bytes, SHT_SYMTAB).map_err(damaged)?;
        let mut seen = HashSet::new();
        for (index, symbol) in symbols.enumerate() {
            let Some(section) = symbols.symbol_section(LE, symbol, index).map_err(damaged)? else { continue };
            let name = || {
                let name = symbols.symbol_name(LE, symbol).map_err(damaged)?;
                str::from_utf8(name).map_err(|_| Error::new("the cubin is damaged: a symbol's name is not text"))
            };
            match symbol.st_type().0 {
                SYMBOL_FUNCTION if symbol.st_other().0 & OTHER_KERNEL != 0 && seen.insert(name()?) => {
                    cubin.push_kernel(name()?, registers.get(&(index.0 as u32)).copied(), &sections)?;
                }
                SYMBOL_OBJECT | SYMBOL_CUDA_OBJECT => {
                    let home = table.section(section).and_then(|section| table.section_name(LE, section));
                    if matches!(home.map_err(damaged)?, b".nv.global" | b".nv.global.init" | b".nv.constant3") {
                        cubin.variables.push(CompiledVariable { symbol: name()?, size: symbol.st_size(LE) });
                    }
                }
                _ => {}
            }
        }
        cubin.kernels.sort_by_key(|kernel| kernel.symbol);
        Ok(cubin)
    }

    fn push_kernel(&mut self, symbol: &'a str, registers: Option<u32>, sections: &Sections<'a>) -> Result<()> {
        if self.kernels.len() == MAX_ENTRIES {
            return Err(Error::new(format!("the cubin has more than the limit of {MAX_ENTRIES} kernels")));
        }
        let mut kernel = CompiledKernel { symbol, registers, ..Default::default() };
        attributes::describe(sections.data(&format!(".nv.info.{symbol}"))?, &mut kernel)?;
        if let Some(shared) = sections.by_name.get(format!(".nv.shared.{symbol}").as_bytes()) {
            let total = shared.sh_size(LE);
            if self.arch.number() >= 90 && !self.relocatable && total >= RESERVED_SHARED_BYTES {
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
        self.abi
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

pub(crate) fn is_cubin(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF") && bytes.get(18..20) == Some(&MACHINE_CUDA)
}

pub(crate) fn is_relocatable(elf: &[u8]) -> bool {
    elf.get(16..18) == Some(&TYPE_RELOCATABLE)
}

/// The length without padding: up to the end of the later header table.
pub(crate) fn length(bytes: &[u8]) -> Result<usize> {
    if !is_cubin(bytes) || bytes[4] != 2 {
        return Err(Error::new("not a cubin: it is not a 64-bit ELF file for an NVIDIA GPU"));
    }
    let file = Bytes::new(bytes);
    let table_end = |offset_field, entry_size_field: u64, what| -> Result<usize> {
        let size = u64::from(file.u16(entry_size_field)?) * u64::from(file.u16(entry_size_field + 2)?);
        let table = file.slice(file.u64(offset_field)?, size, what)?;
        Ok(table.base + table.data.len())
    };
    let segments = table_end(0x20, 0x36, "the cubin's program header table")?;
    Ok(segments.max(table_end(0x28, 0x3A, "the cubin's section table")?))
}
