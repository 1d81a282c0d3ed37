use cuda_core::{CudaStream, DeviceBuffer};
use cuda_rt::{Buffer, ConstPtr, MutPtr, RawStream, Result, Stream, Work};
use std::{any::Any, sync::Arc};

/// A stream or a borrowed buffer of cuda-core.
pub struct Core<T>(pub T);

// SAFETY: cuda-core keeps the stream and its context alive.
unsafe impl Stream for Core<&Arc<CudaStream>> {
    fn raw(&self) -> Result<RawStream> {
        // SAFETY: as above.
        Ok(unsafe { RawStream::in_context(self.0.cu_stream().cast(), self.0.context().cu_ctx().cast()) })
    }

    fn owner(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        Some(self.0.context().clone())
    }
}

/// Until the work has ended, cuda-core's lease keeps the memory alive, and refuses a conflicting use on another stream.
fn lease<T>(buffer: &DeviceBuffer<T>, writes: bool, work: Work<'_>) -> Result<()> {
    work.check_context(buffer.context().cu_ctx().cast())?;
    // SAFETY: the stream outlives this call, and is in that context.
    let stream = unsafe { CudaStream::borrow_raw(work.stream().handle(), buffer.context()) };
    let lease = buffer.storage().acquire(&stream, writes, false).map_err(|error| work.error(error))?;
    let queued = work.queue(buffer.cu_deviceptr());
    buffer.context().record_err(lease.retain_until_complete(&stream));
    queued
}

// SAFETY: the work holds a lease to read.
unsafe impl<T> Buffer for Core<&DeviceBuffer<T>> {
    type Pointer = ConstPtr<T>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn lend(&mut self, work: Work<'_>) -> Result<()> {
        lease(self.0, false, work)
    }
}

// SAFETY: the work holds a lease to write, and the borrow is exclusive.
unsafe impl<T> Buffer for Core<&mut DeviceBuffer<T>> {
    type Pointer = MutPtr<T>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn lend(&mut self, work: Work<'_>) -> Result<()> {
        lease(self.0, true, work)
    }
}
