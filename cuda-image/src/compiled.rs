//! What a cubin or PTX says of its kernels and variables.
//!
//! Both readers fill in these plain structs, so that a caller can treat the two formats alike. They hold symbols,
//! sizes and launch limits, but no C++ types.

/// Where a parameter lies among a kernel's parameter bytes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct ParamSlot {
    /// The offset in bytes. For types aligned to more than 16 it depends on the GPU, and PTX gives the lowest.
    pub offset: u32,
    /// The size in bytes.
    pub size: u32,
    /// The alignment in bytes, which only PTX records.
    pub align: Option<u32>,
}

/// A kernel in a [`Cubin`](crate::Cubin) or in [`Ptx`](crate::Ptx).
#[derive(Clone, Default, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct CompiledKernel<'a> {
    /// The name that the driver knows it by.
    pub symbol: &'a str,
    /// The parameters, in order.
    pub params: Vec<ParamSlot>,
    /// The block size from `__launch_bounds__`.
    pub max_threads: Option<[u32; 3]>,
    /// The only block size that the kernel accepts.
    pub required_threads: Option<[u32; 3]>,
    /// The cluster size from `__cluster_dims__`.
    pub cluster: Option<[u32; 3]>,
    /// Whether the driver takes the size of its grid in clusters and not in blocks, as `__block_size__` asks.
    pub grid_counts_clusters: bool,
    /// Registers per thread, which only a cubin records.
    pub registers: Option<u32>,
    /// Static shared memory in bytes. In PTX, only what the kernel's own body declares.
    pub shared_bytes: u64,
    /// Shared memory that the cubin reserves for the system, on top of `shared_bytes`.
    pub reserved_shared_bytes: u64,
}

/// A `__device__` or `__constant__` variable in a [`Cubin`](crate::Cubin).
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct CompiledVariable<'a> {
    /// The name that the driver knows it by.
    pub symbol: &'a str,
    /// The size in bytes.
    pub size: u64,
    /// Whether it is in constant memory, which kernels cannot write.
    pub is_in_constant_memory: bool,
}
