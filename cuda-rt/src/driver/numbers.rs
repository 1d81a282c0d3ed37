//! The enumerators of `cuda.h` that this crate passes to the driver.

/// `CUdevice_attribute`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum DeviceAttribute {
    MaxBlockX = 2,
    MaxBlockY = 3,
    MaxBlockZ = 4,
    MaxGridX = 5,
    MaxGridY = 6,
    MaxGridZ = 7,
    Multiprocessors = 16,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    MaxSharedBytesAfterOptIn = 97,
    ClusterLaunch = 120,
}

/// `CUfunction_attribute`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum FunctionAttribute {
    MaxThreadsPerBlock = 0,
    StaticSharedBytes = 1,
    ConstantBytes = 2,
    LocalBytes = 3,
    Registers = 4,
    PtxVersion = 5,
    BinaryVersion = 6,
    CachesInL1 = 7,
    DynamicSharedLimit = 8,
    Carveout = 9,
    ClusterWidth = 11,
    ClusterHeight = 12,
    ClusterDepth = 13,
    AllowsLargeClusters = 14,
}

/// `CUlaunchAttributeID`.
#[derive(Clone, Copy)]
pub enum LaunchAttribute {
    Cooperative = 2,
    Cluster = 4,
    Programmatic = 6,
}

/// `CUjit_option`.
#[derive(Clone, Copy)]
pub enum JitOption {
    MaxRegisters = 0,
    ThreadsPerBlock = 1,
    WallTime = 2,
    InfoLog = 3,
    InfoLogBytes = 4,
    ErrorLog = 5,
    ErrorLogBytes = 6,
    OptLevel = 7,
    Target = 9,
    DebugInfo = 11,
    Verbose = 12,
    LineInfo = 13,
    CacheMode = 14,
}

/// `CUjitInputType`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum LinkInput {
    Cubin = 0,
    Ptx = 1,
    Fatbin = 2,
    Object = 3,
    Library = 4,
}

/// `CU_EVENT_DISABLE_TIMING`, which makes an event cheap to record.
pub const EVENT_WITHOUT_TIMING: u32 = 2;
/// `CU_STREAM_NON_BLOCKING`, which frees a stream of the legacy default one.
pub const STREAM_NON_BLOCKING: u32 = 1;
/// `CU_STREAM_CAPTURE_MODE_THREAD_LOCAL`, which refuses this thread the calls that a graph cannot hold.
pub const CAPTURE_THREAD_LOCAL: u32 = 1;
/// `CU_GRAPH_NODE_TYPE_MEMCPY`.
pub const NODE_COPY: u32 = 1;
/// `CU_GRAPH_NODE_TYPE_MEM_ALLOC` and `CU_GRAPH_NODE_TYPE_MEM_FREE`.
pub const NODES_OF_ALLOCATION: [u32; 2] = [10, 11];
/// `CU_MEMORYTYPE_HOST`.
pub const MEMORY_HOST: u32 = 1;
/// `CU_MEMORYTYPE_UNIFIED`, which leaves the type to the address.
pub const MEMORY_BY_ADDRESS: u32 = 4;
/// `CU_POINTER_ATTRIBUTE_MEMORY_TYPE`.
pub const POINTER_MEMORY_TYPE: u32 = 2;
/// `CU_STREAM_LEGACY`, for which the null stream stands too.
pub const LEGACY_STREAM: usize = 1;
/// `CU_STREAM_PER_THREAD`.
pub const PER_THREAD_STREAM: usize = 2;
