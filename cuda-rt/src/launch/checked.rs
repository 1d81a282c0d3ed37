//! Checks a launch configuration against a kernel and its GPU, and hands it to the driver.

use super::config::{Dim3, Extent, LaunchConfig};
use crate::Function;
use crate::driver::handles::CUstream;
use crate::driver::numbers::LaunchAttribute;
use crate::driver::{PointerArray, RawKernelNode, RawLaunch, RawLaunchAttribute, ResultCode};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::load::FixedBlock;
use std::ffi::c_void;

const AXES: [char; 3] = ['x', 'y', 'z'];
const WARP_THREADS: usize = 32;

/// A launch whose sizes are all known, and within the limits of its kernel and GPU.
#[derive(PartialEq)]
pub struct CheckedLaunch {
    /// In blocks.
    grid: [u32; 3],
    /// Whether the driver takes the kernel's grid in clusters.
    grid_counts_clusters: bool,
    block: [u32; 3],
    shared_bytes: u32,
    pub cluster: Option<[u32; 3]>,
    cooperative: bool,
    programmatic: bool,
}

/// How many blocks a grid or cluster has, and how many the GPU allows it.
struct BlockLimit {
    /// What an error calls the grid or cluster.
    what: &'static str,
    blocks: usize,
    limit: usize,
}

/// The number of threads or blocks in a size.
fn volume([x, y, z]: [u32; 3]) -> usize {
    x as usize * y as usize * z as usize
}

/// Spreads a block's threads over a size: a warp along x, where memory is contiguous, and the rest along y, then z.
#[inline]
fn spread_threads(threads: usize, size: [usize; 3], limits: [usize; 3]) -> [usize; 3] {
    if size[1..] == [1, 1] {
        return [threads, 1, 1];
    }
    let x = size[0].min(WARP_THREADS).next_power_of_two().min(threads);
    let y = (threads / x).min(size[1]);
    let z = (threads / x / y).min(size[2]).min(limits[2]);
    // Threads that y and z have no use for go back to x.
    let spare_factor = threads / (x * y * z);
    let useful_factor = size[0].div_ceil(x);
    [x * spare_factor.min(useful_factor), y, z]
}

impl Function {
    /// The launch as the driver takes it, or `None` if there is no work.
    #[inline(always)]
    pub(crate) fn check_launch(&self, config: &LaunchConfig) -> Result<Option<CheckedLaunch>> {
        let size = match config.extent {
            Extent::Blocks(Dim3(size)) | Extent::Threads(Dim3(size)) => size,
        };
        if matches!(size, [0, _, _] | [_, 0, _] | [_, _, 0]) {
            return Ok(None);
        }
        self.allow_shared(config.shared_bytes)?;
        let gpu = self.gpu();
        let fixed = self.resolved().fixed_block;
        let block = match (config.block, fixed) {
            (Some(Dim3(block)), Some(fixed)) if block != fixed.threads => {
                return Err(self.wrong_block_error(block, fixed));
            }
            (Some(Dim3(block)), _) => block,
            (None, Some(fixed)) => fixed.threads,
            (None, None) => {
                let threads = self.chosen_block_size(config.shared_bytes)?;
                spread_threads(threads, size, gpu.max_block)
            }
        };
        let checked_block = self.check_size("a block", block, gpu.max_block)?;
        self.check_threads(block[0] * block[1] * block[2])?;

        let mut grid = match config.extent {
            Extent::Blocks(_) => size,
            Extent::Threads(_) => [size[0].div_ceil(block[0]), size[1].div_ceil(block[1]), size[2].div_ceil(block[2])],
        };
        let requested_cluster = match config.cluster {
            Some(Dim3(cluster)) => Some(cluster),
            None => self.resolved().cluster,
        };
        let cluster = match requested_cluster {
            Some(cluster) => Some(self.fit_cluster(cluster, &mut grid, config.extent)?),
            None => None,
        };
        Ok(Some(CheckedLaunch {
            grid: self.check_size("the grid", grid, gpu.max_grid)?,
            grid_counts_clusters: fixed.is_some_and(|fixed| fixed.grid_counts_clusters),
            block: checked_block,
            shared_bytes: config.shared_bytes as u32,
            cluster,
            cooperative: config.cooperative,
            programmatic: config.programmatic,
        }))
    }

    /// How many clusters of such a launch the GPU runs at once.
    pub fn active_clusters(&self, config: impl Into<LaunchConfig>) -> Result<usize> {
        let Some(checked) = self.check_launch(&config.into())? else { return Ok(0) };
        if checked.cluster.is_none() {
            bail!(InvalidInput, "`{}` has no cluster size; set one with `LaunchConfig::cluster`", self.name());
        }
        let query = self.bind()?.cuOccupancyMaxActiveClusters;
        let no_stream = std::ptr::null_mut();
        let mut clusters = 0;
        let code = checked.with_raw(no_stream, |launch| {
            // SAFETY: the function is loaded, and its context current.
            unsafe { query(&mut clusters, self.raw(), launch) }
        });
        if !code.is_success() {
            return Err(self.launch_error(code, &checked));
        }
        Ok(clusters as usize)
    }

    /// The size as the driver takes it, if each axis is from 1 to its limit. `what` names it in an error.
    #[inline(always)]
    fn check_size(&self, what: &str, size: [usize; 3], limits: [usize; 3]) -> Result<[u32; 3]> {
        for axis in 0..3 {
            // Zero wraps around, so one comparison checks both ends of the range.
            if size[axis].wrapping_sub(1) >= limits[axis] {
                return Err(self.size_error(what, AXES[axis], size[axis], limits[axis]));
            }
        }
        let [x, y, z] = size;
        Ok([x as u32, y as u32, z as u32])
    }

    #[cold]
    fn size_error(&self, what: &str, axis: char, size: usize, limit: usize) -> Error {
        let name = self.name();
        let message = format!("{what} of `{name}` has the size {size} in {axis}, but the GPU allows 1 to {limit}");
        Error::new(ErrorKind::Limit, message)
    }

    #[cold]
    fn wrong_block_error(&self, block: [usize; 3], fixed: FixedBlock) -> Error {
        let message = format!(
            "a block of `{}` is {block:?}, but the kernel requires {:?}; give that, or use `LaunchConfig::elements`",
            self.name(),
            fixed.threads
        );
        Error::new(ErrorKind::Limit, message)
    }

    /// Checks the cluster, and rounds a grid that we chose up to whole clusters.
    fn fit_cluster(&self, cluster: [usize; 3], grid: &mut [usize; 3], extent: Extent) -> Result<[u32; 3]> {
        let gpu = self.gpu();
        if !gpu.has_clusters {
            let own = gpu.device.capability;
            bail!(Limit, "a cluster launch of `{}` needs compute capability 9.0, but the GPU has {own}", self.name());
        }
        if let Some(fixed) = self.resolved().cluster
            && fixed != cluster
        {
            bail!(Limit, "the cluster of `{}` is {cluster:?}, but the kernel requires {fixed:?}", self.name());
        }
        let checked = self.check_size("a cluster", cluster, gpu.max_grid)?;
        let cluster_blocks = cluster[0].saturating_mul(cluster[1]).saturating_mul(cluster[2]);
        self.allow_cluster(cluster_blocks)?;
        for (index, axis) in AXES.into_iter().enumerate() {
            let blocks = grid[index];
            let size = cluster[index];
            if matches!(extent, Extent::Threads(_)) {
                grid[index] = blocks.div_ceil(size).saturating_mul(size);
            } else if !blocks.is_multiple_of(size) {
                let name = self.name();
                bail!(
                    Limit,
                    "the grid of `{name}` has {blocks} blocks in {axis}, not a multiple of the cluster's {size}"
                );
            }
        }
        Ok(checked)
    }

    /// The error for a launch that the driver refused, with the limits that only it can tell.
    #[cold]
    pub(crate) fn launch_error(&self, code: ResultCode, checked: &CheckedLaunch) -> Error {
        if let Some(BlockLimit { what, blocks, limit }) = self.block_limit(code, checked)
            && blocks > limit
        {
            let message = format!("{what} of `{}` has {blocks} blocks, over the GPU's limit of {limit}", self.name());
            return Error::new(ErrorKind::Limit, message);
        }
        Error::from_code(code.0, format_args!("launch `{}`", self.name()))
    }

    /// The limit that a launch which failed with `code` may have exceeded, if the driver tells it.
    fn block_limit(&self, code: ResultCode, checked: &CheckedLaunch) -> Option<BlockLimit> {
        match code {
            ResultCode::COOPERATIVE_LAUNCH_TOO_LARGE => {
                let threads = volume(checked.block);
                let blocks_each = self.active_blocks_per_multiprocessor(threads, checked.shared_bytes as usize).ok()?;
                let limit = blocks_each * self.gpu().multiprocessors;
                Some(BlockLimit { what: "the cooperative grid", blocks: volume(checked.grid), limit })
            }
            ResultCode::INVALID_CLUSTER_SIZE | ResultCode::INVALID_VALUE => {
                let cluster = checked.cluster?;
                let query = self.gpu().driver.cuOccupancyMaxPotentialClusterSize;
                let launch = checked.raw(std::ptr::null_mut(), &[]);
                let mut limit = 0;
                // SAFETY: the function is loaded, and its context current.
                let code = unsafe { query(&mut limit, self.raw(), &launch) };
                if !code.is_success() {
                    return None;
                }
                Some(BlockLimit { what: "a cluster", blocks: volume(cluster), limit: limit as usize })
            }
            _ => None,
        }
    }
}

impl std::fmt::Display for CheckedLaunch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { grid, block, shared_bytes, .. } = self;
        write!(f, "a grid of {grid:?}, blocks of {block:?}, {shared_bytes} dynamic shared bytes")?;
        self.cluster.iter().try_for_each(|cluster| write!(f, ", clusters of {cluster:?}"))
    }
}

impl CheckedLaunch {
    /// Its attributes, if it has any: the cluster, and whether it is cooperative and programmatic.
    #[inline(always)]
    pub fn attributes(&self) -> Option<(Option<[u32; 3]>, bool, bool)> {
        let Self { cluster, cooperative, programmatic, .. } = *self;
        (cluster.is_some() || cooperative || programmatic).then_some((cluster, cooperative, programmatic))
    }

    /// As a graph's node, which has no attributes.
    pub fn node(&self, function: &Function, arguments: PointerArray) -> RawKernelNode {
        let Self { grid, block, shared_bytes, .. } = *self;
        RawKernelNode { function: function.raw(), grid, block, shared_bytes, arguments, unused: [0; _] }
    }
    fn raw(&self, stream: CUstream, attributes: &[RawLaunchAttribute]) -> RawLaunch {
        let Self { grid, block, shared_bytes, .. } = *self;
        let attribute_count = attributes.len() as u32;
        RawLaunch { grid, block, shared_bytes, stream, attributes: attributes.as_ptr(), attribute_count }
    }

    /// The grid in the unit that a launch of this kernel takes.
    fn grid_for_driver(&self) -> [u32; 3] {
        match self.cluster {
            Some(cluster) if self.grid_counts_clusters => std::array::from_fn(|axis| self.grid[axis] / cluster[axis]),
            _ => self.grid,
        }
    }

    /// Calls `call` with the driver's form of this launch.
    pub fn with_raw(&self, stream: CUstream, call: impl FnOnce(&RawLaunch) -> ResultCode) -> ResultCode {
        const ENABLED: [u32; 3] = [1, 0, 0];
        let mut attributes = [RawLaunchAttribute::default(); 3];
        let mut count = 0;
        let mut add = |id: LaunchAttribute, value: [u32; 3]| {
            attributes[count].id = id as u32;
            attributes[count].value[..3].copy_from_slice(&value);
            count += 1;
        };
        if let Some(cluster) = self.cluster {
            add(LaunchAttribute::Cluster, cluster);
        }
        if self.cooperative {
            add(LaunchAttribute::Cooperative, ENABLED);
        }
        if self.programmatic {
            add(LaunchAttribute::Programmatic, ENABLED);
        }
        call(&self.raw(stream, &attributes[..count]))
    }

    /// Queues the kernel on `stream`.
    ///
    /// # Safety
    ///
    /// The function's context must be current, and `params` must lead to a value for each of its parameters.
    #[inline(always)]
    pub unsafe fn launch(&self, function: &Function, stream: CUstream, params: *mut *mut c_void) -> ResultCode {
        let driver = function.gpu().driver;
        let raw_function = function.raw();
        let no_extra = std::ptr::null_mut();

        if self.attributes().is_some() {
            return self.with_raw(stream, |launch| {
                let launch = RawLaunch { grid: self.grid_for_driver(), ..*launch };
                // SAFETY: passed on from the caller.
                unsafe { (driver.cuLaunchKernelEx)(&launch, raw_function, params, no_extra) }
            });
        }

        let [grid_x, grid_y, grid_z] = self.grid;
        let [block_x, block_y, block_z] = self.block;
        // SAFETY: passed on from the caller.
        unsafe {
            (driver.cuLaunchKernel)(
                raw_function,
                grid_x,
                grid_y,
                grid_z,
                block_x,
                block_y,
                block_z,
                self.shared_bytes,
                stream,
                params,
                no_extra,
            )
        }
    }
}

#[test]
fn blocks_follow_the_size() {
    for (threads, size, block) in [
        (768, [5, 1, 1], [768, 1, 1]),
        (1024, [1920, 1080, 1], [32, 32, 1]),
        (1024, [100_000, 2, 1], [512, 2, 1]),
        (1024, [1, 1, 5000], [1, 1, 64]),
        (100, [64, 64, 64], [32, 3, 1]),
        (16, [usize::MAX, 9, 9], [16, 1, 1]),
    ] {
        assert_eq!(spread_threads(threads, size, [1024, 1024, 64]), block, "{threads} threads over {size:?}");
    }
}
