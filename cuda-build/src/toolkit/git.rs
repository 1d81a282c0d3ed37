//! Fetches one commit of a repository with the git program, unless an earlier build has.
//!
//! The files are put together under another name and then renamed, so a folder that exists is whole, whatever became of the
//! build that fetched it.

use super::git_tree;

use crate::base::error::{Error, Result, bail};
use crate::base::files::backdate;
use crate::base::{env, home};
use crate::plan::repository::{Checkout, SHA_256_DIGITS, create_lock_file};
use crate::runner::terminal;
use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};

/// A build that runs in a git hook has these set, for the user's own repository.
const REPOSITORY_VARIABLES: [&str; 11] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_GRAFT_FILE",
    "GIT_REFERENCE_BACKEND",
];

/// No hook of the user's may run, and nothing may go on running afterwards.
const SETTINGS: [&str; 5] =
    ["core.hooksPath=/dev/null", "core.longpaths=true", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false"];

pub fn provide(checkout: &Checkout) -> Result<()> {
    let Checkout { url, commit, root, folder, .. } = checkout;
    if !root.is_dir() {
        fetch_once(checkout)?;
    }
    home::note_use(root);
    let real_root = root.canonicalize().map_err(Error::io("read", root))?;
    match root.join(folder).canonicalize() {
        Ok(real) if !real.starts_with(&real_root) => {
            bail!("the folder {folder:?} of {url} is a link that leaves the checkout; give a folder within it")
        }
        Ok(real) if real.is_dir() => Ok(()),
        _ => bail!("the commit {commit} of {url} has no folder {folder:?}; give a path from the repository's root"),
    }
}

fn fetch_once(checkout: &Checkout) -> Result<()> {
    let Checkout { url, commit, root, .. } = checkout;
    let lock = create_lock_file(root).map_err(Error::io("lock", root))?;
    lock.lock().map_err(Error::io("lock", root))?;
    // Another build may have fetched it while we waited.
    if root.is_dir() {
        return Ok(());
    }
    terminal::show("Fetching", &format!("{url} at {commit}"));

    let attempts = root.with_extension("partial");
    let _ = fs::remove_dir_all(&attempts);
    // The git of a killed build may still be writing to the folder of its own attempt.
    let attempt = fs::create_dir_all(&attempts)
        .and_then(|()| tempfile::tempdir_in(&attempts))
        .map_err(Error::io("create", &attempts))?;
    let fetched = fetch_into(checkout, attempt.path()).and_then(|()| {
        let files = attempt.path().join("files");
        backdate(&files);
        fs::rename(&files, root).map_err(Error::io("create", root))
    });
    let _ = fs::remove_dir_all(&attempts);
    fetched
}

/// Puts the commit's files in the folder `files` of `attempt`.
fn fetch_into(checkout: &Checkout, attempt: &Path) -> Result<()> {
    let Checkout { url, commit, variable, .. } = checkout;
    let files = attempt.join("files");
    fs::create_dir_all(&files).map_err(Error::io("create", &files))?;
    let remedy = format!("set {variable} to the folder of a local copy");
    let git = |args: &[&str]| {
        let output = command(attempt, commit).args(args).output();
        output.map_err(|error| Error::new(format!("cannot run git to fetch {url}: {error}; install git, or {remedy}")))
    };
    let check = |output: Output| {
        if !output.status.success() {
            let log = String::from_utf8_lossy(&output.stderr);
            bail!("cannot fetch the commit {commit} of {url}; check both and the network, or {remedy}\n{}", log.trim());
        }
        Ok(output.stdout)
    };

    check(git(&["init", "--quiet", "--bare", "--template="])?)?;
    let by_hash = git(&["fetch", "--quiet", "--no-tags", "--depth=1", "--", url, commit])?;
    if !by_hash.status.success() {
        // Some servers hand out only what a branch or a tag leads to.
        let refs = ["+refs/heads/*:refs/fetched/heads/*", "+refs/tags/*:refs/fetched/tags/*"];
        check(git(&["fetch", "--quiet", "--no-tags", "--", url, refs[0], refs[1]])?)?;
    }
    let kind = git(&["cat-file", "-t", commit])?;
    if kind.stdout.trim_ascii() != b"commit" {
        bail!("{url} has no commit {commit}; check the hash");
    }
    // A checkout would pass the files through the user's filters and settings, so the objects are read as they are stored.
    let listing = check(git(&["ls-tree", "-r", "-z", "--full-tree", commit])?)?;
    let entries = git_tree::entries(&listing).ok_or_else(|| {
        Error::new(format!("the commit {commit} of {url} has a path that leaves its folder, or is not UTF-8; {remedy}"))
    })?;
    let requests = attempt.join("requests");
    fs::write(&requests, git_tree::requests(&entries)).map_err(Error::io("write", &requests))?;
    let requests = fs::File::open(&requests).map_err(Error::io("read", &requests))?;
    let objects = command(attempt, commit).args(["cat-file", "--batch"]).stdin(requests).output();
    git_tree::write(&files, &entries, &check(objects.map_err(Error::io("run", Path::new("git")))?)?)
}

fn command(attempt: &Path, commit: &str) -> Command {
    let mut command = Command::new("git");
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    // A URL that is a relative path starts at the crate root, as every other path does.
    command.current_dir(env::crate_root()).stdin(Stdio::null()).env("GIT_TERMINAL_PROMPT", "0");
    command.arg("--git-dir").arg(attempt.join("repository")).arg("--no-replace-objects");
    command.env("GIT_DEFAULT_HASH", if commit.len() == SHA_256_DIGITS { "sha256" } else { "sha1" });
    command.args(SETTINGS.into_iter().flat_map(|setting| ["-c", setting]));
    command
}
