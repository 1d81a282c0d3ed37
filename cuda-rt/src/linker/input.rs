//! Adds inputs to a pending link.
//!
//! An input comes in as bytes, a reader, a file or a bundle. Its kind is told from its content, and where it has
//! several images, those that fit the GPU best are chosen. What goes out is one call to the driver for each chosen
//! image, or one for a whole host object or static library.

use super::Linker;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::load::{self, ImageGroup, Payload, RawOptions};
use crate::{Bundle, JitOptions};
use cuda_image::{EntryKind, FileKind, find_fatbins};
use cudarc::driver::sys::CUjitInputType::*;
use std::ffi::CString;
use std::io::Read;
use std::path::Path;
use std::time::Instant;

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

impl Linker {
    /// Adds an input. PTX needs no trailing NUL.
    pub fn add_bytes(&mut self, bytes: &[u8], options: InputOptions) -> Result<&mut Self> {
        let name = options.name.unwrap_or_else(|| format!("input {}", self.input_names.len() + 1));
        let kind = match FileKind::detect(bytes) {
            None | Some(FileKind::Executable) => {
                bail!(InvalidInput, "{name} is not a cubin, PTX, fatbin, host object or static library; check the file")
            }
            Some(kind) => kind,
        };
        if let Some(stated) = options.kind
            && stated != kind
        {
            bail!(InvalidInput, "{name} is stated to be a {stated}, but is a {kind}; correct `kind`");
        }
        if options.jit.target.is_some() {
            bail!(InvalidInput, "{name} cannot have a `target` of its own; set it in `Linker::with_options`");
        }

        if matches!(kind, FileKind::Object | FileKind::Library) {
            self.add_host_file(&name, kind, bytes, options.jit)?;
        } else {
            self.add_best_images(&name, bytes, options.jit)?;
        }
        Ok(self)
    }

    /// Adds a host object or a static library whole. The driver chooses among its images.
    fn add_host_file(&mut self, name: &str, kind: FileKind, bytes: &[u8], jit: JitOptions) -> Result<()> {
        let mut fatbins = find_fatbins(bytes).map_err(Error::unreadable(name))?;
        fatbins.retain(|found| found.in_relocatable_section);
        if fatbins.is_empty() {
            return Err(not_relocatable_error(name));
        }
        if let Err(error) = self.add_payload(name, &Payload::new(kind, &[bytes]), jit) {
            // The driver does not say why it has refused the images. If none fits, ranking them fails with the reason.
            let candidates = load::entries(&fatbins, &self.gpu);
            load::rank(&self.ctx, &self.gpu, name, &candidates, self.options)?;
            return Err(error);
        }
        Ok(())
    }

    /// Adds the best images of a fatbin, cubin or PTX that can be linked.
    fn add_best_images(&mut self, name: &str, bytes: &[u8], jit: JitOptions) -> Result<()> {
        let candidates = load::candidates(bytes, name, &self.gpu)?;
        for group in load::rank(&self.ctx, &self.gpu, name, &candidates, self.options)? {
            let first = group.first();
            if first.image.kind == EntryKind::Ptx || first.is_relocatable(name)? {
                // Reading the images refuses a truncated one, which the driver would read past.
                load::read_contents(&group, name)?;
                return self.add_group(name, &group, jit);
            }
        }
        Err(not_relocatable_error(name))
    }

    /// Adds all that the reader gives.
    pub fn add_reader(&mut self, mut reader: impl Read, options: InputOptions) -> Result<&mut Self> {
        let mut bytes = Vec::new();
        let name = options.name.as_deref().unwrap_or("the input");
        reader.read_to_end(&mut bytes).map_err(Error::unreadable(name))?;
        self.add_bytes(&bytes, options)
    }

    /// Adds a file, which is named by its path unless the options name it.
    pub fn add_file(&mut self, path: impl AsRef<Path>, mut options: InputOptions) -> Result<&mut Self> {
        let path = path.as_ref();
        if options.name.is_none() {
            options.name = Some(path.display().to_string());
        }
        let bytes = std::fs::read(path).map_err(Error::unreadable(path.display()))?;
        self.add_bytes(&bytes, options)
    }

    /// Adds an embedded bundle that was built as `relocatable`. Its handles then work with the linked module.
    pub fn add_bundle(&mut self, bundle: &Bundle) -> Result<&mut Self> {
        let name = format!("the bundle `{}`", bundle.name());
        if !bundle.is_relocatable() {
            bail!(InvalidInput, "{name} is finished code, which cannot be linked; build it with `relocatable(true)`");
        }
        let candidates = bundle.candidates(bundle.fatbin()?);
        let groups = load::rank(&self.ctx, &self.gpu, &name, &candidates, self.options)?;
        let best = &groups[0];
        self.bundles.push(bundle.catalog().clone());
        self.add_group(&name, best, JitOptions::default())?;
        Ok(self)
    }

    /// Adds every image of the group.
    pub(crate) fn add_group(&mut self, name: &str, group: &ImageGroup<'_>, jit: JitOptions) -> Result<()> {
        for candidate in &group.members {
            let payload = candidate.payload(&self.gpu, name)?;
            self.add_payload(name, &payload, jit)?;
        }
        Ok(())
    }

    fn add_payload(&mut self, name: &str, payload: &Payload, jit: JitOptions) -> Result<()> {
        let kind = match payload.kind {
            FileKind::Cubin => CU_JIT_INPUT_CUBIN,
            FileKind::Ptx => CU_JIT_INPUT_PTX,
            FileKind::Fatbin => CU_JIT_INPUT_FATBINARY,
            FileKind::Object => CU_JIT_INPUT_OBJECT,
            _ => CU_JIT_INPUT_LIBRARY,
        };
        let c_name = CString::new(name.replace('\0', "?")).unwrap_or_default();
        let mut raw_options = RawOptions::new(jit)?;
        let arrays = raw_options.arrays();

        self.ctx.bind_to_thread()?;
        let start = Instant::now();
        // SAFETY: the link is pending, the payload has the stated length, and the driver keeps none of the arguments.
        let code = unsafe {
            (self.gpu.driver.cuLinkAddData_v2)(
                self.raw,
                kind as u32,
                payload.as_ptr(),
                payload.len,
                c_name.as_ptr(),
                arrays.count,
                arrays.keys,
                arrays.values,
            )
        };
        self.time_in_driver += start.elapsed();
        self.input_names.push(name.to_owned());
        code.check(format_args!("add {name} to a link")).map_err(|error| self.with_log(error))
    }
}

fn not_relocatable_error(name: &str) -> Error {
    let message = format!("{name} has no relocatable device code to link; rebuild it with `nvcc -rdc=true`");
    Error::new(ErrorKind::InvalidInput, message)
}
