//! The attribute lists in `.nv.info`, `.nv.info.KERNEL` and `.nv.compat`.

use crate::bytes::Bytes;
use crate::error::Result;
use crate::{CompiledKernel, ParamSlot};
use std::collections::{BTreeMap, HashMap};

const FORMAT_WITH_DATA: u8 = 4;

const MAX_THREADS: u8 = 0x05;
const REQUIRED_THREADS: u8 = 0x10;
const PARAM: u8 = 0x17;
const REGISTERS: u8 = 0x2F;
const CLUSTER: u8 = 0x3D;
/// Replaces `PARAM` in a kernel with over 4 KB of parameters.
const LARGE_PARAM: u8 = 0x45;
const BLOCKS_ARE_CLUSTERS: u8 = 0x5B;

/// Calls `visit` with each attribute's code and value. A record is `u8 format, u8 code, u16 value or length`.
pub(super) fn each<'a>(mut list: Bytes<'a>, mut visit: impl FnMut(u8, Bytes<'a>) -> Result<()>) -> Result<()> {
    while list.len() > 0 {
        let [format, code] = list.u16(0)?.to_le_bytes();
        let (offset, len) = if format == FORMAT_WITH_DATA { (4, list.u16(2)?.into()) } else { (2, 2) };
        visit(code, list.slice(offset, len, "an attribute in the cubin")?)?;
        list = list.skip(offset + len, "an attribute in the cubin")?;
    }
    Ok(())
}

/// Register counts by symbol index.
pub(super) fn registers(list: Bytes<'_>) -> Result<HashMap<u32, u32>> {
    let mut registers = HashMap::new();
    each(list, |code, value| {
        if code == REGISTERS {
            registers.insert(value.u32(0)?, value.u32(4)?);
        }
        Ok(())
    })?;
    Ok(registers)
}

pub(super) fn describe(list: Bytes<'_>, kernel: &mut CompiledKernel<'_>) -> Result<()> {
    let mut by_ordinal = BTreeMap::new();
    each(list, |code, value| {
        let dims = || Ok(Some([value.u32(0)?, value.u32(4)?, value.u32(8)?]));
        match code {
            PARAM | LARGE_PARAM => {
                let word = value.u32(8)?;
                let size = if code == PARAM { word >> 18 } else { word & 0xffff };
                by_ordinal.insert(value.u16(4)?, ParamSlot { offset: value.u16(6)?.into(), size, align: None });
            }
            MAX_THREADS => kernel.max_threads = dims()?,
            REQUIRED_THREADS => kernel.required_threads = dims()?,
            CLUSTER => kernel.cluster = dims()?,
            BLOCKS_ARE_CLUSTERS => kernel.grid_counts_clusters = true,
            _ => {}
        }
        Ok(())
    })?;
    kernel.params = by_ordinal.into_values().collect();
    Ok(())
}
