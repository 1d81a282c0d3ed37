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
}

impl Folder {
    pub fn new(given: &Path) -> Result<Self> {
        let root = env::crate_root();
        let path: PathBuf = root.join(given).components().collect();
        cargo::text(&path)?;
        let words = |path: &Path| -> Vec<String> {
            let parts = path.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
            parts.map(|part| part.as_os_str().to_string_lossy().into_owned()).collect()
        };
        let generated = env::unwatched("OUT_DIR").and_then(|out_dir| path.strip_prefix(out_dir).ok());
        let parts = match (generated, path.strip_prefix(&root)) {
            (Some(rest), _) => [vec!["$OUT_DIR".to_owned()], words(rest)].concat(),
            (None, Ok(rest)) => words(rest),
            (None, Err(_)) => vec![format!("${}", words(&path).pop().unwrap_or_default())],
        };
        Ok(Self { name: if parts.is_empty() { ".".to_owned() } else { parts.join("/") }, path })
    }

    /// The folder of a file, and the file's name.
    pub fn of_file(given: &Path) -> Result<(Self, String)> {
        let file = cargo::text(Path::new(given.file_name().unwrap_or_default()))?;
        Ok((Self::new(given.parent().unwrap_or(given))?, file.to_owned()))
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
