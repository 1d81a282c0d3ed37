//! The attribute lists in the sections `.nv.info`, `.nv.info.KERNEL` and `.nv.compat`.
//!
//! A list is a run of records, each a `u8` format, a `u8` code and a `u16`. The `u16` is either the value itself or the
//! length of a value that follows. This module takes a section's bytes and gives what they say of kernels: parameters,
//! launch bounds and register counts.

use crate::bytes::Bytes;
use crate::error::Result;
use crate::{CompiledKernel, ParamSlot};
use std::collections::{BTreeMap, HashMap};

const RECORD_HEADER_BYTES: u64 = 4;
/// The offset of the `u16` that is a record's value, or the length of its value.
const VALUE_OR_LENGTH: u64 = 2;
/// The format of a record whose value follows its header.
const FORMAT_WITH_DATA: u8 = 4;

// The codes of the attributes.
const MAX_THREADS: u8 = 0x05;
const REQUIRED_THREADS: u8 = 0x10;
const PARAM: u8 = 0x17;
const REGISTERS: u8 = 0x2F;
const CLUSTER: u8 = 0x3D;
/// Replaces `PARAM` in a kernel with over 4 KB of parameters.
const LARGE_PARAM: u8 = 0x45;
const BLOCKS_ARE_CLUSTERS: u8 = 0x5B;

// The offsets within the value of `REGISTERS`.
const REGISTERS_SYMBOL_INDEX: u64 = 0;
const REGISTERS_COUNT: u64 = 4;

// The offsets within the value of `PARAM` and `LARGE_PARAM`.
const PARAM_ORDINAL: u64 = 4;
const PARAM_OFFSET: u64 = 6;
const PARAM_SIZE_AND_FLAGS: u64 = 8;

/// `PARAM` has the size in the high bits of its last word.
const PARAM_SIZE_SHIFT: u32 = 18;
/// `LARGE_PARAM` has the size in the low bits of its last word.
const LARGE_PARAM_SIZE_MASK: u32 = 0xffff;

pub(super) struct Attribute<'a> {
    pub code: u8,
    pub value: Bytes<'a>,
}

/// Takes the first attribute off `list`, or returns `None` if the list is empty.
pub(super) fn take_next<'a>(list: &mut Bytes<'a>) -> Result<Option<Attribute<'a>>> {
    if list.len() == 0 {
        return Ok(None);
    }
    let [format, code] = list.u16(0)?.to_le_bytes();
    let mut value_start = VALUE_OR_LENGTH;
    let mut record_end = RECORD_HEADER_BYTES;
    if format == FORMAT_WITH_DATA {
        value_start = RECORD_HEADER_BYTES;
        record_end += u64::from(list.u16(VALUE_OR_LENGTH)?);
    }
    let value = list.slice(value_start, record_end - value_start, "an attribute in the cubin")?;
    *list = list.skip(record_end, "an attribute in the cubin")?;
    Ok(Some(Attribute { code, value }))
}

/// The register count of each function, by the index of its symbol.
pub(super) fn register_counts(mut list: Bytes<'_>) -> Result<HashMap<u32, u32>> {
    let mut counts = HashMap::new();
    while let Some(Attribute { code, value }) = take_next(&mut list)? {
        if code == REGISTERS {
            let symbol_index = value.u32(REGISTERS_SYMBOL_INDEX)?;
            let count = value.u32(REGISTERS_COUNT)?;
            counts.insert(symbol_index, count);
        }
    }
    Ok(counts)
}

/// Fills in the parameters and launch bounds of `kernel` from its own attribute list.
pub(super) fn describe_kernel(mut list: Bytes<'_>, kernel: &mut CompiledKernel<'_>) -> Result<()> {
    let mut params_by_ordinal = BTreeMap::new();
    while let Some(Attribute { code, value }) = take_next(&mut list)? {
        match code {
            PARAM | LARGE_PARAM => {
                let word = value.u32(PARAM_SIZE_AND_FLAGS)?;
                let size = if code == PARAM { word >> PARAM_SIZE_SHIFT } else { word & LARGE_PARAM_SIZE_MASK };
                let ordinal = value.u16(PARAM_ORDINAL)?;
                let offset = value.u16(PARAM_OFFSET)?.into();
                params_by_ordinal.insert(ordinal, ParamSlot { offset, size, align: None });
            }
            MAX_THREADS => kernel.max_threads = Some(dimensions(value)?),
            REQUIRED_THREADS => kernel.required_threads = Some(dimensions(value)?),
            CLUSTER => kernel.cluster = Some(dimensions(value)?),
            BLOCKS_ARE_CLUSTERS => kernel.grid_counts_clusters = true,
            _ => {}
        }
    }
    kernel.params = params_by_ordinal.into_values().collect();
    Ok(())
}

/// Reads a value that is three `u32`s in a row.
fn dimensions(value: Bytes<'_>) -> Result<[u32; 3]> {
    let x = value.u32(0)?;
    let y = value.u32(4)?;
    let z = value.u32(8)?;
    Ok([x, y, z])
}
