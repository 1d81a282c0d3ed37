//! Tells Cargo which files the result depends on, so that it reruns the build script exactly when it must.
//!

//! Cargo compares times, and scans a folder recursively. It would rerun the script every time for a path that is missing,
//! for one that the script itself writes, and for a folder that holds the target folder. So those are not named to it.

use crate::base::error::Result;
use crate::base::sync::lock;
use crate::base::{cargo, env};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

/// `OUT_DIR`, with links resolved.
static OUT_DIR: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| env::unwatched("OUT_DIR").and_then(|out_dir| Path::new(&out_dir).canonicalize().ok()));

/// The folders that the script writes its results to.
static OUTPUT_FOLDERS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// The user's files and folders that the result depends on, whether or not they exist.
static SOURCES: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Whether Cargo can be told of a path.
#[derive(PartialEq)]
enum Status {
    Watchable,
    Missing,
    /// It is under `OUT_DIR`.
    Generated,
    /// It is a folder that every build writes to, as the crate root usually is.
    HoldsTarget,
}

fn status(path: &Path) -> Status {
    let Ok(real) = path.canonicalize() else {
        let is_generated = env::unwatched("OUT_DIR").is_some_and(|out_dir| path.starts_with(out_dir));
        return if is_generated { Status::Generated } else { Status::Missing };
    };
    match OUT_DIR.as_ref() {
        Some(out_dir) if real.starts_with(out_dir) => Status::Generated,
        Some(out_dir) if out_dir.starts_with(&real) => Status::HoldsTarget,
        _ if lock(&OUTPUT_FOLDERS).iter().any(|folder| folder.starts_with(&real)) => Status::HoldsTarget,
        // With `build.build-dir` set, the target folder is not above OUT_DIR. Cargo tags it.
        _ if real.is_dir() && real.join("target/CACHEDIR.TAG").exists() => Status::HoldsTarget,
        _ => Status::Watchable,
    }
}

/// Notes that the script writes to `folder`, so that nothing which holds it is watched as a whole.
pub fn except_output_in(folder: &Path) {
    let real = |ancestor: &Path| Some(ancestor.canonicalize().ok()?.join(folder.strip_prefix(ancestor).ok()?));
    lock(&OUTPUT_FOLDERS).extend(folder.ancestors().find_map(real));
}

/// The path without a link in `OUT_DIR`, which the script may make anew in each run, as cxx-build does.
fn past_generated_link(path: &Path) -> PathBuf {
    let resolve = || {
        let out_dir = env::unwatched("OUT_DIR")?;
        let below_out_dir =
            path.ancestors().take_while(|ancestor| ancestor.parent().is_some_and(|above| above.starts_with(&out_dir)));
        let link = below_out_dir.filter(|ancestor| ancestor.is_symlink()).last()?;
        Some(link.canonicalize().ok()?.join(path.strip_prefix(link).ok()?).components().collect())
    };
    resolve().unwrap_or_else(|| path.to_owned())
}

/// Reruns the script when `path` changes or, if it is missing, when it appears. It is one of the [`sources`].
pub fn path(path: &Path) -> Result<()> {
    let path = past_generated_link(path);
    if lock(&SOURCES).contains(&path) || matches!(status(&path), Status::Generated | Status::HoldsTarget) {
        return Ok(());
    }
    time_of(&path)?;
    lock(&SOURCES).insert(path);
    Ok(())
}

/// Like [`path`], for a file that is no source of the user's kernels, such as a compiler or one of its headers.
pub fn time_of(path: &Path) -> Result<()> {
    if !cargo::is_new(&format!("watch {}", path.display())) {
        return Ok(());
    }
    match status(path) {
        Status::Watchable => cargo::directive("rerun-if-changed", cargo::path_as_str(path)?),
        Status::Missing => watch_for_creation(path),
        Status::Generated | Status::HoldsTarget => Ok(()),
    }
}

/// All that [`path`] has been given.
pub fn sources() -> Vec<PathBuf> {
    lock(&SOURCES).iter().cloned().collect()
}

/// Like [`path`], for one of the user's own. It also reruns the script when a link on the way to it gets a new target.
pub fn path_and_links(target: &Path) -> Result<()> {
    let target = &past_generated_link(target);
    let root = env::crate_root();
    for link in target.ancestors().filter(|ancestor| !root.starts_with(ancestor) && ancestor.is_symlink()) {
        let folder = link.parent().unwrap_or(link);
        match status(folder) {
            // Cargo looks at the time of a link to a folder. Of a link to a file it sees only the target's.
            _ if link.is_dir() => path(link)?,
            Status::HoldsTarget => rerun_always()?,
            _ => path(folder)?,
        }
    }
    path(target)
}

/// Reruns the script when a search of `folders` for any of `names` could give another result.
pub fn searches(folders: &BTreeSet<PathBuf>, names: &BTreeSet<String>) -> Result<()> {
    for folder in folders {
        path_and_links(folder)?;
        // A folder that is watched as a whole still needs the names that lead out of it.
        let is_unwatched = holds_target(folder);
        for name in names {
            let leads_out = name.contains("..") || Path::new(name).is_absolute();
            let candidate = folder.join(name);
            if (is_unwatched || leads_out) && !candidate.is_dir() {
                path_and_links(&candidate)?;
            }
        }
    }
    Ok(())
}

/// Reruns the script when a file comes or goes anywhere below `folder`.
pub fn listing(folder: &Path) -> Result<()> {
    if holds_target(folder) { rerun_always() } else { path_and_links(folder) }
}

/// Whether every build writes below the folder, so that each file in it must be watched by itself.
pub fn holds_target(folder: &Path) -> bool {
    status(folder) == Status::HoldsTarget
}

/// Reruns the script in every build. Our own cache makes that cheap.
pub fn rerun_always() -> Result<()> {
    let Some(out_dir) = OUT_DIR.as_ref() else { return Ok(()) };
    let never_made = out_dir.join("cuda-always-rerun");
    cargo::directive("rerun-if-changed", cargo::path_as_str(&never_made)?)
}

/// Has Cargo scan a folder with a link to the missing path. It passes over a link that leads nowhere, and takes the time
/// of one that has come to lead somewhere. The folder is beside `OUT_DIR`, in which Bazel refuses such a link.
#[cfg(unix)]
fn watch_for_creation(missing: &Path) -> Result<()> {
    use std::time::{Duration, SystemTime};

    static LINKS: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let folder = OUT_DIR.as_ref()?.with_extension("cuda-awaited");
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).ok().map(|()| folder)
    });
    let Some(folder) = LINKS.as_ref() else { return rerun_always() };
    let hash = blake3::hash(missing.as_os_str().as_encoded_bytes()).to_hex();
    let link = folder.join(&hash[..32]);
    let linked = std::os::unix::fs::symlink(missing, link);
    // The folder's own time must be before the start of the script.
    let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(24 * 60 * 60);
    match linked.and_then(|()| fs::File::open(folder)?.set_modified(long_ago)) {
        Ok(()) => cargo::directive("rerun-if-changed", cargo::path_as_str(folder)?),
        Err(_) => rerun_always(),
    }
}

/// Links need a privilege here, so the nearest folder that exists is watched.
#[cfg(not(unix))]
fn watch_for_creation(missing: &Path) -> Result<()> {
    missing
        .ancestors()
        .find(|folder| fs::metadata(folder).is_ok())
        .map_or(Ok(()), |folder| if holds_target(folder) { rerun_always() } else { time_of(folder) })
}
