//! Remembers the module that one bundle has in each context, so that the bundle is loaded only once there.
//!
//! It is given a context and a function that loads the bundle, and returns that context's module.
//!
//! A *wrapper* is one of cudarc's `CudaContext` values. Several wrappers can stand for one context of the driver's,
//! which can also outlive them all. So a module is found quickly by the wrapper's address, and otherwise by the
//! driver's ID for the context. Nothing here keeps a context alive.

use crate::driver::driver;
use crate::error::Result;
use crate::load::LoadedModule;
use crate::unpoisoned;
use cudarc::driver::CudaContext;
use std::sync::{Arc, Mutex, OnceLock, RwLock, Weak};

/// The modules of one bundle, one for each context.
#[derive(Default)]
pub struct LoadedModules {
    /// The first wrapper of each GPU, which most programs keep for good. Finding it takes no lock.
    by_gpu: [OnceLock<WrapperModule>; 8],
    by_wrapper: RwLock<Vec<WrapperModule>>,
    by_context: Mutex<Vec<Arc<ContextModule>>>,
}

/// The module that was found for one wrapper.
struct WrapperModule {
    /// A `Weak` keeps its address from being used again, so the address identifies the wrapper.
    wrapper: Weak<CudaContext>,
    module: Arc<LoadedModule>,
}

/// The module of one of the driver's contexts.
struct ContextModule {
    context_id: u64,
    /// The ordinal of the GPU whose primary context this is. Any other context ends with its one wrapper.
    primary_of: Option<usize>,
    wrapper: Weak<CudaContext>,
    /// It is `None` until a load has succeeded.
    module: Mutex<Option<Arc<LoadedModule>>>,
}

impl WrapperModule {
    fn new(ctx: &Arc<CudaContext>, module: &Arc<LoadedModule>) -> Self {
        Self { wrapper: Arc::downgrade(ctx), module: module.clone() }
    }

    #[inline]
    fn is_for(&self, ctx: &Arc<CudaContext>) -> bool {
        self.wrapper.as_ptr() == Arc::as_ptr(ctx)
    }
}

impl LoadedModules {
    /// The module of this context. `load` is called only if the context has none yet.
    #[inline]
    pub fn get_or_load(
        &self,
        ctx: &Arc<CudaContext>,
        load: impl Fn() -> Result<LoadedModule>,
    ) -> Result<Arc<LoadedModule>> {
        if let Some(first) = self.by_gpu.get(ctx.ordinal()).and_then(OnceLock::get)
            && first.is_for(ctx)
        {
            return Ok(first.module.clone());
        }
        if let Some(known) = unpoisoned(self.by_wrapper.read()).iter().find(|known| known.is_for(ctx)) {
            return Ok(known.module.clone());
        }
        self.add_wrapper(ctx, &load)
    }

    /// Finds or loads the module for a wrapper that has not been seen before, and remembers it.
    #[cold]
    fn add_wrapper(
        &self,
        ctx: &Arc<CudaContext>,
        load: &dyn Fn() -> Result<LoadedModule>,
    ) -> Result<Arc<LoadedModule>> {
        let context = self.find_or_add_context(ctx)?;
        // The lock is held during the load, so other threads wait for it while other contexts do not.
        let mut stored = unpoisoned(context.module.lock());
        let module = match &*stored {
            Some(module) => module.clone(),
            None => {
                let module = Arc::new(load()?);
                *stored = Some(module.clone());
                module
            }
        };

        if let Some(first) = self.by_gpu.get(ctx.ordinal()) {
            first.get_or_init(|| WrapperModule::new(ctx, &module));
        }
        let mut by_wrapper = unpoisoned(self.by_wrapper.write());
        by_wrapper.retain(|known| known.wrapper.strong_count() > 0 && !known.is_for(ctx));
        by_wrapper.push(WrapperModule::new(ctx, &module));
        Ok(module)
    }

    fn find_or_add_context(&self, ctx: &Arc<CudaContext>) -> Result<Arc<ContextModule>> {
        let driver = driver()?;
        let mut context_id = 0;
        // SAFETY: the wrapper keeps the context alive.
        let code = unsafe { (driver.cuCtxGetId)(ctx.cu_ctx(), &mut context_id) };
        code.check("identify the context")?;

        let mut by_context = unpoisoned(self.by_context.lock());
        if let Some(known) = by_context.iter().find(|known| known.context_id == context_id) {
            return Ok(known.clone());
        }

        let primary_of = if ctx.is_primary() { Some(ctx.ordinal()) } else { None };
        by_context.retain(|old| match old.primary_of {
            // A GPU has one primary context at a time, so a new one means that the last is gone, with its modules.
            Some(ordinal) => primary_of != Some(ordinal),
            None => old.wrapper.strong_count() > 0,
        });
        let added =
            Arc::new(ContextModule { context_id, primary_of, wrapper: Arc::downgrade(ctx), module: Mutex::new(None) });
        by_context.push(added.clone());
        Ok(added)
    }
}
