//! Checks a tensor map against its buffer and the GPU's rules, and has the driver encode it.

use crate::driver::{Driver, RawTensorMap};
use crate::error::{Result, bail};

const MAX_RANK: usize = 5;
const MAX_TILE: usize = 256;
/// Of the address, of each stride, and of a tile's row.
const ALIGNMENT: usize = 16;

/// All of a map but its address.
#[derive(Clone, Copy)]
pub struct Tiling<'a> {
    pub buffer_len: usize,
    pub element_bytes: usize,
    pub data_type: u32,
    pub size: &'a [usize],
    pub strides: &'a [usize],
    pub tile: &'a [usize],
    pub swizzle: usize,
    pub l2_promotion: usize,
}

impl Tiling<'_> {
    /// The driver's form. `parameter` names it in an error.
    pub fn encode(&self, driver: &Driver, address: u64, parameter: &dyn Fn() -> String) -> Result<RawTensorMap> {
        let position = |bytes, known: [usize; 4]| known.iter().position(|&one| one == bytes).map(|at| at as u32);
        let (Some(swizzle), Some(promotion)) =
            (position(self.swizzle, [0, 32, 64, 128]), position(self.l2_promotion, [0, 64, 128, 256]))
        else {
            let rule = "a swizzle of 0, 32, 64 or 128 bytes, and an L2 promotion of 0, 64, 128 or 256";
            bail!(InvalidInput, "the tensor map for {} needs {rule}", parameter());
        };
        if let Some(rule) = self.broken_rule(address) {
            let Self { size, strides, tile, .. } = self;
            bail!(
                InvalidInput,
                "the tensor map for {} {rule}; it has the size {size:?}, the strides {strides:?} and the tile {tile:?}",
                parameter()
            );
        }

        let padded = |values: &[usize]| std::array::from_fn::<_, MAX_RANK, _>(|axis| *values.get(axis).unwrap_or(&1));
        let size = padded(self.size).map(|len| len as u64);
        let strides = padded(self.strides).map(|stride| (stride * self.element_bytes) as u64);
        let (tile, steps) = (padded(self.tile).map(|len| len as u32), [1; MAX_RANK]);
        let (rank, no_interleave, fill_with_zeros) = (self.size.len() as u32, 0, 0);
        let mut map = RawTensorMap([0; _]);
        // SAFETY: each array has a number for every dimension, and the call only writes the map.
        let code = unsafe {
            (driver.cuTensorMapEncodeTiled)(
                &mut map,
                self.data_type,
                rank,
                address,
                size.as_ptr(),
                strides[1..].as_ptr(),
                tile.as_ptr(),
                steps.as_ptr(),
                no_interleave,
                swizzle,
                promotion,
                fill_with_zeros,
            )
        };
        if !code.is_success() {
            code.check(format_args!("make the tensor map for {}, which needs compute capability 9.0", parameter()))?;
        }
        Ok(map)
    }

    fn broken_rule(&self, address: u64) -> Option<String> {
        let Self { buffer_len, element_bytes, size, strides, tile, swizzle, .. } = *self;
        if !(1..=MAX_RANK).contains(&size.len()) {
            return Some(format!("needs 1 to {MAX_RANK} dimensions"));
        }
        let bytes = |elements: usize| elements as u128 * element_bytes as u128;
        let is_aligned = |bytes: u128| bytes.is_multiple_of(ALIGNMENT as u128);
        let last_index =
            || -> u128 { size.iter().zip(strides).map(|(len, stride)| (len - 1) as u128 * *stride as u128).sum() };
        Some(if size.iter().any(|&len| !(1..=1 << 32).contains(&(len as u64))) {
            "needs 1 to 2^32 elements in each dimension".to_owned()
        } else if strides[0] != 1
            || strides[1..].iter().any(|&stride| !is_aligned(bytes(stride)) || bytes(stride) >= 1 << 40)
        {
            format!("needs a first stride of 1, and others that are multiples of {ALIGNMENT} bytes below 2^40")
        } else if last_index() >= buffer_len as u128 {
            format!("reaches {} elements, but its buffer has {buffer_len}", last_index() + 1)
        } else if tile.iter().any(|len| !(1..=MAX_TILE).contains(len)) || !is_aligned(bytes(tile[0])) {
            format!("needs a tile of 1 to {MAX_TILE} in each dimension, whose first is a multiple of {ALIGNMENT} bytes")
        } else if swizzle != 0 && bytes(tile[0]) > swizzle as u128 {
            format!("needs a tile whose first dimension is within the swizzle's {swizzle} bytes")
        } else if !is_aligned(address.into()) {
            format!("needs a buffer that is aligned to {ALIGNMENT} bytes, and this one is at {address:#x}")
        } else {
            return None;
        })
    }
}

#[test]
fn each_rule_is_named() {
    let (size, strides, tile) = (&[30, 8], &[1, 32], &[16, 4]);
    let right =
        Tiling { buffer_len: 254, element_bytes: 4, data_type: 7, size, strides, tile, swizzle: 64, l2_promotion: 0 };
    assert_eq!(right.broken_rule(16), None);
    assert!(right.broken_rule(4).unwrap().contains("at 0x4"));
    for (wrong, words) in [
        (Tiling { buffer_len: 253, ..right }, "reaches 254 elements"),
        (Tiling { size: &[], ..right }, "1 to 5 dimensions"),
        (Tiling { size: &[0, 8], ..right }, "1 to 2^32"),
        (Tiling { strides: &[1, 30], ..right }, "multiples of 16"),
        (Tiling { strides: &[2, 32], ..right }, "first stride"),
        (Tiling { strides: &[1, usize::MAX - 3], ..right }, "below 2^40"),
        (Tiling { tile: &[3, 4], ..right }, "multiple of 16"),
        (Tiling { tile: &[16, 257], ..right }, "1 to 256"),
        (Tiling { swizzle: 32, ..right }, "32 bytes"),
    ] {
        assert!(wrong.broken_rule(16).unwrap().contains(words), "{words}");
    }
}
