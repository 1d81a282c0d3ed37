//! From images to a module in a context.

mod candidate;
mod catalog;
mod module;
mod options;

pub use candidate::{Candidate, FixedBlock, Payload, candidates, entries, rank, read_parts};
pub use catalog::Catalog;
pub use module::{Loaded, Module};
pub use options::{CacheMode, JitOptions, LoadOptions, OptLevel, RawOptions};

use crate::Linker;
use crate::context::Gpu;
use crate::error::Result;
use candidate::Contents;
use cuda_image::__private::Header;
use cuda_image::{EntryKind, FileKind, KernelInfo};
use cudarc::driver::CudaContext;
use std::sync::Arc;

/// Invalid image, no binary for the GPU, invalid PTX, no JIT compiler, PTX too new, and JIT disabled.
const WORTH_THE_NEXT_IMAGE: [u32; 6] = [200, 209, 218, 221, 222, 223];

/// Loads the best image of a bundle. It is decompressed here only if the driver cannot do that, or if a kernel may
/// require a block size.
pub fn bundle(
    ctx: &Arc<CudaContext>,
    catalog: &Arc<Catalog>,
    candidates: &[Candidate<'_>],
    header: &Header,
    options: LoadOptions,
) -> Result<Loaded> {
    let (gpu, label) = (Gpu::bind(ctx)?, &catalog.label);
    first_that_loads(rank(ctx, &gpu, label, candidates, options)?, |parts| {
        let needs_link =
            header.relocatable || (parts[0].image.kind == EntryKind::Ptx && parts[0].is_relocatable(label)?);
        let payload = if needs_link { link(ctx, label, parts, options)? } else { parts[0].payload(&gpu, label)? };
        let mut loaded = Loaded::new(ctx, gpu, catalog.clone(), (parts[0].image, payload), options)?;
        if header.fixed_blocks {
            loaded.fixed_blocks = read_parts(parts, label)?.fixed_blocks;
        }
        Ok(loaded)
    })
}

/// Checks and loads a fatbin, cubin or PTX. Kernels that are among `known` keep those types.
pub fn foreign(
    ctx: &Arc<CudaContext>,
    label: &str,
    bytes: &[u8],
    known: &[&KernelInfo],
    options: LoadOptions,
) -> Result<Loaded> {
    let gpu = Gpu::bind(ctx)?;
    let candidates = candidates(bytes, label, &gpu)?;
    first_that_loads(rank(ctx, &gpu, label, &candidates, options)?, |parts| {
        let needs_link = parts[0].is_relocatable(label)?;
        let parts = if needs_link { parts } else { &parts[..1] };
        let Contents { mut kernels, fixed_blocks } = read_parts(parts, label)?;
        // Each part has its own copy of a template instance.
        kernels.sort_by(|a, b| a.symbol().cmp(b.symbol()));
        kernels.dedup_by(|a, b| a.symbol() == b.symbol());
        for typed in known {
            if let Ok(index) = kernels.binary_search_by_key(&typed.symbol(), KernelInfo::symbol) {
                kernels[index] = (*typed).clone();
            }
        }
        let payload = if needs_link { link(ctx, label, parts, options)? } else { parts[0].payload(&gpu, label)? };
        let catalog = Catalog::of_kernels(label.to_owned(), kernels).into();
        let mut loaded = Loaded::new(ctx, gpu, catalog, (parts[0].image, payload), options)?;
        loaded.fixed_blocks = fixed_blocks;
        Ok(loaded)
    })
}

/// If none loads, the error is that of the best.
fn first_that_loads(
    ranked: Vec<Vec<&Candidate<'_>>>,
    load: impl Fn(&[&Candidate<'_>]) -> Result<Loaded>,
) -> Result<Loaded> {
    let mut first = None;
    for parts in ranked {
        match load(&parts) {
            Err(error) if error.driver_code().is_some_and(|code| WORTH_THE_NEXT_IMAGE.contains(&code)) => {
                first.get_or_insert(error);
            }
            result => return result,
        }
    }
    Err(first.expect("a ranking is never empty"))
}

fn link(ctx: &Arc<CudaContext>, label: &str, parts: &[&Candidate<'_>], options: LoadOptions) -> Result<Payload> {
    let mut linker = Linker::with_options(ctx, options)?;
    linker.add_parts(label, parts, JitOptions::default())?;
    Ok(Payload::new(FileKind::Cubin, &[linker.complete()?.cubin()]))
}
