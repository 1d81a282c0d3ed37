//! Reads what the driver does not tell about a group of images.

use super::rank::ImageGroup;
use crate::error::{Error, Result};
use cuda_image::__private::untyped_kernel;
use cuda_image::{Cubin, EntryKind, KernelInfo, Ptx};
use std::collections::HashMap;

/// The block size that a kernel requires, from `__block_size__` or PTX's `.reqntid`. The driver does not tell it.
#[derive(Clone, Copy)]
pub struct FixedBlock {
    pub threads: [usize; 3],
    /// Whether the driver takes the kernel's grid in clusters.
    pub grid_counts_clusters: bool,
}

/// The kernels in a group of images.
#[derive(Default)]
pub struct Contents {
    pub kernels: Vec<KernelInfo>,
    /// By the kernel's symbol.
    pub fixed_blocks: HashMap<String, FixedBlock>,
}

/// Reads all of each image, which shows that the driver will not read past its end.
pub fn read_contents(group: &ImageGroup<'_>, label: &str) -> Result<Contents> {
    let mut contents = Contents::default();
    for candidate in &group.members {
        let data = candidate.data(label)?;
        let kernels = match candidate.image.kind {
            EntryKind::Sass => Cubin::parse(&data).map(|cubin| cubin.kernels().to_vec()),
            _ => Ptx::parse(&data).map(|ptx| ptx.kernels().to_vec()),
        };
        let kernels = kernels.map_err(Error::unreadable(label))?;
        for kernel in kernels {
            contents.kernels.push(untyped_kernel(&kernel, vec![candidate.image.arch]));
            if let Some(threads) = kernel.required_threads {
                let threads = threads.map(|size| size as usize);
                let fixed = FixedBlock { threads, grid_counts_clusters: kernel.grid_counts_clusters };
                contents.fixed_blocks.insert(kernel.symbol.to_owned(), fixed);
            }
        }
    }
    Ok(contents)
}
