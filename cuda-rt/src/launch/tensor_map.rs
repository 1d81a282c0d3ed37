//! Hopper's tensor maps, which tell the copy engine how a buffer is cut into tiles.

use super::buffer::{AnyTensor, Buffer};
use super::tiling::Tiling;
use crate::types::{Bf16, F8E4M3, F8E5M2, F16};

/// A borrowed buffer as a tensor of `RANK` dimensions, for a kernel's `CUtensorMap` parameter.
///
/// Each array starts with the dimension whose elements are adjacent. The launch checks the map against the buffer and the
/// GPU's rules, and a contract can read its fields.
///
/// ```no_run
/// use cuda_rt::TensorMap;
/// use cuda_rt::cudarc::driver::CudaSlice;
///
/// // 1024 rows of 512 numbers, in tiles of 64 rows of 32.
/// fn tiles(matrix: &CudaSlice<f32>) -> TensorMap<&CudaSlice<f32>, 2> {
///     TensorMap::new(matrix, [512, 1024], [32, 64]).swizzle(128)
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct TensorMap<B, const RANK: usize> {
    buffer: B,
    /// The elements in each dimension. Beyond them a load gives zeros, and a store does nothing.
    pub size: [usize; RANK],
    /// The elements from one index to the next, in each dimension. The first is 1.
    pub strides: [usize; RANK],
    /// The elements that one copy moves, in each dimension.
    pub tile: [usize; RANK],
    /// The bytes that shared memory is swizzled over: 0, 32, 64 or 128.
    pub swizzle: usize,
    /// The bytes that the L2 cache fetches at once: 0 for its own choice, 64, 128 or 256.
    pub l2_promotion: usize,
}

impl<B: Buffer, const RANK: usize> TensorMap<B, RANK> {
    /// A tensor with no gaps.
    pub fn new(buffer: B, size: [usize; RANK], tile: [usize; RANK]) -> Self {
        let strides = std::array::from_fn(|axis| size[..axis].iter().fold(1, |all, one| one.saturating_mul(all)));
        Self { buffer, size, strides, tile, swizzle: 0, l2_promotion: 0 }
    }

    /// Sets [`strides`](#structfield.strides).
    pub fn strides(self, strides: [usize; RANK]) -> Self {
        Self { strides, ..self }
    }

    /// Sets [`swizzle`](#structfield.swizzle).
    pub fn swizzle(self, bytes: usize) -> Self {
        Self { swizzle: bytes, ..self }
    }

    /// Sets [`l2_promotion`](#structfield.l2_promotion).
    pub fn l2_promotion(self, bytes: usize) -> Self {
        Self { l2_promotion: bytes, ..self }
    }
}

/// What a tensor map can hold.
#[diagnostic::on_unimplemented(message = "a tensor map holds integers or floats, and not `{Self}`")]
pub trait TensorElement: Sized {
    /// `CUtensorMapDataType`.
    const DATA_TYPE: u32;
}

macro_rules! data_types {
    ($($number:literal => $($ty:ty),*;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl TensorElement for $ty {
            const DATA_TYPE: u32 = $number;
        }
    )*)*};
}

data_types! {
    0 => u8, i8, F8E4M3, F8E5M2;
    1 => u16, i16;
    2 => u32;
    3 => i32;
    4 => u64;
    5 => i64;
    6 => F16;
    7 => f32;
    8 => f64;
    9 => Bf16;
}
#[cfg(feature = "f16")]
data_types! { 6 => half::f16; 9 => half::bf16; }
#[cfg(feature = "f8")]
data_types! { 0 => float8::F8E4M3, float8::F8E5M2; }

impl<'a> AnyTensor<'a> {
    /// The buffer's elements are taken as `E`, whose size they must have.
    pub fn new<E: TensorElement, B: Buffer, const RANK: usize>(map: &'a mut TensorMap<B, RANK>) -> Self {
        let TensorMap { buffer, size, strides, tile, swizzle, l2_promotion } = map;
        let (buffer_len, element_bytes, data_type) = (buffer.len(), size_of::<E>(), E::DATA_TYPE);
        let (swizzle, l2_promotion) = (*swizzle, *l2_promotion);
        Self {
            buffer,
            tiling: Tiling { buffer_len, element_bytes, data_type, size, strides, tile, swizzle, l2_promotion },
        }
    }
}
