//! Linking device code at run time.

use crate::context::Gpu;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::load::{self, Candidate, Payload, RawOptions};
use crate::{Bundle, JitOptions, LoadOptions, Module};
use cuda_image::__private::{demangle_words, list};
use cuda_image::{EntryKind, FileKind, KernelInfo, find_fatbins};
use cudarc::driver::CudaContext;
use cudarc::driver::sys::{CUjitInputType::*, CUlinkState};
use std::time::{Duration, Instant};
use std::{ffi::CString, io::Read, path::Path, sync::Arc};

/// What can be said of one input of a [`Linker`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct InputOptions {
    name: Option<String>,
    kind: Option<FileKind>,
    jit: JitOptions,
}

impl InputOptions {
    /// No options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the input in logs and errors.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Refuses an input of another kind. Otherwise the kind is told from the content.
    pub fn kind(self, kind: FileKind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Sets the compiler's options for this input's PTX.
    pub fn jit(self, jit: JitOptions) -> Self {
        Self { jit, ..self }
    }
}

/// A pending link of relocatable cubins, PTX, fatbins, host objects and static libraries. Dropping it ends the link.
///
/// ```no_run
/// # fn link(host: &cuda_rt::Bundle) -> cuda_rt::Result<cuda_rt::Module> {
/// use cuda_rt::{InputOptions, Linker};
///
/// let mut linker = Linker::new(&cuda_rt::context(0)?)?;
/// linker.add_bundle(host)?.add_file("plugin.ptx", InputOptions::new())?;
/// linker.complete()?.load()
/// # }
/// ```
pub struct Linker {
    raw: CUlinkState,
    owned: bool,
    ctx: Arc<CudaContext>,
    gpu: Gpu,
    options: LoadOptions,
    /// The driver writes to these until the link is destroyed.
    jit: RawOptions,
    names: Vec<String>,
    known: Vec<&'static KernelInfo>,
    /// The time in the driver's calls, for a link whose options we do not have.
    spent: Duration,
}

// SAFETY: a link may be used from any one thread that has made its context current, as each method does.
unsafe impl Send for Linker {}

impl Linker {
    /// Starts a link for the context's GPU.
    pub fn new(ctx: &Arc<CudaContext>) -> Result<Self> {
        Self::with_options(ctx, LoadOptions::default())
    }

    /// Starts a link with options. The strategy chooses among the entries of each fatbin.
    pub fn with_options(ctx: &Arc<CudaContext>, options: LoadOptions) -> Result<Self> {
        let mut linker = Self::wrap(ctx, std::ptr::null_mut(), options, RawOptions::with_logs(options.jit)?)?;
        let (count, keys, values) = linker.jit.parts();
        // SAFETY: the arrays and logs stay where they are until the link is destroyed.
        unsafe { (linker.gpu.driver.cuLinkCreate_v2)(count, keys, values, &mut linker.raw) }.check("start a link")?;
        linker.owned = true;
        Ok(linker)
    }

    /// Takes over a link that was started elsewhere, and destroys it when dropped. Its logs are not read.
    ///
    /// # Safety
    ///
    /// `raw` must be a pending link in `ctx` that nothing else uses or destroys, and the options that it was created
    /// with must outlive the result. If this fails, the link stays the caller's.
    pub unsafe fn from_raw(ctx: &Arc<CudaContext>, raw: CUlinkState) -> Result<Self> {
        // SAFETY: the caller promises more than is needed.
        let mut linker = unsafe { Self::borrow_raw(ctx, raw) }?;
        linker.owned = true;
        Ok(linker)
    }

    /// Like [`from_raw`](Self::from_raw), but the caller destroys the link.
    ///
    /// # Safety
    ///
    /// `raw` must be a pending link in `ctx` that outlives the result, and that nothing else uses meanwhile.
    pub unsafe fn borrow_raw(ctx: &Arc<CudaContext>, raw: CUlinkState) -> Result<Self> {
        Self::wrap(ctx, raw, LoadOptions::default(), RawOptions::new(JitOptions::default())?)
    }

    fn wrap(ctx: &Arc<CudaContext>, raw: CUlinkState, options: LoadOptions, jit: RawOptions) -> Result<Self> {
        let (gpu, options) = (Gpu::bind(ctx)?, options.with_environment());
        let (names, known, spent) = Default::default();
        Ok(Self { raw, owned: false, ctx: ctx.clone(), gpu, options, jit, names, known, spent })
    }

    /// The driver's handle, which is valid while this value lives.
    pub fn as_raw(&self) -> CUlinkState {
        self.raw
    }

    /// Adds an input. PTX needs no trailing NUL.
    pub fn add_bytes(&mut self, bytes: &[u8], options: InputOptions) -> Result<&mut Self> {
        let name = options.name.unwrap_or_else(|| format!("input {}", self.names.len() + 1));
        let Some(kind) = FileKind::detect(bytes).filter(|&kind| kind != FileKind::Executable) else {
            bail!(InvalidInput, "{name} is not a cubin, PTX, fatbin, host object or static library; check the file");
        };
        if let Some(stated) = options.kind.filter(|&stated| stated != kind) {
            bail!(InvalidInput, "{name} is stated to be a {stated}, but is a {kind}; correct `kind`");
        }
        if options.jit.target.is_some() {
            bail!(InvalidInput, "{name} cannot have a `target` of its own; set it in `Linker::with_options`");
        }
        let finished = || {
            let message = format!("{name} has no relocatable device code to link; rebuild it with `nvcc -rdc=true`");
            Error::new(ErrorKind::InvalidInput, message)
        };
        if matches!(kind, FileKind::Object | FileKind::Library) {
            let found = find_fatbins(bytes).map_err(Error::unreadable(&name))?;
            let relocatable: Vec<_> = found.into_iter().filter(|found| found.in_relocatable_section).collect();
            if relocatable.is_empty() {
                return Err(finished());
            }
            if let Err(error) = self.add(&name, &Payload::new(kind, &[bytes]), options.jit) {
                // The driver chooses among an object's images, and does not say why it has refused them all.
                load::rank(&self.ctx, &self.gpu, &name, &load::entries(&relocatable, &self.gpu), self.options)?;
                return Err(error);
            }
            return Ok(self);
        }
        let candidates = load::candidates(bytes, &name, &self.gpu)?;
        for parts in load::rank(&self.ctx, &self.gpu, &name, &candidates, self.options)? {
            if parts[0].image.kind == EntryKind::Ptx || parts[0].is_relocatable(&name)? {
                load::read_parts(&parts, &name)?;
                return self.add_parts(&name, &parts, options.jit);
            }
        }
        Err(finished())
    }

    /// Adds all that the reader gives.
    pub fn add_reader(&mut self, mut reader: impl Read, options: InputOptions) -> Result<&mut Self> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map_err(Error::unreadable(options.name.as_deref().unwrap_or("the input")))?;
        self.add_bytes(&bytes, options)
    }

    /// Adds a file, which is named by its path unless the options name it.
    pub fn add_file(&mut self, path: impl AsRef<Path>, mut options: InputOptions) -> Result<&mut Self> {
        let path = path.as_ref();
        options.name.get_or_insert_with(|| path.display().to_string());
        self.add_bytes(&std::fs::read(path).map_err(Error::unreadable(path.display()))?, options)
    }

    /// Adds an embedded bundle that was built as `relocatable`. Its handles then work with the linked module.
    pub fn add_bundle(&mut self, bundle: &Bundle) -> Result<&mut Self> {
        let name = format!("the bundle `{}`", bundle.name());
        if !bundle.is_relocatable() {
            bail!(InvalidInput, "{name} is finished code, which cannot be linked; build it with `relocatable(true)`");
        }
        let candidates = bundle.candidates(bundle.fatbin()?);
        let ranked = load::rank(&self.ctx, &self.gpu, &name, &candidates, self.options)?;
        self.known.extend(bundle.kernels());
        self.add_parts(&name, &ranked[0], JitOptions::default())
    }

    pub(crate) fn add_parts(&mut self, name: &str, parts: &[&Candidate<'_>], jit: JitOptions) -> Result<&mut Self> {
        parts.iter().try_for_each(|part| self.add(name, &part.payload(&self.gpu, name)?, jit))?;
        Ok(self)
    }

    fn add(&mut self, name: &str, payload: &Payload, jit: JitOptions) -> Result<()> {
        let kind = match payload.kind {
            FileKind::Cubin => CU_JIT_INPUT_CUBIN,
            FileKind::Ptx => CU_JIT_INPUT_PTX,
            FileKind::Fatbin => CU_JIT_INPUT_FATBINARY,
            FileKind::Object => CU_JIT_INPUT_OBJECT,
            _ => CU_JIT_INPUT_LIBRARY,
        };
        let (mut jit, c_name) = (RawOptions::new(jit)?, CString::new(name.replace('\0', "?")).unwrap_or_default());
        let (count, keys, values) = jit.parts();
        self.ctx.bind_to_thread()?;
        let (add, start) = (self.gpu.driver.cuLinkAddData_v2, Instant::now());
        // SAFETY: the link is pending, the payload has the stated length, and the driver keeps none of the arguments.
        let code =
            unsafe { add(self.raw, kind as u32, payload.as_ptr(), payload.len, c_name.as_ptr(), count, keys, values) };
        self.spent += start.elapsed();
        self.names.push(name.to_owned());
        code.check(format_args!("add {name} to a link")).map_err(|error| self.with_log(error))
    }

    fn with_log(&self, error: Error) -> Error {
        error.with_log(demangle_words(&self.jit.error_log()))
    }

    /// Links the inputs.
    pub fn complete(mut self) -> Result<Linked> {
        if self.names.is_empty() && self.jit.wall_time().is_some() {
            bail!(InvalidInput, "there is nothing to link; add an input first");
        }
        self.ctx.bind_to_thread()?;
        let (mut cubin, mut len, start) = (std::ptr::null(), 0, Instant::now());
        // SAFETY: the link is pending.
        let code = unsafe { (self.gpu.driver.cuLinkComplete)(self.raw, &mut cubin, &mut len) };
        let spent = self.spent + start.elapsed();
        self.names.dedup();
        code.check(format_args!("link {}", list(&self.names))).map_err(|error| self.with_log(error))?;
        Ok(Linked {
            // SAFETY: the driver has just returned these bytes, which last until the link is destroyed.
            cubin: unsafe { std::slice::from_raw_parts(cubin, len) }.to_vec(),
            info_log: self.jit.info_log(),
            wall_time: self.jit.wall_time().filter(|time| !time.is_zero()).unwrap_or(spent),
            ctx: self.ctx.clone(),
            known: std::mem::take(&mut self.known),
        })
    }
}

impl Drop for Linker {
    fn drop(&mut self) {
        if self.owned {
            self.ctx.record_err(self.ctx.check_err().and(self.ctx.bind_to_thread()));
            // SAFETY: the link is ours, and its context and options are still alive.
            let _ = unsafe { (self.gpu.driver.cuLinkDestroy)(self.raw) };
        }
    }
}

impl std::fmt::Debug for Linker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Linker").field("inputs", &self.names).finish_non_exhaustive()
    }
}

/// The result of a [`Linker`].
pub struct Linked {
    cubin: Vec<u8>,
    info_log: String,
    wall_time: Duration,
    ctx: Arc<CudaContext>,
    known: Vec<&'static KernelInfo>,
}

impl Linked {
    /// The linked cubin.
    pub fn cubin(&self) -> &[u8] {
        &self.cubin
    }

    /// The linked cubin, to keep.
    pub fn into_cubin(self) -> Vec<u8> {
        self.cubin
    }

    /// What the compiler and linker had to say.
    pub fn info_log(&self) -> &str {
        &self.info_log
    }

    /// The time spent compiling and linking.
    pub fn wall_time(&self) -> Duration {
        self.wall_time
    }

    /// Loads the cubin. Pass the module to a handle's `get`, or look kernels up in it.
    pub fn load(&self) -> Result<Module> {
        let loaded = load::foreign(&self.ctx, "the linked code", &self.cubin, &self.known, LoadOptions::default())?;
        Ok(Module::owning(&self.ctx, loaded))
    }
}

impl std::fmt::Debug for Linked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Linked").field("bytes", &self.cubin.len()).field("wall_time", &self.wall_time).finish()
    }
}
