//! Checks a request for headers from a git repository, and says where they will be.
//!
//! Nothing is fetched here, because a prepared bundle needs no headers.

use super::folder::Folder;
use crate::base::error::{Result, bail};
use crate::base::{env, home};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// Followed by a repository's name in capitals, it names the variable for a local copy.
pub const VARIABLE_PREFIX: &str = "CUDA_BUILD_GIT_";

const CUTLASS_URL: &str = "https://github.com/NVIDIA/cutlass.git";
const CUTLASS_FOLDERS: [&str; 2] = ["include", "tools/util/include"];

const SHA_1_DIGITS: usize = 40;
pub const SHA_256_DIGITS: usize = 64;

/// A folder of a repository, as the user gave it.
#[derive(Clone, Debug)]
pub struct GitInclude {
    pub url: String,
    pub commit: String,
    pub folder: String,
}

/// One commit's files, and a folder that must be among them.
#[derive(Clone, Debug)]
pub struct Checkout {
    pub url: String,
    /// In lower case.
    pub commit: String,
    /// Where the files are, once they have been fetched.
    pub root: PathBuf,
    /// From the root, with `/` between its parts.
    pub folder: String,
    /// The variable that would name a local copy.
    pub variable: String,
}

/// Where a [`GitInclude`] leads.
pub struct Located {
    pub folder: Folder,
    pub checkout: Option<Checkout>,
}

impl GitInclude {
    pub fn of_cutlass(commit: &str) -> [Self; 2] {
        CUTLASS_FOLDERS.map(|folder| Self {
            url: CUTLASS_URL.to_owned(),
            commit: commit.to_owned(),
            folder: folder.to_owned(),
        })
    }

    pub fn locate(&self) -> Result<Located> {
        let url = self.url.trim();
        if url.is_empty() || url.starts_with('-') || url.contains(char::is_control) {
            bail!("{url:?} is not the URL of a git repository; write it like {CUTLASS_URL:?}");
        }
        let commit = self.commit.trim().to_ascii_lowercase();
        let is_full_hash = [SHA_1_DIGITS, SHA_256_DIGITS].contains(&commit.len());
        if !is_full_hash || !commit.chars().all(|c| c.is_ascii_hexdigit()) {
            bail!(
                "{:?} is not a full commit hash of {url}; give all 40 digits, as `git rev-parse` prints them, because a \
                 branch or a tag can move",
                self.commit
            );
        }
        let folder = self.folder_within(url)?;

        let variable = variable_for(url);
        if let Some(copy) = env::var(&variable) {
            let path = env::crate_root().join(&copy).join(&folder);
            if !path.is_dir() {
                bail!("{variable} is `{copy}`, which has no folder `{folder}`; set it to the root of a copy of {url}");
            }
            return Ok(Located { folder: Folder::new(&path)?, checkout: None });
        }
        let root = checkout_root(&commit)?;
        let pinned = Folder::pinned(&root.join(&folder), format!("$git-{commit}/{folder}"))?;
        Ok(Located { folder: pinned, checkout: Some(Checkout { url: url.to_owned(), commit, root, folder, variable }) })
    }

    /// The folder as a plain relative path, which is empty for the root.
    fn folder_within(&self, url: &str) -> Result<String> {
        let parts: Vec<_> = self.folder.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect();
        let has_drive = self.folder.as_bytes().get(1) == Some(&b':');
        if self.folder.starts_with(['/', '\\']) || has_drive || parts.contains(&"..") {
            bail!(
                "the folder {:?} leaves the checkout of {url}; give a path from its root, like \"include\"",
                self.folder
            );
        }
        Ok(parts.join("/"))
    }
}

fn variable_for(url: &str) -> String {
    let path = url.trim_end_matches(['/', '\\']).trim_end_matches(".git").trim_end_matches(['/', '\\']);
    let name = path.rsplit(['/', '\\', ':']).next().unwrap_or_default();
    format!("{VARIABLE_PREFIX}{}", name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

/// The commit's folder in the user's cache or, if that lacks it and cannot be written, under `OUT_DIR`.
fn checkout_root(commit: &str) -> Result<PathBuf> {
    let homes = home::folder().into_iter().chain(env::unwatched("OUT_DIR").map(PathBuf::from));
    let roots: Vec<_> = homes.map(|home| home.join(home::COMMITS).join(format!("{commit}-files"))).collect();
    let fetched = roots.iter().find(|root| root.is_dir());
    match fetched.or_else(|| roots.iter().find(|root| create_lock_file(root).is_ok())) {
        Some(root) => Ok(root.clone()),
        None => bail!("there is nowhere to keep the commit {commit}; set {} to a writable folder", home::VARIABLE),
    }
}

/// The file that a build locks while it fetches into `root`.
pub fn create_lock_file(root: &Path) -> std::io::Result<File> {
    fs::create_dir_all(root.parent().unwrap_or(root))?;
    File::create(root.with_extension("lock"))
}

#[test]
fn the_variable_is_named_after_the_repository() {
    for url in [CUTLASS_URL, "git@host:cutlass", "file:///a/Cutlass/", "../cutlass/.git", "C:\\src\\cutlass.git"] {
        assert_eq!(variable_for(url), "CUDA_BUILD_GIT_CUTLASS", "{url}");
    }
    assert_eq!(variable_for("https://host/flash-infer.v2"), "CUDA_BUILD_GIT_FLASH_INFER_V2");
}
