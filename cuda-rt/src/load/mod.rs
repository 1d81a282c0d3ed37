//! Loads images into a context as a module.
//!
//! A bundle's images, or bytes that the user gives, come in with a context and options. The images are listed
//! (`candidate`), put in order for the GPU (`rank`), linked if they are relocatable, and given to the driver one group
//! at a time. The first module that loads comes out.

mod candidate;
mod catalog;
mod contents;
mod module;
mod options;
mod payload;
mod rank;
mod raw_options;

pub use candidate::{Candidate, candidates, entries};
pub use catalog::Catalog;
pub use contents::{FixedBlock, read_contents};
pub use module::{LoadedModule, Loader, Module, ToLoad};
pub use options::{CacheMode, JitOptions, LoadOptions, OptLevel};
pub use payload::Payload;
pub use rank::{ImageGroup, check_some_image_fits, rank};
pub use raw_options::RawOptions;

use crate::Linker;
use crate::context::Gpu;
use crate::driver::ResultCode;
use crate::error::{Error, Result};
use contents::Contents;
use cuda_image::__private::Header;
use cuda_image::{EntryKind, FileKind, KernelInfo};
use cudarc::driver::CudaContext;
use std::sync::Arc;

/// The driver's failures that concern one image only, so that another may still load.
const IMAGE_ERRORS: [ResultCode; 6] = [
    ResultCode::INVALID_IMAGE,
    ResultCode::NO_BINARY_FOR_GPU,
    ResultCode::INVALID_PTX,
    ResultCode::JIT_COMPILER_NOT_FOUND,
    ResultCode::UNSUPPORTED_PTX_VERSION,
    ResultCode::JIT_COMPILATION_DISABLED,
];

/// Loads the best image of a bundle. It is decompressed here only if the driver cannot do that, or if a kernel may
/// require a block size.
pub fn bundle(
    ctx: &Arc<CudaContext>,
    catalog: &Arc<Catalog>,
    candidates: &[Candidate<'_>],
    header: &Header,
    options: LoadOptions,
    loader: Loader,
) -> Result<LoadedModule> {
    let gpu = Gpu::bind(ctx)?;
    let label = &catalog.label;
    let groups = rank(ctx, &gpu, label, candidates, options)?;
    first_that_loads(groups, |group| {
        let first = group.first();
        let is_ptx = first.image.kind == EntryKind::Ptx;
        let needs_link = header.relocatable || (is_ptx && first.is_relocatable(label)?);
        let payload = if needs_link { link(ctx, label, &group, options)? } else { first.payload(&gpu, label)? };

        let mut loaded = loader(ctx, ToLoad { gpu, catalog: catalog.clone(), image: first.image, payload, options })?;
        if header.fixed_blocks {
            loaded.fixed_blocks = read_contents(&group, label)?.fixed_blocks;
        }
        Ok(loaded)
    })
}

/// Checks and loads a fatbin, cubin or PTX. What comes from the bundles that it was `linked_from` keeps its types.
pub fn bytes(
    ctx: &Arc<CudaContext>,
    label: &str,
    bytes: &[u8],
    linked_from: &[Arc<Catalog>],
    options: LoadOptions,
) -> Result<LoadedModule> {
    let gpu = Gpu::bind(ctx)?;
    let candidates = candidates(bytes, label, &gpu)?;
    let groups = rank(ctx, &gpu, label, &candidates, options)?;
    first_that_loads(groups, |mut group| {
        let first = group.first();
        let needs_link = first.is_relocatable(label)?;
        if !needs_link {
            // Finished images cannot be combined, so only the first is loaded.
            group.members.truncate(1);
        }
        let Contents { kernels, fixed_blocks } = read_contents(&group, label)?;
        let kernels = merge_kernels(kernels, linked_from);
        let payload = if needs_link { link(ctx, label, &group, options)? } else { first.payload(&gpu, label)? };

        let catalog = Arc::new(Catalog::of_kernels(label.to_owned(), kernels, linked_from.to_vec()));
        let mut loaded = LoadedModule::new(ctx, ToLoad { gpu, catalog, image: first.image, payload, options })?;
        loaded.fixed_blocks = fixed_blocks;
        Ok(loaded)
    })
}

/// Lists each of `kernels` once, with the description of a bundle that it was `linked_from` where there is one.
fn merge_kernels(mut kernels: Vec<KernelInfo>, linked_from: &[Arc<Catalog>]) -> Vec<KernelInfo> {
    // Each image has its own copy of a template instance.
    kernels.sort_by(|one, other| one.symbol().cmp(other.symbol()));
    kernels.dedup_by(|one, other| one.symbol() == other.symbol());
    for typed in linked_from.iter().flat_map(|catalog| catalog.kernels()) {
        if let Ok(index) = kernels.binary_search_by_key(&typed.symbol(), KernelInfo::symbol) {
            kernels[index] = typed.clone();
        }
    }
    kernels
}

/// Tries the groups in order. If none loads, the error is that of the best.
fn first_that_loads<'a>(
    groups: Vec<ImageGroup<'a>>,
    load: impl Fn(ImageGroup<'a>) -> Result<LoadedModule>,
) -> Result<LoadedModule> {
    let mut first_error = None;
    for group in groups {
        let error = match load(group) {
            Ok(loaded) => return Ok(loaded),
            Err(error) => error,
        };
        if !is_image_error(&error) {
            return Err(error);
        }
        if first_error.is_none() {
            first_error = Some(error);
        }
    }
    Err(first_error.expect("a ranking is never empty"))
}

fn is_image_error(error: &Error) -> bool {
    error.driver_code().is_some_and(|code| IMAGE_ERRORS.contains(&ResultCode(code)))
}

/// Links a group of relocatable images into one cubin.
fn link(ctx: &Arc<CudaContext>, label: &str, group: &ImageGroup<'_>, options: LoadOptions) -> Result<Payload> {
    let mut linker = Linker::with_options(ctx, options)?;
    linker.add_group(label, group, JitOptions::default())?;
    let linked = linker.complete()?;
    Ok(Payload::new(FileKind::Cubin, &[linked.cubin()]))
}
