use cuda_rt::{Buffer, ConstPtr, MutPtr, RawStream, Result, Stream, Work};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut};
use std::{any::Any, sync::Arc};

/// A stream or a borrowed buffer of cudarc 0.17.
pub struct Old<T>(pub T);

// SAFETY: cudarc keeps the stream and its context alive.
unsafe impl Stream for Old<&Arc<CudaStream>> {
    fn raw(&self) -> Result<RawStream> {
        // SAFETY: as above.
        Ok(unsafe { RawStream::in_context(self.0.cu_stream().cast(), self.0.context().cu_ctx().cast()) })
    }

    fn owner(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        Some(self.0.context().clone())
    }
}

// SAFETY: the work takes its turn on the buffer's own stream, where cudarc's guard waits for and records the events.
unsafe impl<T> Buffer for Old<&CudaSlice<T>> {
    type Pointer = ConstPtr<T>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn lend(&mut self, work: Work<'_>) -> Result<()> {
        let home = self.0.stream();
        let (address, _guard) = self.0.device_ptr(home);
        work.queue_in_turn(address, Old(home).raw()?)
    }
}

// SAFETY: as above, and the borrow is exclusive.
unsafe impl<T> Buffer for Old<&mut CudaSlice<T>> {
    type Pointer = MutPtr<T>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn lend(&mut self, work: Work<'_>) -> Result<()> {
        let home = self.0.stream().clone();
        let (address, _guard) = self.0.device_ptr_mut(&home);
        work.queue_in_turn(address, Old(&home).raw()?)
    }
}
