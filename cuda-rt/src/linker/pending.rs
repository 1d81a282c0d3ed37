//! Starts and completes a link.

use super::Linked;
use crate::LoadOptions;
use crate::contexts::InContext;
use crate::error::{Result, bail};
use crate::load::{Catalog, PendingLink};
use std::sync::Arc;

/// A pending link of relocatable cubins, PTX, fatbins, host objects and static libraries. Dropping it ends the link.
///
/// ```no_run
/// use cuda_rt::{Bundle, InputOptions, Linker, Module};
///
/// // `host` was built with `relocatable(true)`, and calls a function that the plug-in defines.
/// fn link_plugin(host: &Bundle) -> cuda_rt::Result<Module> {
///     let ctx = cuda_rt::context(0)?;
///     let mut linker = Linker::new(&ctx)?;
///     linker.add_bundle(host)?;
///     linker.add_file("plugin.ptx", InputOptions::new())?;
///
///     let linked = linker.complete()?;
///     linked.load()
/// }
/// ```
pub struct Linker {
    pub(crate) link: PendingLink,
    pub(super) options: LoadOptions,
    /// The bundles that were added, whose types the linked module keeps.
    pub(super) bundles: Vec<Arc<Catalog>>,
}

impl Linker {
    /// Starts a link for the context's GPU.
    pub fn new(ctx: impl InContext) -> Result<Self> {
        Self::with_options(ctx, LoadOptions::default())
    }

    /// Starts a link with options. The strategy chooses among the entries of each fatbin.
    pub fn with_options(ctx: impl InContext, options: LoadOptions) -> Result<Self> {
        Ok(Self::of_link(PendingLink::start(ctx.__context()?, options.jit)?, options))
    }

    pub(crate) fn of_link(link: PendingLink, options: LoadOptions) -> Self {
        Self { link, options: options.with_environment(), bundles: Vec::new() }
    }

    /// Links the inputs.
    pub fn complete(self) -> Result<Linked> {
        let Self { mut link, bundles, .. } = self;
        // Only a link that was started here asks for the wall time. Any other may have inputs that we have not seen.
        let was_started_here = link.jit.wall_time().is_some();
        if link.input_names.is_empty() && was_started_here {
            bail!(InvalidInput, "there is nothing to link; add an input first");
        }
        let cubin = link.complete()?.to_vec();
        let wall_time = link.jit.wall_time().filter(|reported| !reported.is_zero()).unwrap_or(link.time_in_driver);
        Ok(Linked { cubin, info_log: link.jit.info_log(), wall_time, ctx: link.ctx.clone(), bundles })
    }
}

impl std::fmt::Debug for Linker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Linker").field("inputs", &self.link.input_names).finish_non_exhaustive()
    }
}
