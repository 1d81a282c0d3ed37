//! Tries the images that fit a GPU, best first, until one loads.

use super::contents::{Contents, read_contents};
use super::rank::{ImageGroup, rank};
use super::{
    Candidate, Catalog, JitOptions, LoadOptions, LoadedModule, Loader, Payload, PendingLink, ToLoad, candidates,
};
use crate::contexts::{Context, Gpu};
use crate::driver::ResultCode;
use crate::error::{Error, Result};
use cuda_image::__private::{Header, Writers};
use cuda_image::{EntryKind, FileKind, KernelInfo};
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
    ctx: &Context,
    catalog: &Arc<Catalog>,
    candidates: &[Candidate<'_>],
    header: &Header,
    options: LoadOptions,
    loader: Loader<'_>,
) -> Result<LoadedModule> {
    let gpu = Gpu::bind(ctx)?;
    let label = &catalog.label;
    let groups = rank(&gpu, label, candidates, options)?;
    first_that_loads(groups, |group| {
        let first = group.first();
        let is_ptx = first.image.kind == EntryKind::Ptx;
        let needs_link = header.relocatable || (is_ptx && first.is_relocatable(label)?);
        let payload = if needs_link { link(ctx, label, &group, options)? } else { first.payload(&gpu, label)? };

        let (catalog, writers) = (catalog.clone(), header.writers);
        let mut loaded = loader(ToLoad { gpu, catalog, writers, image: first.image, payload, options })?;
        if header.fixed_blocks {
            loaded.fixed_blocks = read_contents(&group, label)?.fixed_blocks;
        }
        Ok(loaded)
    })
}

/// Checks and loads a fatbin, cubin or PTX. What comes from the bundles that it was `linked_from` keeps its types.
pub fn bytes(
    ctx: &Context,
    label: &str,
    bytes: &[u8],
    linked_from: &[Arc<Catalog>],
    options: LoadOptions,
) -> Result<LoadedModule> {
    let gpu = Gpu::bind(ctx)?;
    let candidates = candidates(bytes, label, &gpu)?;
    let groups = rank(&gpu, label, &candidates, options)?;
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
        // Nothing says that such code leaves its variables alone.
        let writers = Writers::Kernels;
        let mut loaded = LoadedModule::new(ToLoad { gpu, catalog, writers, image: first.image, payload, options })?;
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
fn link(ctx: &Context, label: &str, group: &ImageGroup<'_>, options: LoadOptions) -> Result<Payload> {
    let mut link = PendingLink::start(ctx.clone(), options.jit)?;
    link.add_group(label, group, JitOptions::default())?;
    Ok(Payload::new(FileKind::Cubin, &[link.complete()?]))
}
