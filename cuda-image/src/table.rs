//! The description of a bundle that is embedded beside its fatbin.
//!
//! It is written and read by one release, within one build, so it has no version. The first line is the header and
//! each further line a kernel, with tabs between the fields.

use crate::error::{Error, Result};
use crate::{Arch, KernelInfo, Param, Version};
use std::hash::Hasher;

/// What loading needs to know. Reading it does not touch the kernels' lines.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Header {
    /// The number of kernels.
    pub kernels: usize,
    /// The oldest CUDA release that built one of the cubins.
    pub toolkit: Option<Version>,
    /// Whether the cubins must be linked before they are loaded.
    pub relocatable: bool,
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
                fatbin_id: fields.next()?.parse().ok()?,
            })
        };
        parse().ok_or_else(damaged)
    }
}

/// Reads and writes the table.
pub struct Table;

impl Table {
    /// The table's text.
    pub fn write<'a>(header: Header, kernels: impl IntoIterator<Item = &'a KernelInfo>) -> String {
        let toolkit = header.toolkit.map(|toolkit| toolkit.to_string()).unwrap_or_default();
        let mut text = format!("{}\t{toolkit}\t{}\t{}\n", header.kernels, header.relocatable, header.fatbin_id);
        let words = |archs: &[Arch]| archs.iter().map(Arch::to_string).collect::<Vec<_>>().join(" ");
        for kernel in kernels {
            let mut fields = vec![kernel.name.clone(), kernel.signature.clone(), kernel.symbol.clone()];
            fields.extend([words(&kernel.archs), words(&kernel.unbuilt_archs)]);
            fields.extend(kernel.params.iter().map(Param::encode));
            text += &fields.join("\t");
            text.push('\n');
        }
        text
    }

    /// The kernels of a table.
    pub fn kernels(table: &[u8]) -> Result<Vec<KernelInfo>> {
        let archs = |field: &str| field.split_whitespace().map(str::parse).collect::<Result<Vec<_>>>();
        let kernel = |line: &str| {
            let mut fields = line.split('\t');
            let mut next = || fields.next().ok_or_else(damaged);
            Ok(KernelInfo {
                name: next()?.to_owned(),
                signature: next()?.to_owned(),
                symbol: next()?.to_owned(),
                archs: archs(next()?)?,
                unbuilt_archs: archs(next()?)?,
                params: fields.map(Param::decode).collect::<Result<_>>()?,
            })
        };
        str::from_utf8(table).map_err(|_| damaged())?.lines().skip(1).map(kernel).collect()
    }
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
