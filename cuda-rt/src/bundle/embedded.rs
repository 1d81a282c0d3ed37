//! Generated code makes a [`Bundle`] from the bytes that it embeds. Given a context, the bundle loads its best image there once,
//! and returns the module or a kernel in it.

use super::loaded_modules::LoadedModules;
use super::ptx;
use crate::contexts::{Context, InContext};
use crate::error::{Error, Result, bail};
use crate::load::{self, Catalog, LoadedModule, Loader};
use crate::sync::unpoisoned;
use crate::{Function, Kernel, LoadOptions, Module, Signature};
use cuda_image::__private::{Header, VariableInfo, content_id};
use cuda_image::{Fatbin, KernelInfo};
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

/// Where to get a handle: [in a context](InContext), or in a [`Module`] that was loaded at run time.
#[diagnostic::on_unimplemented(
    note = "pass `&stream`, a `&Arc<CudaContext>`, a GPU's ordinal as `usize`, or a `&Module`",
    note = "cudarc's types need the feature `cudarc` of `cuda-bundle-rt`, and cudarc 0.19"
)]
pub trait LoadTarget {
    #[doc(hidden)]
    fn __module(self, bundle: &Bundle) -> Result<Module>;
}

#[diagnostic::do_not_recommend]
impl<C: InContext> LoadTarget for C {
    #[inline]
    fn __module(self, bundle: &Bundle) -> Result<Module> {
        bundle.module_in(self.__context()?, None, &LoadedModule::new)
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
                "the bundle `{name}` has no code, because it was built only to be checked or documented; unset DOCS_RS, and build again"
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
    /// The types are checked once. Later calls with the same name do not allocate.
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
    pub fn load_with(&self, ctx: impl InContext, options: LoadOptions) -> Result<Module> {
        let module = self.module_in(ctx.__context()?, Some(options), &LoadedModule::new)?;
        let (loaded, options) = (&module.loaded, options.with_environment());
        if loaded.options != options {
            bail!(
                Conflict,
                "the bundle `{}` is already loaded on GPU {} with {:?}, not {options:?}; call `load_with` once, before \
                 any `get`",
                self.name,
                loaded.gpu.ordinal,
                loaded.options
            );
        }
        Ok(module)
    }

    /// Loads the bundle from the `<name>.fatbin` that its build wrote. Any other file is refused.
    ///
    /// Pass the module to `get`. It is unloaded with its last handle.
    pub fn open(&self, ctx: impl InContext, path: impl AsRef<Path>, options: LoadOptions) -> Result<Module> {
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
        let ctx = ctx.__context()?;
        let loaded = self.load_fatbin(&ctx, &fatbin, options, &LoadedModule::new)?;
        Ok(Module::owning(ctx, loaded))
    }

    /// The embedded code's module. `loader` loads it, with these options or the default ones, unless the context has it.
    #[inline]
    pub(crate) fn module_in(&self, ctx: Context, options: Option<LoadOptions>, loader: Loader<'_>) -> Result<Module> {
        let load = || self.load_fatbin(&ctx, self.fatbin()?, options.unwrap_or_default(), loader);
        let loaded = self.state().loaded_modules.get_or_load(&ctx, load)?;
        Ok(Module { ctx, loaded })
    }

    fn load_fatbin(
        &self,
        ctx: &Context,
        fatbin: &Fatbin<'_>,
        options: LoadOptions,
        loader: Loader<'_>,
    ) -> Result<LoadedModule> {
        let SharedState { header, catalog, .. } = self.state();
        load::bundle(ctx, catalog, &self.candidates(fatbin), header, options.with_environment(), loader)
    }

    pub(crate) fn header(&self) -> &Header {
        &self.state().header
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
