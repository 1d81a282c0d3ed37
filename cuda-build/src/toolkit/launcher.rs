//! Finds the compiler cache, such as sccache, that the compile steps go through.

use super::find::Nvcc;
use crate::base::error::{Error, Result};
use crate::base::files::write_atomically;
use crate::base::home;
use crate::base::{cargo, env};
use crate::runner::{Content, InputFile};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// nvcc opens its source as it starts, so a copy this old is no longer in use.
const KEPT_FOR: Duration = Duration::from_secs(60 * 60);

pub struct Launcher {
    pub program: PathBuf,
    /// The folder for the copies that [`Self::pin`] makes.
    sources: Option<PathBuf>,
    failed: AtomicBool,
}

impl Launcher {
    /// The one that `CUDA_BUILD_LAUNCHER` names, or else the one that stands before nvcc in its setting.
    pub fn find(nvcc: &Nvcc) -> Result<Option<Self>> {
        let (name, origin) = match (env::var("CUDA_BUILD_LAUNCHER"), &nvcc.launcher) {
            (Some(name), _) => (name, "CUDA_BUILD_LAUNCHER"),
            (None, Some(name)) => (name.clone(), nvcc.origin),
            (None, None) => return Ok(None),
        };
        if env::is_off(&name) {
            return Ok(None);
        }
        let error = format!("{origin} is `{name}`, which is not a program; install it, or unset it");
        let program = which::which(&name).map_err(|_| Error::new(error))?;
        // nvcc puts the real path of its source in a shell command.
        let root = home::folder().filter(|root| !root.to_string_lossy().contains(['`', '$', '"']));
        let sources = root.map(|root| root.join("launched"));
        if let Some(sources) = &sources {
            remove_old_copies(sources);
        }
        Ok(Some(Self { program, sources, failed: AtomicBool::new(false) }))
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    /// Leaves the launcher out from here on, after a step gave `error` through it and worked without it.
    ///
    /// sccache reads what `nvcc --dryrun` prints, and with a newer nvcc than it knows can report success and write nothing.
    pub fn give_up(&self, error: &Error) {
        if !self.failed.swap(true, Ordering::Relaxed) {
            cargo::warn(&format!(
                "{} failed where nvcc alone works, so this build goes on without it; \
                 use a release of it that supports this nvcc, or unset CUDA_BUILD_LAUNCHER\n{error}",
                self.program.display()
            ));
        }
    }

    /// Makes the source a link to a copy whose folder is named by its content.
    ///
    /// sccache's keys cover the source's real path, which in a scratch folder would never repeat.
    pub fn pin(&self, source: &mut InputFile<'_>) -> Result<()> {
        let Some(sources) = &self.sources else { return Ok(()) };
        let bytes = match &source.content {
            Content::Bytes(bytes) => bytes.clone(),
            Content::Deferred { make, .. } => make()?,
            Content::Link(_) => return Ok(()),
        };
        let folder = sources.join(blake3::hash(&bytes).to_hex().as_str());
        let copy = folder.join(&source.name);
        // If the copy cannot be made, the step only misses.
        if fs::create_dir_all(folder).is_ok() && write_atomically(&copy, &bytes).is_ok() {
            source.content = Content::Link(copy);
        }
        Ok(())
    }
}

fn remove_old_copies(sources: &Path) {
    let Ok(entries) = fs::read_dir(sources) else { return };
    for entry in entries.flatten() {
        let Ok(modified) = entry.metadata().and_then(|data| data.modified()) else { continue };
        if modified.elapsed().is_ok_and(|age| age > KEPT_FOR) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
