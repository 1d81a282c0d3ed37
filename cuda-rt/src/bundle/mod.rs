//! A bundle at run time: the fatbin and the table of kernels that one `compile` call built.
//!
//! Generated code makes a [`Bundle`] from the bytes that it embeds. Given a context, the bundle loads its best image
//! there once, and returns the module or a kernel in it.

#[cfg(feature = "cudarc-module")]
mod for_cudarc;
mod loaded_modules;
mod ptx;

use crate::error::{Error, Result, bail};
use crate::load::{self, Catalog, LoadedModule, Loader};
use crate::{Function, Kernel, LoadOptions, Module, Signature, unpoisoned};
use cuda_image::__private::{Header, VariableInfo, content_id};
use cuda_image::{Fatbin, KernelInfo};
use cudarc::driver::CudaContext;
use loaded_modules::LoadedModules;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

/// Where a bundle's fatbin is.
#[derive(Clone, Copy)]
pub enum Storage {
    /// In the program.
    Embedded(&'static [u8]),
    /// In a file.
    External,
    /// Nowhere: the crate was built for its documentation.
    Absent,
}

/// The kernels that one `compile` call built, for all their architectures. [`include_fatbin!`] gives one.
///
/// It is loaded into a context when a handle is first asked for, and unloaded with that context.
///
/// ```no_run
/// use cuda_rt::{Bundle, ConstPtr, Kernel, MutPtr};
///
/// type Saxpy = Kernel<(usize, f32, ConstPtr<f32>, MutPtr<f32>)>;
///
/// fn find_saxpy(math: &Bundle) -> cuda_rt::Result<Saxpy> {
///     // Listing the kernels needs no GPU.
///     for kernel in math.kernels() {
///         println!("{}", kernel.signature());
///     }
///
///     // This loads the bundle, and checks the parameter types.
///     let ctx = cuda_rt::context(0)?;
///     math.kernel(&ctx, "saxpy")
/// }
/// ```
///
/// [`include_fatbin!`]: crate::include_fatbin
pub struct Bundle {
    name: &'static str,
    id: u64,
    storage: Storage,
    /// The encoded header, kernels and variables.
    table: &'static [u8],
    state: OnceLock<&'static SharedState>,
}

/// What all the macro calls that name one bundle share.
struct SharedState {
    header: Header,
    catalog: Arc<Catalog>,
    fatbin: OnceLock<Result<Fatbin<'static>>>,
    ptx: OnceLock<Result<String>>,
    loaded_modules: LoadedModules,
}

/// Where to get a handle: a context, the ordinal of a GPU for its primary [`context`](crate::context), or a [`Module`]
/// that was loaded at run time.
#[diagnostic::on_unimplemented(note = "pass a `&Arc<CudaContext>`, a GPU's ordinal as `usize`, or a `&Module`")]
pub trait LoadTarget {
    #[doc(hidden)]
    fn __module(self, bundle: &Bundle) -> Result<Module>;
}

impl LoadTarget for &Arc<CudaContext> {
    #[inline]
    fn __module(self, bundle: &Bundle) -> Result<Module> {
        bundle.module_in(self.clone())
    }
}

impl LoadTarget for usize {
    fn __module(self, bundle: &Bundle) -> Result<Module> {
        bundle.module_in(crate::context(self)?)
    }
}

impl LoadTarget for &Module {
    fn __module(self, _: &Bundle) -> Result<Module> {
        Ok(self.clone())
    }
}

impl Bundle {
    pub(crate) const fn new(name: &'static str, id: u64, storage: Storage, table: &'static [u8]) -> Self {
        Self { name, id, storage, table, state: OnceLock::new() }
    }

    #[inline]
    fn state(&self) -> &'static SharedState {
        self.state.get_or_init(|| self.find_or_create_state())
    }

    /// Each macro call makes its own `Bundle`, so those of one bundle find each other by its ID.
    #[cold]
    fn find_or_create_state(&self) -> &'static SharedState {
        static STATES: Mutex<BTreeMap<u64, &SharedState>> = Mutex::new(BTreeMap::new());
        let mut states = unpoisoned(STATES.lock());
        if let Some(&state) = states.get(&self.id) {
            return state;
        }

        let header = Header::parse(self.table).expect("cuda-build wrote the table in this build");
        let label = format!("the bundle `{}`", self.name);
        let catalog = Arc::new(Catalog::of_table(label, self.table, header.kernels));
        let state = SharedState {
            header,
            catalog,
            fatbin: OnceLock::new(),
            ptx: OnceLock::new(),
            loaded_modules: LoadedModules::default(),
        };
        let state = Box::leak(Box::new(state));
        states.insert(self.id, state);
        state
    }

    /// The name that the build script gave it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The parsed fatbin. It fails for a bundle that is not embedded.
    pub fn fatbin(&self) -> Result<&'static Fatbin<'static>> {
        let parsed = self.state().fatbin.get_or_init(|| self.parse_fatbin());
        parsed.as_ref().map_err(Error::clone)
    }

    fn parse_fatbin(&self) -> Result<Fatbin<'static>> {
        let name = self.name;
        match self.storage {
            Storage::Embedded(bytes) => Fatbin::parse(bytes).map_err(Error::unreadable(&self.state().catalog.label)),
            Storage::External => {
                bail!(NoImage, "the bundle `{name}` is not embedded; pass `get` the module from `BUNDLE.open(...)`")
            }
            Storage::Absent => bail!(
                NoImage,
                "the bundle `{name}` has no code, because it was built under DOCS_RS with no toolkit; unset DOCS_RS"
            ),
        }
    }

    /// The bundle's PTX, for a crate that hands it to others as text. It needs no GPU.
    ///
    /// Of several, it is the one for the oldest plain architecture, which the most GPUs can run. It fails for a bundle that has
    /// none, or whose PTX must still be linked.
    pub fn ptx(&self) -> Result<&'static str> {
        let state = self.state();
        let text = state.ptx.get_or_init(|| ptx::text(self.fatbin()?, &state.catalog.label));
        text.as_deref().map_err(Error::clone)
    }

    /// cudarc's own function for a kernel, so that code which uses `launch_builder` changes only where it loads.
    ///
    /// ```no_run
    /// use cuda_rt::cudarc::driver::{CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
    ///
    /// // The bundle has `__global__ void fill(unsigned n, float *out)`.
    /// fn fill(bundle: &cuda_rt::Bundle, stream: &CudaStream, out: &mut CudaSlice<f32>) -> cuda_rt::Result<()> {
    ///     let function = bundle.cudarc_function(stream.context(), "fill")?;
    ///     let n = out.len() as u32;
    ///     unsafe { stream.launch_builder(&function).arg(&n).arg(out).launch(LaunchConfig::for_num_elems(n)) }?;
    ///     Ok(())
    /// }
    /// ```
    ///
    /// The image is chosen, and a failure explained, as for a handle. Nothing checks the arguments, each call asks the driver
    /// for the function, and the bundle then keeps the context alive until the process ends.
    ///
    /// Handles that are taken later share the function's module. cudarc cannot use a module that a handle has loaded, so it
    /// then gets a second one or, if the bundle has variables that are not `const`, an error.
    ///
    /// It needs the feature `cudarc-module`.
    #[cfg(feature = "cudarc-module")]
    pub fn cudarc_function(&self, ctx: &Arc<CudaContext>, name: &str) -> Result<cudarc::driver::CudaFunction> {
        let SharedState { header, catalog, loaded_modules, .. } = self.state();
        let fatbin = self.fatbin()?;
        let index = catalog.index_of(name)?;
        let load = || self.load_fatbin(ctx, fatbin, LoadOptions::default().with_environment(), for_cudarc::load);
        let module = Module::new(ctx.clone(), loaded_modules.get_or_load(ctx, load)?);
        for_cudarc::function(module, index, header)
    }

    /// Every kernel's name, signature and architectures. It needs no GPU.
    pub fn kernels(&self) -> &'static [KernelInfo] {
        self.state().catalog.kernels()
    }

    /// The kernel with this name, whose parameters are the tuple `S`.
    ///
    /// The name is plain, mangled or demangled, or either of those that `instantiate` was given.
    ///
    /// `ConstPtr<Void>` and `MutPtr<Void>` stand for any pointer of the same mutability, and take a buffer of any element.
    ///
    /// The types are checked once. Later calls with the same name neither allocate nor call the driver.
    #[inline]
    pub fn kernel<S: Signature>(&self, target: impl LoadTarget, name: &str) -> Result<Kernel<S>> {
        if matches!(self.storage, Storage::Absent) {
            // This fails with the reason why there is no code, which helps more than "no such kernel".
            self.fatbin()?;
        }
        let index = self.state().catalog.find::<S>(name)?;
        let module = target.__module(self)?;
        self.function(module, index, None).map(Kernel::new)
    }

    /// The bundle's module, which is loaded now with the default options unless it already is.
    pub fn load(&self, target: impl LoadTarget) -> Result<Module> {
        target.__module(self)
    }

    /// Loads the bundle now, with these options. Later handles in this context use the same module.
    ///
    /// It fails if the bundle is already loaded with other options. `CUDA_FORCE_PTX_JIT` and `CUDA_DISABLE_PTX_JIT`
    /// override the strategy.
    pub fn load_with(&self, ctx: &Arc<CudaContext>, options: LoadOptions) -> Result<Module> {
        let options = options.with_environment();
        let loaded = self.state().loaded_modules.get_or_load(ctx, || self.load_embedded(ctx, options))?;
        if loaded.options != options {
            bail!(
                Conflict,
                "the bundle `{}` is already loaded on GPU {} with {:?}, not {options:?}; call `load_with` once, before \
                 any `get`",
                self.name,
                ctx.ordinal(),
                loaded.options
            );
        }
        Ok(Module::new(ctx.clone(), loaded))
    }

    /// Loads the bundle from the `<name>.fatbin` that its build wrote. Any other file is refused.
    ///
    /// Pass the module to `get`. It is unloaded with its last handle.
    pub fn open(&self, ctx: &Arc<CudaContext>, path: impl AsRef<Path>, options: LoadOptions) -> Result<Module> {
        let name = self.name;
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(Error::unreadable(path.display()))?;
        if content_id(&bytes) != self.state().header.fatbin_id {
            bail!(
                InvalidInput,
                "{} is not the file that the handles of the bundle `{name}` were made from; ship the {name}.fatbin of \
                 the same build",
                path.display()
            );
        }
        let fatbin = Fatbin::parse(&bytes).map_err(Error::unreadable(path.display()))?;
        let loaded = self.load_fatbin(ctx, &fatbin, options.with_environment(), LoadedModule::new)?;
        Ok(Module::owning(ctx, loaded))
    }

    #[inline]
    fn module_in(&self, ctx: Arc<CudaContext>) -> Result<Module> {
        let load = || self.load_embedded(&ctx, LoadOptions::default().with_environment());
        let loaded = self.state().loaded_modules.get_or_load(&ctx, load)?;
        Ok(Module::new(ctx, loaded))
    }

    fn load_embedded(&self, ctx: &Arc<CudaContext>, options: LoadOptions) -> Result<LoadedModule> {
        self.load_fatbin(ctx, self.fatbin()?, options, LoadedModule::new)
    }

    fn load_fatbin(
        &self,
        ctx: &Arc<CudaContext>,
        fatbin: &Fatbin<'_>,
        options: LoadOptions,
        loader: Loader,
    ) -> Result<LoadedModule> {
        let SharedState { header, catalog, .. } = self.state();
        load::bundle(ctx, catalog, &self.candidates(fatbin), header, options, loader)
    }

    pub(crate) fn is_relocatable(&self) -> bool {
        self.state().header.relocatable
    }

    /// The fatbin's images. The header says how they were built, so none needs to be decompressed to find that out.
    pub(crate) fn candidates<'a>(&self, fatbin: &Fatbin<'a>) -> Vec<load::Candidate<'a>> {
        let Header { toolkit, relocatable, .. } = self.state().header;
        let mut candidates = Vec::with_capacity(fatbin.entries().len());
        for entry in fatbin.entries() {
            let image = entry.image().built_by(toolkit).relocatable(relocatable);
            candidates.push(load::Candidate::entry(image, *entry));
        }
        candidates
    }

    /// Whether the module has this bundle's code, and no other.
    #[inline]
    pub(crate) fn is_source_of(&self, module: &Module) -> bool {
        Arc::ptr_eq(&self.state().catalog, &module.loaded.catalog)
    }

    /// The kernel at `index`. Given its `symbol`, the table of kernels need not be read.
    #[inline]
    pub(crate) fn function(&self, module: Module, index: usize, symbol: Option<&str>) -> Result<Function> {
        if self.is_source_of(&module) {
            Function::resolve(module, index, symbol)
        } else {
            self.counterpart(module, index)
        }
    }

    /// The same kernel in a module that is another bundle's, or was linked or loaded at run time, and so has other indices.
    pub(crate) fn counterpart(&self, module: Module, index: usize) -> Result<Function> {
        let Some(declared) = self.kernels().get(index) else {
            return Err(self.fatbin().expect_err("it is absent"));
        };
        let index = module.loaded.catalog.find_counterpart(declared)?;
        Function::resolve(module, index, None)
    }

    /// What is known of a variable. It fails if `module` is another bundle's, and gives the variable another type than this bundle does.
    pub(crate) fn variable_in(&self, module: &Module, symbol: &str) -> Result<Option<VariableInfo<'static>>> {
        let (own, loaded) = (&self.state().catalog, &module.loaded.catalog);
        loaded.check_variable(own, symbol)?;
        Ok(loaded.variable(symbol).or_else(|| own.variable(symbol)))
    }

    pub(crate) fn catalog(&self) -> &Arc<Catalog> {
        &self.state().catalog
    }
}

impl std::fmt::Debug for Bundle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Bundle").field("name", &self.name).finish_non_exhaustive()
    }
}
