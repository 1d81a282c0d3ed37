//! Makes the temporary folders that tools run in. Every path that a tool is given is plain and relative to one of them.

use crate::base::env;
use crate::base::error::{Error, Result};
use std::path::{Path, PathBuf};
use std::{fs, io, sync::Once};
use tempfile::{Builder, TempDir};

const PREFIX: &str = "cuda-scratch-";
const SPILLED_FILE: &str = "spilled";

/// A folder that is removed with all it holds when dropped. Links in it are not followed.
pub struct Workspace(TempDir);

/// The parent of one build's workspaces.
pub struct Scratch {
    parent: Workspace,
}

/// Bytes that wait in a file, so that a build of many large sources does not keep them all in memory.
pub struct Spilled {
    folder: Workspace,
}

impl Spilled {
    pub fn read(&self) -> Result<Vec<u8>> {
        self.folder.read(SPILLED_FILE)
    }
}

impl Scratch {
    pub fn new(out_dir: &Path) -> Result<Self> {
        // A killed build leaves its folder behind. Cargo lets only one script at a time use an OUT_DIR.
        static SWEEP: Once = Once::new();
        SWEEP.call_once(|| remove_leftovers(out_dir));
        // A compiler may put its working folder in a shell command, within double quotes.
        let is_safe = |folder: &PathBuf| !folder.to_string_lossy().contains(['`', '$', '"']);
        let parent = [out_dir.to_owned(), std::env::temp_dir()].into_iter().find(is_safe).unwrap_or("/tmp".into());
        Ok(Self { parent: Workspace::create(Builder::new().prefix(PREFIX), &parent)? })
    }

    pub fn folder(&self) -> Result<Workspace> {
        Workspace::create(Builder::new().prefix("step_"), self.parent.path())
    }

    pub fn spill(&self, bytes: &[u8]) -> Result<Spilled> {
        let folder = self.folder()?;
        folder.write(SPILLED_FILE, bytes)?;
        Ok(Spilled { folder })
    }
}

/// Removes the scratch folders of earlier builds, if `out_dir` is this build script's own.
fn remove_leftovers(out_dir: &Path) {
    let is_own = env::unwatched("OUT_DIR").is_some_and(|own| out_dir == Path::new(&own));
    if !is_own {
        return;
    }
    let Ok(entries) = fs::read_dir(out_dir) else { return };
    for entry in entries.flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

impl Workspace {
    fn create(name: &Builder<'_, '_>, parent: &Path) -> Result<Self> {
        fs::create_dir_all(parent)
            .and_then(|()| name.tempdir_in(parent))
            .map(Self)
            .map_err(Error::io("create a folder in", parent))
    }

    /// A folder in this one, which has the same path each time.
    pub fn child(&self) -> Result<Self> {
        Self::create(Builder::new().prefix("child").rand_bytes(0), self.path())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.path()))
            .and_then(|()| fs::write(&path, bytes))
            .map_err(Error::io("write", &path))
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.path().join(name);
        fs::read(&path).map_err(Error::io("read", &path))
    }

    /// Makes `target` reachable under a plain name.
    pub fn link(&self, name: &str, target: &Path) -> Result<()> {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.path()))
            .and_then(|()| link(target, &path))
            .map_err(Error::io("link", &path))
    }
}

#[cfg(unix)]
fn link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Symbolic links need a privilege on Windows, but junctions do not.
#[cfg(windows)]
fn link(target: &Path, link: &Path) -> io::Result<()> {
    use std::os::windows::process::CommandExt;
    if target.is_file() {
        return fs::copy(target, link).map(drop);
    }
    // The paths travel in variables, which cmd does not expand a second time.
    let mut command = std::process::Command::new("cmd");
    command.raw_arg(r#"/d /c mklink /j "%LINK%" "%TARGET%""#).env("LINK", link).env("TARGET", target);
    let output = command.output()?;
    if output.status.success() { Ok(()) } else { Err(io::Error::other(String::from_utf8_lossy(&output.stderr))) }
}
