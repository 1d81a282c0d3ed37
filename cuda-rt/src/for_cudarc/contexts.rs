//! cudarc's contexts and streams.
//!
//! A *wrapper* is one of cudarc's `CudaContext` values. Several can stand for one context of the driver's.

use super::tracking;
use crate::contexts::{Context, InContext, Owner, find_gpu};
use crate::generated::gpu_test::TestInput;
use crate::sync::unpoisoned;
use crate::{Function, Module, RawStream, Result, Stream};
use cudarc::driver::{CudaContext, CudaStream};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

/// The primary context of a GPU, or an error if there is no driver or no such GPU.
///
/// While the result lives, every call returns the same `Arc`. That matters, because cudarc orders work across streams only among
/// the streams and buffers of one `CudaContext` value. This one orders them from the start, whichever streams come and go.
pub fn context(ordinal: usize) -> Result<Arc<CudaContext>> {
    static LIVE: Mutex<BTreeMap<usize, Weak<CudaContext>>> = Mutex::new(BTreeMap::new());
    #[cfg(feature = "cudarc-module")]
    super::leases::end_unused();
    let mut live = unpoisoned(LIVE.lock());
    if let Some(ctx) = live.get(&ordinal).and_then(Weak::upgrade) {
        return Ok(ctx);
    }
    find_gpu(ordinal)?;
    let ctx = CudaContext::new(ordinal)?;
    // With tracking on, cudarc would wait for all that others have queued on the GPU.
    // SAFETY: nobody else has the wrapper yet, and it has no buffer.
    unsafe {
        ctx.disable_event_tracking();
        tracking::start(&ctx)?;
        ctx.enable_event_tracking();
    }
    live.insert(ordinal, Arc::downgrade(&ctx));
    Ok(ctx)
}

#[inline]
fn of_wrapper(ctx: Arc<CudaContext>) -> Context {
    let ends_with_owner = !ctx.is_primary();
    // SAFETY: the wrapper keeps its context alive.
    let mut context = unsafe { Context::new(ctx.cu_ctx().cast(), Some(ctx)) };
    context.ends_with_owner = ends_with_owner;
    context
}

/// A wrapper that neither keeps the context alive nor ends it, because it is never dropped. A context gets only one.
pub fn borrowing_wrapper(ctx: &Context, ordinal: i32) -> Result<Arc<CudaContext>> {
    static WRAPPERS: Mutex<BTreeMap<u64, Arc<CudaContext>>> = Mutex::new(BTreeMap::new());
    let (id, mut wrappers) = (ctx.id()?, unpoisoned(WRAPPERS.lock()));
    if let Some(known) = wrappers.get(&id) {
        return Ok(known.clone());
    }
    // cudarc's constructor would destroy the context if it failed to make it current.
    ctx.bind()?;
    // SAFETY: the context is alive, and on that GPU.
    let wrapper = unsafe { CudaContext::from_raw_context(ordinal as usize, ordinal, ctx.raw().cast()) }?;
    Ok(wrappers.entry(id).or_insert(wrapper).clone())
}

impl InContext for &Arc<CudaContext> {
    #[inline]
    fn __context(self) -> Result<Context> {
        Ok(of_wrapper(self.clone()))
    }
}

impl InContext for &&Arc<CudaContext> {
    fn __context(self) -> Result<Context> {
        (*self).__context()
    }
}

impl InContext for usize {
    fn __context(self) -> Result<Context> {
        context(self).map(of_wrapper)
    }
}

/// The driver's stream.
#[inline]
pub fn raw_stream(stream: &CudaStream) -> RawStream {
    // SAFETY: the result is used only while the stream is borrowed, and a stream keeps its context alive.
    unsafe { RawStream::in_context(stream.cu_stream().cast(), stream.context().cu_ctx().cast()) }
}

// SAFETY: it owns or borrows a live stream, and its wrapper keeps the context alive.
unsafe impl Stream for CudaStream {
    #[inline]
    fn raw(&self) -> Result<RawStream> {
        // cudarc only stores the failure of a wait or a record, and has the next call report it.
        self.context().check_err()?;
        Ok(raw_stream(self))
    }

    fn owner(&self) -> Option<Owner> {
        Some(self.context().clone())
    }

    #[inline]
    fn is_ordered(&self) -> bool {
        self.context().is_event_tracking()
    }

    // cudarc's copies on this stream record a buffer's events only if the stream's own wrapper is tracking.
    #[inline]
    fn __before_call(&self) -> Result<()> {
        if !tracking::is_to_start(self.context()) {
            return Ok(());
        }
        // To start would break a capture, in which the call is about to be refused.
        let stream = raw_stream(self);
        if !stream.is_legacy() && stream.is_capturing(stream.bind()?)? {
            Ok(())
        } else {
            tracking::start(self.context())
        }
    }

    #[inline]
    fn __stream_context(&self) -> Result<Context> {
        self.context().__context()
    }
}

impl TestInput for Arc<CudaContext> {
    fn with(test: impl FnOnce(Self)) -> Result<()> {
        context(0).map(test)
    }
}

impl TestInput for Arc<CudaStream> {
    fn with(test: impl FnOnce(Self)) -> Result<()> {
        test(context(0)?.new_stream()?);
        Ok(())
    }
}

impl Module {
    /// The context that it is loaded in.
    ///
    /// If the module was got with another runtime's stream, the result keeps that stream's [`owner`](Stream::owner) until the
    /// process ends, since nothing tells when its last clone is dropped. With no owner, it only borrows the context.
    ///
    /// # Panics
    ///
    /// If that runtime has destroyed the context.
    pub fn context(&self) -> &Arc<CudaContext> {
        let wrapper = self.ctx.adapted.get_or_init(|| {
            let own = self.ctx.owner.clone().and_then(|owner| owner.downcast().ok());
            let borrowed = || {
                std::mem::forget(self.ctx.owner.clone());
                borrowing_wrapper(&self.ctx, self.loaded.gpu.ordinal).expect("a module's context is alive")
            };
            Box::new(own.unwrap_or_else(borrowed))
        });
        wrapper.downcast_ref().expect("only this function stores a context there")
    }
}

impl Function {
    /// The [context](Module::context) that it is loaded in.
    pub fn context(&self) -> &Arc<CudaContext> {
        self.module().context()
    }
}
