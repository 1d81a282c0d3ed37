//! A launch configuration, checked against a kernel and its GPU.

use super::config::{Dim3, Extent, LaunchConfig};
use crate::Function;
use crate::driver::{Code, RawLaunch, RawLaunchAttribute};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::load::FixedBlock;
use cudarc::driver::sys::CUlaunchAttributeID::{self, *};
use cudarc::driver::sys::CUstream;
use std::ffi::c_void;

const AXES: [char; 3] = ['x', 'y', 'z'];

pub struct Plan {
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

/// Spreads a block's threads over a size: a warp along x, where memory is contiguous, and the rest along y, then z.
#[inline]
fn spread(threads: usize, size: [usize; 3], limits: [usize; 3]) -> [usize; 3] {
    if size[1..] == [1, 1] {
        return [threads, 1, 1];
    }
    let x = size[0].min(32).next_power_of_two().min(threads);
    let y = (threads / x).min(size[1]);
    let z = (threads / x / y).min(size[2]).min(limits[2]);
    // Threads that y and z have no use for go back to x.
    [x * (threads / (x * y * z)).min(size[0].div_ceil(x)), y, z]
}

impl Function {
    /// The launch as the driver takes it, or `None` if there is no work.
    #[inline(always)]
    pub(crate) fn plan(&self, config: &LaunchConfig) -> Result<Option<Plan>> {
        let (Extent::Blocks(Dim3(size)) | Extent::Threads(Dim3(size))) = config.extent;
        if matches!(size, [0, _, _] | [_, 0, _] | [_, _, 0]) {
            return Ok(None);
        }
        self.allow_shared(config.shared_bytes)?;
        let gpu = self.gpu();
        let fixed = self.resolved().fixed_block;
        let block = match (config.block, fixed) {
            (Some(Dim3(block)), Some(fixed)) if block != fixed.threads => return Err(self.other_block(block, fixed)),
            (Some(Dim3(block)), _) => block,
            (None, Some(fixed)) => fixed.threads,
            (None, None) => spread(self.chosen_block_size(config.shared_bytes)?, size, gpu.max_block),
        };
        let checked_block = self.within("a block", block, gpu.max_block)?;
        self.check_threads(block[0] * block[1] * block[2])?;

        let mut grid = match config.extent {
            Extent::Blocks(_) => size,
            Extent::Threads(_) => [size[0].div_ceil(block[0]), size[1].div_ceil(block[1]), size[2].div_ceil(block[2])],
        };
        let cluster = match config.cluster.map(|Dim3(cluster)| cluster).or(self.resolved().cluster) {
            Some(cluster) => Some(self.fit_cluster(cluster, &mut grid, config.extent)?),
            None => None,
        };
        Ok(Some(Plan {
            grid: self.within("the grid", grid, gpu.max_grid)?,
            grid_counts_clusters: fixed.is_some_and(|fixed| fixed.grid_counts_clusters),
            block: checked_block,
            shared_bytes: config.shared_bytes as u32,
            cluster,
            cooperative: config.cooperative,
            programmatic: config.programmatic,
        }))
    }

    #[inline(always)]
    fn within(&self, what: &str, size @ [x, y, z]: [usize; 3], limits: [usize; 3]) -> Result<[u32; 3]> {
        match (0..3).find(|&axis| size[axis].wrapping_sub(1) >= limits[axis]) {
            Some(axis) => Err(self.too_large(what, AXES[axis], size[axis], limits[axis])),
            None => Ok([x as u32, y as u32, z as u32]),
        }
    }

    #[cold]
    fn too_large(&self, what: &str, axis: char, size: usize, limit: usize) -> Error {
        let name = self.name();
        let message = format!("{what} of `{name}` has the size {size} in {axis}, but the GPU allows 1 to {limit}");
        Error::new(ErrorKind::Limit, message)
    }

    #[cold]
    fn other_block(&self, block: [usize; 3], fixed: FixedBlock) -> Error {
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
        if let Some(fixed) = self.resolved().cluster.filter(|fixed| *fixed != cluster) {
            bail!(Limit, "the cluster of `{}` is {cluster:?}, but the kernel requires {fixed:?}", self.name());
        }
        let checked = self.within("a cluster", cluster, gpu.max_grid)?;
        self.allow_cluster(cluster.into_iter().fold(1, usize::saturating_mul))?;
        for ((axis, blocks), size) in AXES.into_iter().zip(grid).zip(cluster) {
            if matches!(extent, Extent::Threads(_)) {
                *blocks = blocks.div_ceil(size).saturating_mul(size);
            } else if *blocks % size != 0 {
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
    pub(crate) fn explain(&self, code: Code, plan: &Plan) -> Error {
        let count = |size: [u32; 3]| size.iter().map(|&size| size as usize).product::<usize>();
        let excess = match (code, plan.cluster) {
            (Code::COOPERATIVE_LAUNCH_TOO_LARGE, _) => {
                let each = self.active_blocks_per_multiprocessor(count(plan.block), plan.shared_bytes as usize);
                each.ok().map(|each| ("the cooperative grid", count(plan.grid), each * self.gpu().multiprocessors))
            }
            (Code::INVALID_CLUSTER_SIZE | Code::INVALID_VALUE, Some(cluster)) => {
                let (ask, mut limit) = (self.gpu().driver.cuOccupancyMaxPotentialClusterSize, 0);
                // SAFETY: the function is loaded, and its context current.
                let code = unsafe { ask(&mut limit, self.as_raw(), &plan.raw(std::ptr::null_mut(), &[])) };
                (code.0 == 0).then_some(("a cluster", count(cluster), limit as usize))
            }
            _ => None,
        };
        match excess.filter(|(_, blocks, limit)| blocks > limit) {
            Some((what, blocks, limit)) => {
                let message =
                    format!("{what} of `{}` has {blocks} blocks, over the GPU's limit of {limit}", self.name());
                Error::new(ErrorKind::Limit, message)
            }
            None => Error::from_code(code.0, format_args!("launch `{}`", self.name())),
        }
    }
}

impl Plan {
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
    pub fn with_raw(&self, stream: CUstream, call: impl FnOnce(&RawLaunch) -> Code) -> Code {
        let (mut attributes, mut count) = ([RawLaunchAttribute::default(); 3], 0);
        let mut add = |id: CUlaunchAttributeID, value: Option<[u32; 3]>| {
            if let Some(value) = value {
                attributes[count].id = id as u32;
                attributes[count].value[..3].copy_from_slice(&value);
                count += 1;
            }
        };
        add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, self.cluster);
        add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, self.cooperative.then_some([1, 0, 0]));
        add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, self.programmatic.then_some([1, 0, 0]));
        call(&self.raw(stream, &attributes[..count]))
    }

    /// # Safety
    ///
    /// The function's context must be current, and `params` must lead to a value for each of its parameters.
    #[inline(always)]
    pub unsafe fn launch(&self, function: &Function, stream: CUstream, params: *mut *mut c_void) -> Code {
        let (driver, raw, extra) = (function.gpu().driver, function.as_raw(), std::ptr::null_mut());
        let ([gx, gy, gz], [bx, by, bz]) = (self.grid, self.block);
        // SAFETY: passed on from the caller.
        unsafe {
            if self.cluster.is_some() || self.cooperative || self.programmatic {
                let launch = |launch: &RawLaunch| {
                    (driver.cuLaunchKernelEx)(
                        &RawLaunch { grid: self.grid_for_driver(), ..*launch },
                        raw,
                        params,
                        extra,
                    )
                };
                self.with_raw(stream, launch)
            } else {
                (driver.cuLaunchKernel)(raw, gx, gy, gz, bx, by, bz, self.shared_bytes, stream, params, extra)
            }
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
        assert_eq!(spread(threads, size, [1024, 1024, 64]), block, "{threads} threads over {size:?}");
    }
}
