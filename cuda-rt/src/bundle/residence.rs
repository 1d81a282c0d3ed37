//! The modules of one bundle, one for each context. Nothing here keeps a context alive.

use crate::driver::driver;
use crate::error::Result;
use crate::load::Loaded;
use crate::unpoisoned;
use cudarc::driver::CudaContext;
use std::sync::{Arc, Mutex, OnceLock, RwLock, Weak};

/// A `Weak` keeps its address from being used again, so the address identifies one of cudarc's wrappers.
type Known = (Weak<CudaContext>, Arc<Loaded>);

#[derive(Default)]
pub struct Residence {
    /// The first wrapper of each GPU, which most programs keep for good. Finding it takes no lock.
    first: [OnceLock<Known>; 8],
    wrappers: RwLock<Vec<Known>>,
    /// Several of cudarc's wrappers can stand for one context, which can also outlive them all.
    contexts: Mutex<Vec<Arc<Place>>>,
}

struct Place {
    id: u64,
    /// The GPU whose primary context this is. Any other context ends with its one wrapper.
    primary_of: Option<usize>,
    wrapper: Weak<CudaContext>,
    loaded: Mutex<Option<Arc<Loaded>>>,
}

impl Residence {
    #[inline]
    pub fn get_or_load(&self, ctx: &Arc<CudaContext>, load: impl Fn() -> Result<Loaded>) -> Result<Arc<Loaded>> {
        let is_this = |(wrapper, _): &&Known| wrapper.as_ptr() == Arc::as_ptr(ctx);
        if let Some((_, loaded)) = self.first.get(ctx.ordinal()).and_then(OnceLock::get).filter(is_this) {
            return Ok(loaded.clone());
        }
        if let Some((_, loaded)) = unpoisoned(self.wrappers.read()).iter().find(is_this) {
            return Ok(loaded.clone());
        }
        self.admit(ctx, &load)
    }

    #[cold]
    fn admit(&self, ctx: &Arc<CudaContext>, load: &dyn Fn() -> Result<Loaded>) -> Result<Arc<Loaded>> {
        let place = self.place(ctx)?;
        // Held during the load, so other threads wait for it while other contexts do not.
        let mut slot = unpoisoned(place.loaded.lock());
        let loaded = match &*slot {
            Some(loaded) => loaded.clone(),
            None => slot.insert(Arc::new(load()?)).clone(),
        };
        if let Some(first) = self.first.get(ctx.ordinal()) {
            first.get_or_init(|| (Arc::downgrade(ctx), loaded.clone()));
        }
        let mut wrappers = unpoisoned(self.wrappers.write());
        wrappers.retain(|(wrapper, _)| wrapper.strong_count() > 0 && wrapper.as_ptr() != Arc::as_ptr(ctx));
        wrappers.push((Arc::downgrade(ctx), loaded.clone()));
        Ok(loaded)
    }

    fn place(&self, ctx: &Arc<CudaContext>) -> Result<Arc<Place>> {
        let mut id = 0;
        // SAFETY: the wrapper keeps the context alive.
        unsafe { (driver()?.cuCtxGetId)(ctx.cu_ctx(), &mut id) }.check("identify the context")?;
        let mut contexts = unpoisoned(self.contexts.lock());
        if let Some(place) = contexts.iter().find(|place| place.id == id) {
            return Ok(place.clone());
        }
        // A GPU has one primary context at a time, so a new one means that the last is gone, with its modules.
        let primary_of = ctx.is_primary().then(|| ctx.ordinal());
        contexts.retain(|old| old.primary_of.map_or(old.wrapper.strong_count() > 0, |_| old.primary_of != primary_of));
        let place = Arc::new(Place { id, primary_of, wrapper: Arc::downgrade(ctx), loaded: Mutex::default() });
        contexts.push(place.clone());
        Ok(place)
    }
}
