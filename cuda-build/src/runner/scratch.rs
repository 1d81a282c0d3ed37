//! The folders that tools run in. Every path that a tool is given is plain and relative to one of them.

use crate::base::error::{Error, Result};
use crate::base::files::unique_name;
use std::path::{Path, PathBuf};
use std::{fs, io, sync::Once};

const PREFIX: &str = "cuda-scratch-";

/// A folder that is removed with all it holds when dropped.
pub struct Workspace(PathBuf);

/// The parent of a session's workspaces.
pub struct Scratch(Workspace);

impl Scratch {
    pub fn new(out_dir: &Path) -> Result<Self> {
        // A killed build leaves its folder behind. Cargo lets only one script at a time use an OUT_DIR.
        static SWEEP: Once = Once::new();
        SWEEP.call_once(|| {
            let entries = fs::read_dir(out_dir).into_iter().flatten().flatten();
            let is_stale = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(PREFIX);
            if crate::base::env::unwatched("OUT_DIR").is_some_and(|own| out_dir == Path::new(&own)) {
                entries.filter(is_stale).for_each(|entry| drop(fs::remove_dir_all(entry.path())));
            }
        });
        // A compiler may put its working folder in a shell command, within double quotes.
        let is_safe = |folder: &PathBuf| !folder.to_string_lossy().contains(['`', '$', '"']);
        let parent = [out_dir.to_owned(), std::env::temp_dir()].into_iter().find(is_safe).unwrap_or("/tmp".into());
        Workspace::create(parent.join(format!("{PREFIX}{}", unique_name()))).map(Self)
    }

    pub fn folder(&self) -> Result<Workspace> {
        self.named(&unique_name())
    }

    pub fn named(&self, name: &str) -> Result<Workspace> {
        Workspace::create(self.0.path().join(name))
    }
}

impl Workspace {
    fn create(path: PathBuf) -> Result<Self> {
        fs::create_dir_all(&path).map_err(Error::io("create", &path))?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.0.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.0))
            .and_then(|()| fs::write(&path, bytes))
            .map_err(Error::io("write", &path))
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.0.join(name);
        fs::read(&path).map_err(Error::io("read", &path))
    }

    /// Makes `target` reachable under a plain name.
    pub fn link(&self, name: &str, target: &Path) -> Result<()> {
        let path = self.0.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.0))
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
    output.status.success().then_some(()).ok_or_else(|| io::Error::other(String::from_utf8_lossy(&output.stderr)))
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // Links are removed, not followed. What is left is swept by the next build.
        let _ = fs::remove_dir_all(&self.0);
    }
}
