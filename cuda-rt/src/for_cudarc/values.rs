//! Lets cudarc's buffers hold this crate's types and generated ones, and converts its launch configuration.

use crate::generated::imports::Declared;
use crate::{Bf16, ConstPtr, F8E4M3, F8E5M2, F16, LaunchConfig, MutPtr};
use cudarc::driver::{DeviceRepr, ValidAsZeroBits};

/// Each row has a type that is one integer, after its generic parameters.
macro_rules! integers {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        // SAFETY: it is an integer.
        unsafe impl<$($generics)*> DeviceRepr for $ty {}
        // SAFETY: it is an integer.
        unsafe impl<$($generics)*> ValidAsZeroBits for $ty {}
    )*};
}

integers!([] F16, [] Bf16, [] F8E4M3, [] F8E5M2, [T: ?Sized] ConstPtr<T>, [T: ?Sized] MutPtr<T>);

/// Implements cudarc's traits for a generated type. The clause after its name says when zeros are a value of it.
#[doc(hidden)]
#[macro_export]
macro_rules! __adapt_type {
    (unsafe $name:ident $($zero_is_valid:tt)*) => {
        // SAFETY: the type has the layout of a C++ type that kernels use.
        unsafe impl $crate::cudarc::driver::DeviceRepr for $name {}
        // SAFETY: the clause holds only if that is so.
        unsafe impl $crate::cudarc::driver::ValidAsZeroBits for $name $($zero_is_valid)* {}
    };
}

impl<T: ValidAsZeroBits> Declared<T> {
    /// Whether the type says that zeros are a value of it.
    pub const ZERO_IS_VALID: bool = true;
}

impl From<cudarc::driver::LaunchConfig> for LaunchConfig {
    #[inline]
    fn from(config: cudarc::driver::LaunchConfig) -> Self {
        Self::new(config.grid_dim, config.block_dim).shared_bytes(config.shared_mem_bytes as usize)
    }
}
