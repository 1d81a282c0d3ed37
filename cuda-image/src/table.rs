//! The kernel table: the description of a bundle that is embedded beside its fatbin.
//!
//! At build time, [`Table`] takes the bundle's kernels and variables and gives text. At run time it takes that text and
//! gives them back. One release writes and reads it, within one build, so it has no version.
//!
//! The first line is the header. A line for each kernel follows, and then one for each variable, which starts with a
//! tab. Tabs separate the fields.

use crate::error::{Error, Result};
use crate::{Arch, KernelInfo, Param, Version};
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
    /// Who can change one of its variables.
    pub writers: Writers,
    /// The [`content_id`] of the fatbin.
    pub fatbin_id: u64,
}

/// Who can change a bundle's variables.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Writers {
    /// It has none, or only `const` ones. So two modules of it behave as one.
    #[default]
    Nobody,
    /// Those that can change are `__constant__`.
    Host,
    /// Its kernels may, as well as the host.
    Kernels,
}

impl Writers {
    fn parse(text: &str) -> Option<Self> {
        [Self::Nobody, Self::Host, Self::Kernels].into_iter().find(|writers| format!("{writers:?}") == text)
    }
}

impl Header {
    /// Reads the first line of a table.
    pub fn parse(table: &[u8]) -> Result<Self> {
        Self::parse_first_line(table).ok_or_else(damaged)
    }

    fn parse_first_line(table: &[u8]) -> Option<Self> {
        let line = table.split(|&byte| byte == b'\n').next()?;
        let mut fields = str::from_utf8(line).ok()?.split('\t');
        Some(Self {
            kernels: fields.next()?.parse().ok()?,
            // This field is empty if the toolkit is unknown.
            toolkit: fields.next()?.parse().ok(),
            relocatable: fields.next()?.parse().ok()?,
            fixed_blocks: fields.next()?.parse().ok()?,
            writers: Writers::parse(fields.next()?)?,
            fatbin_id: fields.next()?.parse().ok()?,
        })
    }
}

/// Starts the last field of a kernel's line, if that holds its parameters' layout IDs.
const LAYOUT_IDS_MARKER: &str = "\t#";

/// What the table says of a variable.
pub struct VariableInfo<'a> {
    /// The symbol of each of its copies.
    pub symbols: Vec<&'a str>,
    /// Tells its type from others.
    pub type_id: u64,
    /// Whether it is `const`, so that kernels may have its value built in.
    pub is_const: bool,
}

/// Reads and writes the table.
pub struct Table {
    text: String,
}

impl Table {
    /// A table that has only its header.
    pub fn new(header: Header) -> Self {
        let Header { kernels, toolkit, relocatable, fixed_blocks, writers, fatbin_id } = header;
        let toolkit = toolkit.map(|toolkit| toolkit.to_string()).unwrap_or_default();
        let text = format!("{kernels}\t{toolkit}\t{relocatable}\t{fixed_blocks}\t{writers:?}\t{fatbin_id}\n");
        Self { text }
    }

    /// Adds a kernel, with a layout ID for each parameter. That of a type which needs none is 0.
    pub fn push_kernel(&mut self, kernel: &KernelInfo, layout_ids: &[u64]) {
        let mut fields = vec![
            kernel.name.clone(),
            kernel.signature.clone(),
            kernel.symbol.clone(),
            join_with_spaces(&kernel.archs),
            join_with_spaces(&kernel.unbuilt_archs),
            Vec::from_iter(kernel.other_names.iter().map(String::as_str)).join(";"),
        ];
        fields.extend(kernel.params.iter().map(Param::encode));
        self.text.push_str(&fields.join("\t"));
        if layout_ids.iter().any(|&id| id != 0) {
            self.text.push_str(LAYOUT_IDS_MARKER);
            self.text.push_str(&join_with_spaces(layout_ids));
        }
        self.text.push('\n');
    }

    /// Adds a variable.
    pub fn push_variable(&mut self, VariableInfo { symbols, type_id, is_const }: &VariableInfo<'_>) {
        self.text.push_str(&format!("\t{}\t{type_id}\t{is_const}\n", symbols.join(" ")));
    }

    /// The table's text.
    pub fn into_text(self) -> String {
        self.text
    }

    /// The kernels of a table.
    pub fn kernels(table: &[u8]) -> Result<Vec<KernelInfo>> {
        let text = str::from_utf8(table).map_err(|_| damaged())?;
        let lines_after_header = text.lines().skip(1);
        let mut kernels = Vec::new();
        for line in lines_after_header {
            let is_variable = line.starts_with('\t');
            if !is_variable {
                kernels.push(read_kernel(line)?);
            }
        }
        Ok(kernels)
    }

    /// The variable that has this symbol, if the table has it.
    pub fn variable<'a>(table: &'a [u8], symbol: &str) -> Option<VariableInfo<'a>> {
        let text = str::from_utf8(table).ok()?;
        // The variables come last, so the search runs backwards and ends at the first line that is not a variable's.
        for line in text.lines().rev() {
            let mut fields = line.strip_prefix('\t')?.split('\t');
            let symbols = Vec::from_iter(fields.next()?.split(' '));
            if symbols.contains(&symbol) {
                return Some(VariableInfo {
                    symbols,
                    type_id: fields.next()?.parse().ok()?,
                    is_const: fields.next()?.parse().ok()?,
                });
            }
        }
        None
    }
}

fn join_with_spaces(items: &[impl ToString]) -> String {
    let words: Vec<_> = items.iter().map(ToString::to_string).collect();
    words.join(" ")
}

fn read_kernel(line: &str) -> Result<KernelInfo> {
    let (line, layout_ids) = line.split_once(LAYOUT_IDS_MARKER).unwrap_or((line, ""));
    let mut fields = line.split('\t');
    let mut next_field = || fields.next().ok_or_else(damaged);
    Ok(KernelInfo {
        name: next_field()?.to_owned(),
        signature: next_field()?.to_owned(),
        symbol: next_field()?.to_owned(),
        archs: read_archs(next_field()?)?,
        unbuilt_archs: read_archs(next_field()?)?,
        other_names: next_field()?.split_terminator(';').map(str::to_owned).collect(),
        params: fields.map(Param::decode).collect::<Result<_>>()?,
        layout_ids: read_layout_ids(layout_ids)?,
    })
}

fn read_archs(field: &str) -> Result<Vec<Arch>> {
    field.split_whitespace().map(str::parse).collect()
}

fn read_layout_ids(field: &str) -> Result<Vec<u64>> {
    field.split_whitespace().map(|id| id.parse().map_err(|_| damaged())).collect()
}

fn damaged() -> Error {
    Error::new("the bundle's kernel table is damaged; run `cargo clean` and build again")
}

/// Tells one build's bytes from another's (XXH64). It is no defence against forgery.
pub fn content_id(bytes: &[u8]) -> u64 {
    let mut hasher = content_hasher();
    hasher.write(bytes);
    hasher.finish()
}

/// Gives the [`content_id`] of bytes that come in parts.
pub fn content_hasher() -> impl Hasher {
    twox_hash::XxHash64::with_seed(0)
}
