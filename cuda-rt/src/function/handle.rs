//! A kernel in a loaded module, without its parameter types. Every kernel's handle holds one.
//!
//! A [`Function`] is made from a module and the kernel's index in that module's catalog. The first one that is made
//! asks the driver for the kernel and its limits, and stores them in the module, so that later ones need no driver
//! call.

use crate::Module;
use crate::contexts::Gpu;
use crate::driver::handles::CUfunction;
use crate::driver::numbers::FunctionAttribute;
use crate::driver::{Driver, ResultCode};
use crate::error::{Error, ErrorKind, Result};
use crate::load::ResolvedKernel;
use cuda_image::__private::list;
use cuda_image::{Image, KernelInfo};
use std::ffi::CString;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

/// A kernel that is loaded in a context. Every typed handle dereferences to this.
///
/// It keeps its context and module alive. Settings apply to all the handles of the same kernel in that context.
#[derive(Clone)]
pub struct Function {
    module: Module,
    index: usize,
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
        let c_symbol = CString::new(symbol).unwrap_or_default();
        let driver = self.bind()?;
        let mut raw = std::ptr::null_mut();
        // SAFETY: the module is loaded, and its context current.
        let code = unsafe { (driver.cuModuleGetFunction)(&mut raw, self.module.loaded.raw, c_symbol.as_ptr()) };
        if code == ResultCode::NOT_FOUND {
            return Err(self.not_in_image_error());
        }
        code.check(format_args!("load the kernel `{symbol}`"))?;

        let cluster = self.required_cluster(raw)?;
        let max_threads = self.attribute_of(raw, FunctionAttribute::MaxThreadsPerBlock)?;
        let static_shared_bytes = self.attribute_of(raw, FunctionAttribute::StaticSharedBytes)?;
        let dynamic_shared_limit = self.attribute_of(raw, FunctionAttribute::DynamicSharedLimit)?;
        let resolved = ResolvedKernel {
            raw,
            max_threads: max_threads as usize,
            static_shared_bytes: static_shared_bytes as usize,
            cluster,
            fixed_block: self.module.loaded.fixed_blocks.get(symbol).copied(),
            has_large_clusters: AtomicBool::new(false),
            dynamic_shared_limit: AtomicUsize::new(dynamic_shared_limit as usize),
            shared_limit_lock: Mutex::new(()),
            last_block_size: AtomicU64::new(0),
        };
        // Threads that race get the same function, and only the first result is ever used.
        self.module.loaded.functions[self.index].get_or_init(|| resolved);
        Ok(())
    }

    /// The cluster size that the kernel was compiled with, if it has one. The context must be current.
    fn required_cluster(&self, raw: CUfunction) -> Result<Option<[usize; 3]>> {
        if !self.gpu().has_clusters {
            return Ok(None);
        }
        let cluster = [
            self.attribute_of(raw, FunctionAttribute::ClusterWidth)? as usize,
            self.attribute_of(raw, FunctionAttribute::ClusterHeight)? as usize,
            self.attribute_of(raw, FunctionAttribute::ClusterDepth)? as usize,
        ];
        if cluster.contains(&0) { Ok(None) } else { Ok(Some(cluster)) }
    }

    /// The error for a kernel that the catalog lists, but that was not compiled for the loaded image's architecture.
    fn not_in_image_error(&self) -> Error {
        let info = self.info();
        let label = &self.module.loaded.catalog.label;
        let mut message = format!(
            "the kernel `{}` is not in the {} of {label}, which {} loads",
            info.name(),
            self.image(),
            self.gpu().describe()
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
    pub(crate) fn resolved(&self) -> &ResolvedKernel {
        self.module.loaded.functions[self.index].get().expect("a handle is made only of a resolved kernel")
    }

    #[inline]
    pub(crate) fn gpu(&self) -> &Gpu {
        &self.module.loaded.gpu
    }

    /// Makes the context current.
    pub(crate) fn bind(&self) -> Result<&Driver> {
        self.module.ctx.bind()
    }

    /// The context must be current.
    pub(super) fn attribute_of(&self, raw: CUfunction, attribute: FunctionAttribute) -> Result<i32> {
        let mut value = 0;
        // SAFETY: the function is in our module, and the call only writes the value.
        let code = unsafe { (self.gpu().driver.cuFuncGetAttribute)(&mut value, attribute, raw) };
        code.check("ask for a kernel's attributes")?;
        Ok(value)
    }

    /// The ordinal of its GPU.
    pub fn device(&self) -> usize {
        self.gpu().ordinal as usize
    }

    /// The module that it is in.
    pub fn module(&self) -> &Module {
        &self.module
    }

    #[inline]
    pub(crate) fn raw(&self) -> CUfunction {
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
