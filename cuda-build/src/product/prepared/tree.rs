//! Knows the user's files of one plan by names that are the same in every checkout.
//!
//! A [`Tree`] turns such a name into a path or a hash, and lists the headers that could be found.

use super::shadows::lookalikes;
use crate::base::env;
use crate::plan::{FileInFolder, Folder, InputKind, Plan};
use cuda_image::__private::manifest::Origin;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// What a file is called if it is to count as a header though nothing names it.
const HEADER_EXTENSIONS: [&str; 12] = ["h", "hh", "hpp", "hxx", "cu", "cuh", "inc", "inl", "ipp", "tpp", "txx", "def"];

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub struct Tree {
    /// Longest name first.
    pub folders: Vec<Folder>,
    /// The names of those that are searched for headers.
    searched: BTreeSet<String>,
    /// Whether a link to a file counts as that file, and no header is known by its absolute path.
    follows_links: bool,
}

impl Tree {
    pub fn new(plan: &Plan) -> Self {
        Self::of_inputs(plan.inputs.iter().map(|input| (input.kind, input.folders().cloned().collect())))
    }

    /// The same, with a link to a file counting as that file.
    pub fn following_links(self) -> Self {
        Self { follows_links: true, ..self }
    }

    pub fn of_inputs(inputs: impl IntoIterator<Item = (InputKind, Vec<Folder>)>) -> Self {
        let mut tree = Self { folders: Vec::new(), searched: BTreeSet::new(), follows_links: false };
        for (kind, folders) in inputs {
            if kind == InputKind::Cuda || kind.is_host_only() {
                tree.searched.extend(folders.iter().map(|folder| folder.name.clone()));
            }
            tree.folders.extend(folders);
        }
        tree.folders.sort_by_key(|folder| std::cmp::Reverse(folder.name.len()));
        tree
    }

    /// The name of a file that is not reached through one of the folders. Outside the crate, that is its path.
    pub fn name_of(path: &Path) -> String {
        if let Ok(FileInFolder { folder, file }) = FileInFolder::new(path) {
            let name = folder.name_of(&file);
            if !name.starts_with('$') || name.starts_with("$OUT_DIR/") {
                return name;
            }
        }
        path.to_string_lossy().into_owned()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        let within = |folder: &Folder| Some(folder.path.join(name.strip_prefix(&folder.name)?.strip_prefix('/')?));
        let generated = || Some(Path::new(&env::unwatched("OUT_DIR")?).join(name.strip_prefix("$OUT_DIR/")?));
        self.folders.iter().find_map(within).or_else(generated).unwrap_or_else(|| env::crate_root().join(name))
    }

    /// What is the same for all the names of one file.
    pub fn identity(&self, name: &str) -> Option<PathBuf> {
        let path = self.path(name);
        if self.follows_links {
            return path.canonicalize().ok();
        }
        let real_folder = path.parent()?.canonicalize().ok()?;
        Some(real_folder.join(path.file_name()?))
    }

    /// The file's hash. Text gets the same one whatever its line ends and byte order mark.
    pub fn hash(&self, name: &str) -> Option<String> {
        let bytes = fs::read(self.path(name)).ok()?;
        let is_binary = bytes.contains(&0);
        if is_binary {
            return Some(blake3::hash(&bytes).to_string());
        }
        let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes);
        let lines = text.split(|&byte| byte == b'\n');
        let lines: Vec<_> = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect();
        Some(blake3::hash(&lines.join(&b'\n')).to_string())
    }

    /// The names of the folders that headers are looked for in, except the toolkit's and the system's.
    pub fn searched<'a>(&'a self, origin: &'a Origin) -> BTreeSet<&'a str> {
        let parents = origin.files.keys().filter_map(|name| Some(name.rsplit_once('/')?.0));
        let own = self.searched.iter().filter(|name| !origin.system_folders.contains(*name));
        own.map(String::as_str).chain(parents).collect()
    }

    /// The files that could be read in place of those in `origin`, or for one of the names that it has `probed`.
    pub fn lookalikes(&self, origin: &Origin) -> BTreeSet<String> {
        let names = origin.files.keys().chain(&origin.probed).map(String::as_str);
        let found = lookalikes(&self.searched(origin), names, |name| self.path(name));
        let by_path = origin
            .probed
            .iter()
            .filter(|name| !self.follows_links && Path::new(name).is_absolute() && Path::new(name).is_file());
        found.into_iter().map(|name| name.trim_start_matches("./").to_owned()).chain(by_path.cloned()).collect()
    }

    /// Every header in the searched folders and below them. Links to folders are not followed, as they can make a cycle.
    pub fn listing(&self, origin: &Origin) -> Vec<String> {
        let mut pending: Vec<_> = self.searched(origin).into_iter().map(|folder| format!("{folder}/")).collect();
        pending.retain(|folder| !Path::new(folder).is_absolute());
        let mut headers = BTreeSet::new();
        while let Some(folder) = pending.pop() {
            for entry in fs::read_dir(self.path(&folder)).into_iter().flatten().flatten() {
                let file = entry.file_name().to_string_lossy().into_owned();
                let extension = file.rsplit_once('.').map_or("", |(_, extension)| extension);
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    if HEADER_EXTENSIONS.contains(&extension) {
                        headers.insert(format!("{}{file}", folder.trim_start_matches("./")));
                    }
                } else if !file.starts_with('.') && file != "target" && !entry.path().join("CACHEDIR.TAG").exists() {
                    pending.push(format!("{folder}{file}/"));
                }
            }
        }
        headers.into_iter().collect()
    }
}
