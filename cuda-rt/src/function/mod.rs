//! What every kernel handle has.

mod attributes;
mod occupancy;

pub use attributes::{Attributes, CachePreference, Carveout};
pub use occupancy::BlockSize;

use crate::Module;
use crate::context::Gpu;
use crate::driver::Code;
use crate::error::{Error, ErrorKind, Result};
use crate::load::FixedBlock;
use cuda_image::__private::list;
use cuda_image::{Image, KernelInfo};
use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUfunction;
use cudarc::driver::sys::CUfunction_attribute::{self, *};
use std::ffi::CString;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

/// A kernel that is loaded in a context. Every typed handle dereferences to this.
///
/// It keeps its context and module alive. Settings apply to all the handles of the same kernel in that context.
#[derive(Clone)]
pub struct Function {
    module: Module,
    index: usize,
}

/// What a launch needs to know without asking the driver.
pub struct Resolved {
    pub raw: CUfunction,
    pub max_threads: usize,
    pub static_shared_bytes: usize,
    /// From `__cluster_dims__` or `__block_size__`.
    pub cluster: Option<[usize; 3]>,
    pub fixed_block: Option<FixedBlock>,
    /// Whether it has been allowed clusters above the portable size.
    has_large_clusters: AtomicBool,
    dynamic_shared_limit: AtomicUsize,
    /// Held while that limit changes.
    setting_limit: Mutex<()>,
    /// The last amount of shared memory that a block size was chosen for, and in the low half that size.
    last_block_size: AtomicU64,
}

impl Function {
    /// The kernel at `index` in the module's catalog. `symbol` spares reading the catalog.
    #[inline]
    pub(crate) fn resolve(module: Module, index: usize, symbol: Option<&str>) -> Result<Self> {
        let function = Self { module, index };
        if function.module.loaded.functions[index].get().is_none() {
            function.look_up(symbol)?;
        }
        Ok(function)
    }

    #[cold]
    fn look_up(&self, symbol: Option<&str>) -> Result<()> {
        let symbol = symbol.unwrap_or_else(|| self.info().symbol());
        let (mut raw, c_symbol) = (std::ptr::null_mut(), CString::new(symbol).unwrap_or_default());
        // SAFETY: the module is loaded, and its context current.
        match unsafe { (self.bind()?.driver.cuModuleGetFunction)(&mut raw, self.module.as_raw(), c_symbol.as_ptr()) } {
            Code::NOT_FOUND => return Err(self.absent()),
            code => code.check(format_args!("load the kernel `{symbol}`"))?,
        }
        let ask = |attribute| self.attribute_of(raw, attribute).map(|value| value as usize);
        let cluster = match self.gpu().has_clusters {
            true => Some([
                ask(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)?,
                ask(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT)?,
                ask(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)?,
            ]),
            false => None,
        };
        // Threads that race get the same function, and only the first result is ever used.
        let _ = self.module.loaded.functions[self.index].set(Resolved {
            raw,
            max_threads: ask(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            static_shared_bytes: ask(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            cluster: cluster.filter(|cluster| !cluster.contains(&0)),
            fixed_block: self.module.loaded.fixed_blocks.get(symbol).copied(),
            has_large_clusters: AtomicBool::new(false),
            dynamic_shared_limit: ask(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?.into(),
            setting_limit: Mutex::new(()),
            last_block_size: AtomicU64::new(0),
        });
        Ok(())
    }

    fn absent(&self) -> Error {
        let (info, label) = (self.info(), &self.module.loaded.catalog.label);
        let mut message = format!(
            "the kernel `{}` is not in the {} of {label}, which {} loads",
            info.name(),
            self.image(),
            self.gpu().describe(self.context())
        );
        if !info.archs().is_empty() {
            message += &format!("; it exists for {}", list(info.archs()));
        }
        if !info.unbuilt_archs().is_empty() {
            message += &format!("; CUDA_BUILD_ARCHS left out {}, which would have it", list(info.unbuilt_archs()));
        }
        Error::new(ErrorKind::NotFound, message)
    }

    #[inline(always)]
    pub(crate) fn resolved(&self) -> &Resolved {
        self.module.loaded.functions[self.index].get().expect("a handle is made only of a resolved kernel")
    }

    #[inline]
    pub(crate) fn gpu(&self) -> &Gpu {
        &self.module.loaded.gpu
    }

    /// Makes the context current.
    fn bind(&self) -> Result<&Gpu> {
        self.context().bind_to_thread()?;
        Ok(self.gpu())
    }

    /// The context must be current.
    fn attribute_of(&self, raw: CUfunction, attribute: CUfunction_attribute) -> Result<i32> {
        let mut value = 0;
        // SAFETY: the function is in our module, and the call only writes the value.
        let code = unsafe { (self.gpu().driver.cuFuncGetAttribute)(&mut value, attribute, raw) };
        code.check("ask for a kernel's attributes").map(|()| value)
    }

    /// The context that it is loaded in.
    #[inline]
    pub fn context(&self) -> &Arc<CudaContext> {
        self.module.context()
    }

    /// The ordinal of its GPU.
    pub fn device(&self) -> usize {
        self.context().ordinal()
    }

    /// The module that it is in.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The driver's handle, which is valid while this value lives.
    pub fn as_raw(&self) -> CUfunction {
        self.resolved().raw
    }

    /// The qualified C++ name.
    pub fn name(&self) -> &str {
        self.info().name()
    }

    /// Its symbol, signature and architectures.
    pub fn info(&self) -> &KernelInfo {
        &self.module.kernels()[self.index]
    }

    /// The image that it was loaded from.
    pub fn image(&self) -> Image {
        self.module.image()
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` in {:?}", self.name(), self.module)
    }
}
