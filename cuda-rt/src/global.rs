//! `__device__` and `__constant__` variables.

use crate::context::check_same;
use crate::driver::{Code, Driver};
use crate::error::{Result, bail};
use crate::{Module, MutPtr};
use cuda_image::__private::demangle;
use cudarc::driver::CudaStream;
use std::ffi::CString;
use std::mem::MaybeUninit;

/// A `__device__` or `__constant__` variable in a context. It keeps its module alive.
///
/// Reads and writes are ordered with the other work on their stream, but not with work on other streams.
#[derive(Clone)]
pub struct Global<T> {
    module: Module,
    symbol: String,
    pointer: MutPtr<T>,
    constant: bool,
}

impl<T: Copy> Global<T> {
    pub(crate) fn new(module: Module, symbol: &str, constant: bool) -> Result<Self> {
        let (mut address, mut size, c_symbol) = (0, 0, CString::new(symbol).unwrap_or_default());
        module.context().bind_to_thread()?;
        let find = module.loaded.gpu.driver.cuModuleGetGlobal_v2;
        // SAFETY: the module is loaded, and its context current.
        match unsafe { find(&mut address, &mut size, module.as_raw(), c_symbol.as_ptr()) } {
            Code::NOT_FOUND => bail!(NotFound, "there is no variable `{}` in {module:?}", demangle(symbol)),
            code => code.check(format_args!("find the variable `{symbol}`"))?,
        }
        if size != size_of::<T>() {
            let (name, stated) = (demangle(symbol), std::any::type_name::<T>());
            bail!(Signature, "the variable `{name}` has {size} bytes, but `{stated}` has {}", size_of::<T>());
        }
        Ok(Self { module, symbol: symbol.to_owned(), pointer: MutPtr::from_raw(address), constant })
    }

    /// The variable's address, to pass to a kernel. It is valid while this value lives.
    pub fn as_ptr(&self) -> MutPtr<T> {
        self.pointer
    }

    /// Queues a write. `value` has been copied when this returns.
    pub fn write(&self, stream: &CudaStream, value: &T) -> Result<()> {
        if self.constant {
            bail!(
                InvalidInput,
                "the variable `{}` is const, so kernels may not see a write; remove `const`",
                self.name()
            );
        }
        // From pinned memory the driver would read later, so it gets a copy that is surely not pinned.
        let (copy, write) = (std::slice::from_ref(value).to_vec(), self.bind(stream)?.cuMemcpyHtoDAsync_v2);
        // SAFETY: both sides have the size of a `T`, and the driver stages pageable memory before it returns.
        unsafe { write(self.pointer.address(), copy.as_ptr().cast(), size_of::<T>(), stream.cu_stream()) }
            .check("write a variable")
    }

    /// Waits for the stream, and returns the value.
    pub fn read(&self, stream: &CudaStream) -> Result<T> {
        let mut value = MaybeUninit::uninit();
        // SAFETY: the pointer is to room for a `T`, all of which is written on success.
        unsafe { self.read_to(stream, value.as_mut_ptr()).map(|()| value.assume_init()) }
    }

    /// Like [`read`](Self::read), for a value that is too large for the stack.
    pub fn read_into(&self, stream: &CudaStream, value: &mut T) -> Result<()> {
        // SAFETY: the pointer is to a `T`.
        unsafe { self.read_to(stream, value) }
    }

    /// # Safety
    ///
    /// `value` must be valid for writes.
    unsafe fn read_to(&self, stream: &CudaStream, value: *mut T) -> Result<()> {
        let (driver, stream) = (self.bind(stream)?, stream.cu_stream());
        // SAFETY: both sides have the size of a `T`, and the copy has ended when this returns.
        unsafe {
            (driver.cuMemcpyDtoHAsync_v2)(value.cast(), self.pointer.address(), size_of::<T>(), stream)
                .check("read a variable")?;
            (driver.cuStreamSynchronize)(stream).check("read a variable")
        }
    }

    fn name(&self) -> String {
        demangle(&self.symbol).name
    }

    fn bind(&self, stream: &CudaStream) -> Result<&Driver> {
        check_same(self.module.context(), stream.context(), || format!("the stream for `{}`", self.name()))?;
        stream.context().bind_to_thread()?;
        let (driver, mut capturing) = (self.module.loaded.gpu.driver, 0);
        // SAFETY: the stream is alive, and its context current.
        unsafe { (driver.cuStreamIsCapturing)(stream.cu_stream(), &mut capturing) }
            .check("ask for a stream's state")?;
        if capturing != 0 {
            bail!(InvalidInput, "a graph cannot hold a copy to or from `{}`; copy outside the capture", self.name());
        }
        Ok(driver)
    }
}

impl<T> std::fmt::Debug for Global<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` in {:?}", demangle(&self.symbol), self.module)
    }
}
