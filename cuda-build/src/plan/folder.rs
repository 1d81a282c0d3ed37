//! Gives each folder of sources or headers a name that does not depend on where the crate is checked out.

use crate::base::error::Result;
use crate::base::{cargo, env};
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

/// A folder of the user's sources or headers.
#[derive(Clone, Debug)]
pub struct Folder {
    /// Where it is.
    pub path: PathBuf,
    /// What it is called in every checkout and profile: `kernels`, `.`, `$OUT_DIR/gen`, or `$name` for an absolute path
    /// outside the crate. A second one of that name is `$name~2`.
    pub name: String,
    /// Whether its name has a commit's hash, and so stands for its content too.
    pub is_pinned: bool,
}

impl Folder {
    pub fn new(given: &Path) -> Result<Self> {
        let root = env::crate_root();
        let path: PathBuf = root.join(given).components().collect();
        cargo::path_as_str(&path)?;
        let name = portable_name(&path, &root);
        Ok(Self { path, name, is_pinned: false })
    }

    /// A folder of a git commit, whose `name` has the commit's hash.
    pub fn pinned(path: &Path, name: String) -> Result<Self> {
        Ok(Self { name: name.trim_end_matches('/').to_owned(), is_pinned: true, ..Self::new(path)? })
    }

    /// What a file in this folder is called in every checkout.
    pub fn name_of(&self, file: &str) -> String {
        if self.name == "." { file.to_owned() } else { format!("{}/{file}", self.name) }
    }

    /// A file in this folder as the user would look for it: from the crate root where that is possible.
    pub fn display(&self, file: &str) -> String {
        if self.name.starts_with('$') { self.path.join(file).display().to_string() } else { self.name_of(file) }
    }
}

/// The path of a file, split into its folder and its own name.
pub struct FileInFolder {
    pub folder: Folder,
    pub file: String,
}

impl FileInFolder {
    pub fn new(given: &Path) -> Result<Self> {
        let file = cargo::path_as_str(Path::new(given.file_name().unwrap_or_default()))?;
        let folder = Folder::new(given.parent().unwrap_or(given))?;
        Ok(Self { folder, file: file.to_owned() })
    }
}

/// The [`name`](Folder::name) of the folder at `path`, in the crate at `root`.
fn portable_name(path: &Path, root: &Path) -> String {
    if let Some(out_dir) = env::unwatched("OUT_DIR")
        && let Ok(below_out_dir) = path.strip_prefix(out_dir)
    {
        let mut parts = vec!["$OUT_DIR".to_owned()];
        parts.extend(path_parts(below_out_dir));
        return parts.join("/");
    }
    let Ok(below_root) = path.strip_prefix(root) else {
        let last = path_parts(path).pop().unwrap_or_default();
        return format!("${last}");
    };
    let parts = path_parts(below_root);
    if parts.is_empty() { ".".to_owned() } else { parts.join("/") }
}

/// The names in a path, and each `..`.
fn path_parts(path: &Path) -> Vec<String> {
    let parts = path.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
    parts.map(|part| part.as_os_str().to_string_lossy().into_owned()).collect()
}

/// Numbers the folders outside the crate that have the same name but are not the same.
pub fn tell_apart<'a>(folders: impl Iterator<Item = &'a mut Folder>) {
    let mut paths_by_name: HashMap<String, Vec<PathBuf>> = HashMap::new();
    for folder in folders.filter(|folder| folder.name.starts_with('$')) {
        let paths = paths_by_name.entry(folder.name.clone()).or_default();
        let index = paths.iter().position(|path| *path == folder.path).unwrap_or(paths.len());
        if index == paths.len() {
            paths.push(folder.path.clone());
        }
        if index > 0 {
            folder.name += &format!("~{}", index + 1);
        }
    }
}
