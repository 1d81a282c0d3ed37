//! Remembers the module that one bundle has in each context, so that the bundle is loaded only once there.
//!
//! A context is known by its ID, because a later one can get the same handle. Nothing here keeps a context alive.

use crate::contexts::Context;
use crate::error::Result;
use crate::load::LoadedModule;
use crate::sync::unpoisoned;
use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, OnceLock, RwLock, Weak};

/// The modules of one bundle, one for each context.
#[derive(Default)]
pub struct LoadedModules {
    /// That of the first context, which most programs keep for good. Finding it takes no lock.
    first: OnceLock<Arc<ContextModule>>,
    all: RwLock<Vec<Arc<ContextModule>>>,
}

struct ContextModule {
    context_id: u64,
    /// The address of the context's handle.
    handle: usize,
    /// The owner that the context ends with, if it has one.
    owner: AssertUnwindSafe<Option<Weak<dyn Any + Send + Sync>>>,
    /// It is held during the load, so that other threads wait for that while other contexts do not.
    loading: Mutex<()>,
    module: OnceLock<Arc<LoadedModule>>,
}

impl LoadedModules {
    /// The module of this context. `load` is called only if the context has none yet.
    #[inline]
    pub fn get_or_load(&self, ctx: &Context, load: impl Fn() -> Result<LoadedModule>) -> Result<Arc<LoadedModule>> {
        let id = ctx.id()?;
        let module_of = |known: &Arc<ContextModule>| known.module.get().filter(|_| known.context_id == id).cloned();
        let found =
            self.first.get().and_then(module_of).or_else(|| unpoisoned(self.all.read()).iter().find_map(module_of));
        found.map_or_else(|| self.load(ctx, id, &load), Ok)
    }

    #[cold]
    fn load(&self, ctx: &Context, id: u64, load: &dyn Fn() -> Result<LoadedModule>) -> Result<Arc<LoadedModule>> {
        let entry = self.find_or_add(ctx, id);
        let _loading = unpoisoned(entry.loading.lock());
        if let Some(module) = entry.module.get() {
            return Ok(module.clone());
        }
        let module = Arc::new(load()?);
        self.first.get_or_init(|| entry.clone());
        Ok(entry.module.get_or_init(|| module).clone())
    }

    fn find_or_add(&self, ctx: &Context, context_id: u64) -> Arc<ContextModule> {
        let mut all = unpoisoned(self.all.write());
        if let Some(known) = all.iter().find(|known| known.context_id == context_id) {
            return known.clone();
        }
        let handle = ctx.raw().addr();
        // A context whose handle another now has is gone, with its modules.
        all.retain(|old| old.handle != handle && old.owner.as_ref().is_none_or(|owner| owner.strong_count() > 0));
        let owner = AssertUnwindSafe(ctx.owner.as_ref().filter(|_| ctx.ends_with_owner).map(Arc::downgrade));
        let added =
            Arc::new(ContextModule { context_id, handle, owner, loading: Mutex::new(()), module: OnceLock::new() });
        all.push(added.clone());
        added
    }
}
