//! The caller's description of a launch: its grid, blocks, shared memory, clusters and kind.
//!
//! A [`LaunchConfig`] is built from plain numbers, and knows no kernel or GPU. The `checked` module checks it against
//! both.

/// A size in up to three dimensions. It converts from a `usize`, an array of two or three, and cudarc's `(u32, u32, u32)`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Dim3(pub(super) [usize; 3]);

impl Dim3 {
    /// The size with these three lengths.
    #[inline]
    pub const fn new(x: usize, y: usize, z: usize) -> Self {
        Self([x, y, z])
    }

    /// The length along x.
    #[inline]
    pub const fn x(self) -> usize {
        self.0[0]
    }

    /// The length along y.
    #[inline]
    pub const fn y(self) -> usize {
        self.0[1]
    }

    /// The length along z.
    #[inline]
    pub const fn z(self) -> usize {
        self.0[2]
    }
}

impl From<(u32, u32, u32)> for Dim3 {
    #[inline]
    fn from((x, y, z): (u32, u32, u32)) -> Self {
        Self::new(x as usize, y as usize, z as usize)
    }
}

impl From<usize> for Dim3 {
    #[inline]
    fn from(x: usize) -> Self {
        Self([x, 1, 1])
    }
}

impl From<[usize; 2]> for Dim3 {
    #[inline]
    fn from([x, y]: [usize; 2]) -> Self {
        Self([x, y, 1])
    }
}

impl From<[usize; 3]> for Dim3 {
    #[inline]
    fn from(size: [usize; 3]) -> Self {
        Self(size)
    }
}

/// The shape and kind of a launch. It converts from cudarc's `LaunchConfig`.
///
/// ```
/// use cuda_rt::LaunchConfig;
///
/// let vector = LaunchConfig::elements(1_000_000);
/// let image = LaunchConfig::elements([1920, 1080]).block([16, 16]);
/// let tiles = LaunchConfig::new(64, 128).shared_bytes(100 << 10).cluster(2);
/// ```
///
/// It is checked against the kernel and the GPU at the launch. One with no blocks succeeds without launching.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
#[must_use]
pub struct LaunchConfig {
    pub(super) extent: Extent,
    pub(super) block: Option<Dim3>,
    pub(super) shared_bytes: usize,
    pub(super) cluster: Option<Dim3>,
    pub(super) cooperative: bool,
    pub(super) programmatic: bool,
}

/// The size of the grid, in the unit that the caller gave it in.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Extent {
    Blocks(Dim3),
    Threads(Dim3),
}

impl LaunchConfig {
    /// A grid of this many blocks, each of this many threads. It counts blocks for every kernel, also for one with
    /// `__block_size__`, whose grid `<<<...>>>` counts in clusters.
    #[inline]
    pub fn new(grid: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        Self::with_extent(Extent::Blocks(grid.into())).block(block)
    }

    /// At least one thread for each element of a count, or of a 2-D or 3-D size. The kernel must check its bounds.
    ///
    /// The block size is the one with the best occupancy within `__launch_bounds__`, or the one that the kernel
    /// requires.
    #[inline]
    pub fn elements(size: impl Into<Dim3>) -> Self {
        Self::with_extent(Extent::Threads(size.into()))
    }

    #[inline]
    fn with_extent(extent: Extent) -> Self {
        Self { extent, block: None, shared_bytes: 0, cluster: None, cooperative: false, programmatic: false }
    }

    /// Sets the threads in a block.
    #[inline]
    pub fn block(self, threads: impl Into<Dim3>) -> Self {
        Self { block: Some(threads.into()), ..self }
    }

    /// Sets the dynamic shared memory of a block. More than 48 KiB is opted into by the launch.
    #[inline]
    pub fn shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Groups this many blocks into each cluster, from compute capability 9.0. More than the portable 8 are opted into
    /// by the launch, as far as the GPU allows.
    #[inline]
    pub fn cluster(self, blocks: impl Into<Dim3>) -> Self {
        Self { cluster: Some(blocks.into()), ..self }
    }

    /// Runs all the blocks at once, so that the kernel can synchronise its grid.
    #[inline]
    pub fn cooperative(self, cooperative: bool) -> Self {
        Self { cooperative, ..self }
    }

    /// Lets the kernel start before the previous one on the stream has ended (programmatic dependent launch).
    ///
    /// It must call `cudaGridDependencySynchronize` before it touches that kernel's results.
    #[inline]
    pub fn programmatic(self, programmatic: bool) -> Self {
        Self { programmatic, ..self }
    }
}

#[test]
fn a_size_is_the_same_however_it_is_made() {
    let size = Dim3::from((2, 3, 4));
    assert_eq!([size.x(), size.y(), size.z()], [2, 3, 4]);
    assert_eq!([size, size], [Dim3::new(2, 3, 4), [2, 3, 4].into()]);
}
