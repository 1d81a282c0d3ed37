//! Reads and writes `__device__` and `__constant__` variables.
//!
//! A [`Global`] is made from a module and a variable's symbol. It copies Rust values to and from the variable on a
//! stream, and checks that the bytes that come back are a valid value.

use crate::driver::{Driver, ResultCode};
use crate::error::{Result, bail};
use crate::launch::recording::{Lane, Task, append_bytes};
use crate::sync::unpoisoned;
use crate::types::{Invalid, Values};
use crate::{DeviceType, Module, MutPtr, RawStream, Stream};
use cuda_image::__private::{VariableInfo, demangle};
use std::ffi::CString;
use std::mem::MaybeUninit;

/// A `__device__` or `__constant__` variable in a context. It keeps its module alive.
///
/// Reads and writes are ordered with the module's kernels on every stream, unless one is a stream that
/// [orders nothing](Stream::is_ordered).
///
/// ```no_run
/// use cuda_rt::{Global, Module, Stream};
///
/// // The module has `__constant__ float weights[4]`.
/// fn set_weights(module: &Module, stream: &impl Stream) -> cuda_rt::Result<()> {
///     let weights: Global<[f32; 4]> = module.global("weights")?;
///     weights.write(stream, &[0.1, 0.2, 0.3, 0.4])?;
///     assert_eq!(weights.read(stream)?, [0.1, 0.2, 0.3, 0.4]);
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Global<T> {
    module: Module,
    symbol: String,
    /// One for each of its copies, and at least one.
    pointers: Vec<MutPtr<T>>,
    /// If it is, kernels may have its value built in.
    is_const: bool,
    values: &'static Values,
}

impl Module {
    /// The `__device__` or `__constant__` variable with this symbol. Only its size is checked against `T`.
    ///
    /// A bundle's `const` variable cannot be written. Code that comes from no bundle does not say which are `const`.
    pub fn global<T: DeviceType + Copy>(&self, symbol: &str) -> Result<Global<T>> {
        Global::new(self.clone(), symbol, self.loaded.catalog.variable(symbol), &T::__VALUES)
    }
}

impl<T: Copy> Global<T> {
    /// `values` must be those of `T`. `info` is what a bundle says of the variable.
    pub(crate) fn new(
        module: Module,
        symbol: &str,
        info: Option<VariableInfo<'_>>,
        values: &'static Values,
    ) -> Result<Self> {
        module.ctx.bind()?;
        let mut pointers = Vec::new();
        // An image lacks the copy of a file that is limited to other architectures.
        for copy in info.as_ref().map_or(&[symbol][..], |info| &info.symbols) {
            pointers.extend(Self::find(&module, copy)?);
        }
        if pointers.is_empty() {
            bail!(NotFound, "there is no variable `{}` in {module:?}", demangle(symbol));
        }
        Ok(Self {
            module,
            symbol: symbol.to_owned(),
            pointers,
            is_const: info.is_some_and(|info| info.is_const),
            values,
        })
    }

    /// The address of a symbol, if the module has it. The module's context must be current.
    fn find(module: &Module, symbol: &str) -> Result<Option<MutPtr<T>>> {
        let c_symbol = CString::new(symbol).unwrap_or_default();
        let driver = module.loaded.gpu.driver;
        let mut address = 0;
        let mut size = 0;
        // SAFETY: the module is loaded, and the call only writes the two numbers.
        let code =
            unsafe { (driver.cuModuleGetGlobal_v2)(&mut address, &mut size, module.loaded.raw, c_symbol.as_ptr()) };
        if code == ResultCode::NOT_FOUND {
            return Ok(None);
        }
        code.check(format_args!("find the variable `{symbol}`"))?;
        if size != size_of::<T>() {
            let name = demangle(symbol);
            let stated = std::any::type_name::<T>();
            bail!(Signature, "the variable `{name}` has {size} bytes, but `{stated}` has {}", size_of::<T>());
        }
        Ok(Some(MutPtr::from_raw(address)))
    }

    /// The variable's address, to pass to a kernel. It is valid while this value lives.
    ///
    /// Where several files have a copy of the variable, it is that of the first.
    pub fn as_ptr(&self) -> MutPtr<T> {
        self.pointers[0]
    }

    /// Queues a write, to every copy of the variable. `value` has been copied when this returns.
    ///
    /// On a graph's [`Recorder`](crate::Recorder), each replay writes it.
    #[track_caller]
    pub fn write(&self, stream: &(impl Stream + ?Sized), value: &T) -> Result<()> {
        if self.is_const {
            bail!(
                InvalidInput,
                "the variable `{}` is const, so kernels may not see a write; remove `const`",
                self.name()
            );
        }
        if let Some(lane) = Lane::of(stream) {
            self.check_context(stream.raw()?)?;
            let (addresses, mut bytes) = (self.pointers.iter().map(|pointer| pointer.address()).collect(), Vec::new());
            // SAFETY: they are the value's bytes.
            unsafe { append_bytes(&mut bytes, std::ptr::from_ref(value).cast(), size_of::<T>()) };
            lane.record_alone(
                Task::Write { module: self.module.clone(), addresses, value: bytes },
                std::panic::Location::caller(),
            );
            return Ok(());
        }
        // SAFETY: these are the value's bytes, of which its padding need not be set.
        let bytes = unsafe { std::slice::from_raw_parts(std::ptr::from_ref(value).cast(), size_of::<T>()) };
        self.copy(stream, |driver, stream| {
            let addresses = self.pointers.iter().map(|pointer| pointer.address());
            // SAFETY: each copy of the variable has the size of a `T`.
            unsafe { unpoisoned(self.module.loaded.staging.lock()).write(driver, stream, bytes, addresses) }
        })
    }

    /// Waits for the stream, and returns the value.
    ///
    /// It fails if the bytes are no valid `T`, as a `bool` above 1 is not. It always fails for an imported type that
    /// has other invalid values, such as a Rust `enum` or a reference. It also fails if kernels have given the variable's copies
    /// different values.
    pub fn read(&self, stream: &(impl Stream + ?Sized)) -> Result<T> {
        let mut value = MaybeUninit::uninit();
        // SAFETY: the pointer is to room for a `T`.
        unsafe { self.read_to(stream, value.as_mut_ptr()) }?;
        // SAFETY: the read has succeeded, so it has written a valid `T`.
        Ok(unsafe { value.assume_init() })
    }

    /// Like [`read`](Self::read), for a value that is too large for the stack.
    pub fn read_into(&self, stream: &(impl Stream + ?Sized), value: &mut T) -> Result<()> {
        // SAFETY: the pointer is to a `T`, and only a valid one is written.
        unsafe { self.read_to(stream, value) }
    }

    /// Writes a valid `T` to `value`, or fails.
    ///
    /// # Safety
    ///
    /// `value` must be valid for writes.
    unsafe fn read_to(&self, stream: &(impl Stream + ?Sized), value: *mut T) -> Result<()> {
        if self.values.is_any() && self.pointers.len() == 1 {
            // SAFETY: passed on from the caller.
            return unsafe { self.read_copies(stream, value.cast()) };
        }
        let mut copies = vec![0; self.pointers.len() * size_of::<T>()];
        // SAFETY: the vector has room for them all.
        unsafe { self.read_copies(stream, copies.as_mut_ptr()) }?;
        let bytes = &copies[..size_of::<T>()];
        if copies != bytes.repeat(self.pointers.len()) {
            bail!(
                InvalidInput,
                "the files' copies of the variable `{}` hold different values; define it in one file, and declare it `extern` \
                 in the header",
                self.name()
            );
        }
        match self.values.check(bytes, 0) {
            Ok(()) => {}
            Err(Invalid::Bool { offset, byte }) => bail!(
                InvalidInput,
                "the variable `{}` holds {byte} in the `bool` at byte {offset}; write only 0 or 1 there, or read it as \
                 bytes with `Module::global`",
                self.name()
            ),
            Err(Invalid::Unknown(imported)) => bail!(
                Signature,
                "the variable `{}` cannot be read, as its bytes may be no valid `{imported}`; use the generated type, \
                 or import one with no reference and no Rust enum",
                self.name()
            ),
        }
        // SAFETY: the caller vouches for the room, and the bytes are a valid `T`.
        unsafe { value.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    /// Reads every copy in one turn, so that no write comes between them.
    ///
    /// # Safety
    ///
    /// `bytes` must be valid for writes of one `T` for each copy.
    unsafe fn read_copies(&self, stream: &(impl Stream + ?Sized), bytes: *mut u8) -> Result<()> {
        self.copy(stream, |driver, stream| {
            let size = size_of::<T>();
            let queued = self.pointers.iter().enumerate().try_for_each(|(index, pointer)| {
                // SAFETY: both sides have the size of a `T`, and the copy has ended when this function returns.
                unsafe {
                    (driver.cuMemcpyDtoHAsync_v2)(
                        bytes.add(index * size).cast(),
                        pointer.address(),
                        size,
                        stream.handle,
                    )
                }
                .check("read a variable")
            });
            queued.and(stream.synchronize(driver))
        })
    }

    fn name(&self) -> String {
        demangle(&self.symbol).name
    }

    fn check_context(&self, stream: RawStream) -> Result<()> {
        stream.check_context(self.module.ctx.raw(), || format!("the handle of `{}`", self.name()))
    }

    /// Has `queue` copy to or from the variable, in its turn and with its context current.
    fn copy(
        &self,
        stream: &(impl Stream + ?Sized),
        queue: impl FnOnce(&Driver, RawStream) -> Result<()>,
    ) -> Result<()> {
        let raw = stream.raw()?;
        self.check_context(raw)?;
        if Lane::of(stream).is_some() {
            bail!(InvalidInput, "a graph cannot read `{}`; read it on the graph's stream, after a replay", self.name());
        }
        let driver = raw.bind()?;
        if raw.is_capturing(driver)? {
            bail!(InvalidInput, "a graph cannot hold a copy to or from `{}`; copy outside the capture", self.name());
        }
        if stream.is_ordered() && !self.is_const {
            self.module.loaded.variable_order.alone(driver, raw, || queue(driver, raw))
        } else {
            queue(driver, raw)
        }
    }
}

impl<T> std::fmt::Debug for Global<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` in {:?}", demangle(&self.symbol), self.module)
    }
}
