//! Adds inputs to a pending link.
//!
//! An input's kind is told from its content, and where it has several images, those that fit the GPU best are chosen.

use super::Linker;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::load::{self, Payload};
use crate::{Bundle, JitOptions};
use cuda_image::{EntryKind, FileKind, find_fatbins};
use std::io::Read;
use std::path::Path;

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
        let name = options.name.unwrap_or_else(|| format!("input {}", self.link.input_names.len() + 1));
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
        if let Err(error) = self.link.add(name, &Payload::new(kind, &[bytes]), jit) {
            // The driver does not say why it has refused the images. If none fits, ranking them fails with the reason.
            let candidates = load::entries(&fatbins, &self.link.gpu);
            load::rank(&self.link.gpu, name, &candidates, self.options)?;
            return Err(error);
        }
        Ok(())
    }

    /// Adds the best images of a fatbin, cubin or PTX that can be linked.
    fn add_best_images(&mut self, name: &str, bytes: &[u8], jit: JitOptions) -> Result<()> {
        let candidates = load::candidates(bytes, name, &self.link.gpu)?;
        for group in load::rank(&self.link.gpu, name, &candidates, self.options)? {
            let first = group.first();
            if first.image.kind == EntryKind::Ptx || first.is_relocatable(name)? {
                // Reading the images refuses a truncated one, which the driver would read past.
                load::read_contents(&group, name)?;
                return self.link.add_group(name, &group, jit);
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
        if !bundle.header().relocatable {
            bail!(InvalidInput, "{name} is finished code, which cannot be linked; build it with `relocatable(true)`");
        }
        let candidates = bundle.candidates(bundle.fatbin()?);
        let groups = load::rank(&self.link.gpu, &name, &candidates, self.options)?;
        let best = &groups[0];
        self.bundles.push(bundle.catalog().clone());
        self.link.add_group(&name, best, JitOptions::default())?;
        Ok(self)
    }
}

fn not_relocatable_error(name: &str) -> Error {
    let message = format!("{name} has no relocatable device code to link; rebuild it with `nvcc -rdc=true`");
    Error::new(ErrorKind::InvalidInput, message)
}
