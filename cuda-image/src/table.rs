//! The description of a bundle that is embedded beside its fatbin.
//!
//! It is written and read by one release, within one build, so it has no version. The first line is the header. A line
//! for each kernel follows, and then one for each variable, which starts with a tab. Tabs separate the fields.

use crate::error::{Error, Result};
use crate::{Arch, KernelInfo, Param, Version};
use std::fmt::Write;
use std::hash::Hasher;

/// What loading needs to know. Reading it does not touch the kernels' lines.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Header {
    /// The number of kernels.
    pub kernels: usize,
    /// The CUDA release that decides which drivers can use the cubins.
    pub toolkit: Option<Version>,
    /// Whether the cubins must be linked before they are loaded.
    pub relocatable: bool,
    /// Whether a kernel may require one block size.
    pub fixed_blocks: bool,
    /// The [`content_id`] of the fatbin.
    pub fatbin_id: u64,
}

impl Header {
    /// Reads the first line of a table.
    pub fn parse(table: &[u8]) -> Result<Self> {
        let parse = || {
            let mut fields = str::from_utf8(table.split(|&byte| byte == b'\n').next()?).ok()?.split('\t');
            Some(Self {
                kernels: fields.next()?.parse().ok()?,
                toolkit: fields.next()?.parse().ok(),
                relocatable: fields.next()?.parse().ok()?,
                fixed_blocks: fields.next()?.parse().ok()?,
                fatbin_id: fields.next()?.parse().ok()?,
            })
        };
        parse().ok_or_else(damaged)
    }
}

/// Starts the last field of a kernel's line, if that holds its parameters' layout IDs.
const LAYOUT_IDS: &str = "\t#";

/// Reads and writes the table.
pub struct Table(String);

impl Table {
    /// A table that has only its header.
    pub fn new(header: Header) -> Self {
        let Header { kernels, toolkit, relocatable, fixed_blocks, fatbin_id } = header;
        let toolkit = toolkit.map(|toolkit| toolkit.to_string()).unwrap_or_default();
        Self(format!("{kernels}\t{toolkit}\t{relocatable}\t{fixed_blocks}\t{fatbin_id}\n"))
    }

    /// Adds a kernel, with a layout ID for each parameter. That of a type which needs none is 0.
    pub fn push_kernel(&mut self, kernel: &KernelInfo, layout_ids: &[u64]) {
        let mut fields = vec![kernel.name.clone(), kernel.signature.clone(), kernel.symbol.clone()];
        fields.extend([words(&kernel.archs), words(&kernel.unbuilt_archs)]);
        fields.extend(kernel.params.iter().map(Param::encode));
        self.0 += &fields.join("\t");
        if layout_ids.iter().any(|&id| id != 0) {
            let _ = write!(self.0, "{LAYOUT_IDS}{}", words(layout_ids));
        }
        self.0.push('\n');
    }

    /// Adds a variable, with an ID of its type.
    pub fn push_variable(&mut self, symbol: &str, type_id: u64) {
        let _ = writeln!(self.0, "\t{symbol}\t{type_id}");
    }

    /// The table's text.
    pub fn into_text(self) -> String {
        self.0
    }

    /// The kernels of a table.
    pub fn kernels(table: &[u8]) -> Result<Vec<KernelInfo>> {
        let lines = str::from_utf8(table).map_err(|_| damaged())?.lines().skip(1);
        lines.filter(|line| !line.starts_with('\t')).map(read_kernel).collect()
    }

    /// The ID of the type of the variable with this symbol, if the table has it.
    pub fn variable_type_id(table: &[u8], symbol: &str) -> Option<u64> {
        let lines = str::from_utf8(table).ok()?.lines().rev();
        let mut variables = lines.map_while(|line| line.strip_prefix('\t')?.split_once('\t'));
        variables.find(|(known, _)| *known == symbol)?.1.parse().ok()
    }
}

fn words(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

fn read_kernel(line: &str) -> Result<KernelInfo> {
    let archs = |field: &str| field.split_whitespace().map(str::parse).collect::<Result<Vec<Arch>>>();
    let (line, layout_ids) = line.split_once(LAYOUT_IDS).unwrap_or((line, ""));
    let layout_ids = layout_ids.split_whitespace().map(|id| id.parse().map_err(|_| damaged()));
    let mut fields = line.split('\t');
    let mut next = || fields.next().ok_or_else(damaged);
    Ok(KernelInfo {
        name: next()?.to_owned(),
        signature: next()?.to_owned(),
        symbol: next()?.to_owned(),
        archs: archs(next()?)?,
        unbuilt_archs: archs(next()?)?,
        params: fields.map(Param::decode).collect::<Result<_>>()?,
        layout_ids: layout_ids.collect::<Result<_>>()?,
    })
}

fn damaged() -> Error {
    Error::new("the bundle's kernel table is damaged; run `cargo clean` and build again")
}

/// Tells one build's bytes from another's (XXH64). It is no defence against forgery.
pub fn content_id(bytes: &[u8]) -> u64 {
    let mut hasher = twox_hash::XxHash64::with_seed(0);
    hasher.write(bytes);
    hasher.finish()
}
