//! The result of a link at run time.
//!
//! [`Linker::complete`](crate::Linker::complete) makes a [`Linked`], which holds the cubin and the driver's log. The
//! cubin can be kept as bytes, or loaded as a module.

use crate::contexts::Context;
use crate::error::Result;
use crate::load::Catalog;
use crate::{LoadOptions, Module, load};
use std::sync::Arc;
use std::time::Duration;

/// The result of a [`Linker`](crate::Linker).
pub struct Linked {
    pub(super) cubin: Vec<u8>,
    pub(super) info_log: String,
    pub(super) wall_time: Duration,
    pub(super) ctx: Context,
    pub(super) bundles: Vec<Arc<Catalog>>,
}

impl Linked {
    /// The linked cubin.
    pub fn cubin(&self) -> &[u8] {
        &self.cubin
    }

    /// The linked cubin, to keep.
    pub fn into_cubin(self) -> Vec<u8> {
        self.cubin
    }

    /// What the compiler and linker had to say.
    pub fn info_log(&self) -> &str {
        &self.info_log
    }

    /// The time spent compiling and linking.
    pub fn wall_time(&self) -> Duration {
        self.wall_time
    }

    /// Loads the cubin. Pass the module to a handle's `get`, or look kernels up in it.
    pub fn load(&self) -> Result<Module> {
        let loaded = load::bytes(&self.ctx, "the linked code", &self.cubin, &self.bundles, LoadOptions::default())?;
        Ok(Module::owning(self.ctx.clone(), loaded))
    }
}

impl std::fmt::Debug for Linked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Linked").field("bytes", &self.cubin.len()).field("wall_time", &self.wall_time).finish()
    }
}
