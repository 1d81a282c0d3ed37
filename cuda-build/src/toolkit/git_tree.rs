//! Writes a commit's files from what `git ls-tree` and `git cat-file` print.

use crate::base::error::{Error, Result};
use std::fs;
use std::path::{Component, Path};

const LINK_MODE: &str = "120000";
#[cfg(unix)]
const EXECUTABLE_MODE: &str = "100755";

/// A file or a link.
pub struct Entry<'a> {
    mode: &'a str,
    object: &'a str,
    path: &'a Path,
}

/// The entries in the output of `ls-tree -r -z`, with the links last, so that no file is written through one. It gives `None`
/// if a path is not a plain relative one.
pub fn entries(listing: &[u8]) -> Option<Vec<Entry<'_>>> {
    let mut entries = Vec::new();
    for line in str::from_utf8(listing).ok()?.split_terminator('\0') {
        let (about, path) = line.split_once('\t')?;
        let path = Path::new(path);
        if !path.components().all(|part| matches!(part, Component::Normal(_))) {
            return None;
        }
        // The other kind is a submodule.
        if let [mode, "blob", object] = Vec::from_iter(about.split(' '))[..] {
            entries.push(Entry { mode, object, path });
        }
    }
    entries.sort_by_key(|entry| entry.mode == LINK_MODE);
    Some(entries)
}

/// The input for `cat-file --batch`.
pub fn requests(entries: &[Entry<'_>]) -> String {
    entries.iter().map(|entry| format!("{}\n", entry.object)).collect()
}

/// Takes the next object from the output of `cat-file --batch`, which has a line that ends with its size before it.
fn take_object<'a>(output: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (header, rest) = output.split_at(memchr::memchr(b'\n', output)? + 1);
    let size = str::from_utf8(header).ok()?.trim_end().rsplit(' ').next()?.parse().ok()?;
    let (object, rest) = rest.split_at_checked(size)?;
    *output = rest.get(1..)?;
    Some(object)
}

/// Writes the entries below `root`. `objects` is git's answer to their [`requests`].
pub fn write(root: &Path, entries: &[Entry<'_>], mut objects: &[u8]) -> Result<()> {
    for Entry { mode, path, .. } in entries {
        let lacking = || Error::new(format!("git did not give the file {}; check the repository", path.display()));
        let bytes = take_object(&mut objects).ok_or_else(lacking)?;
        // A tree can list one name both as a link and as a folder.
        if path.ancestors().skip(1).any(|folder| root.join(folder).is_symlink()) {
            return Err(lacking());
        }
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap_or(root)).map_err(Error::io("create", &path))?;
        write_one(&path, mode, bytes).map_err(Error::io("write", &path))?;
    }
    Ok(())
}

#[cfg(unix)]
fn write_one(path: &Path, mode: &str, bytes: &[u8]) -> std::io::Result<()> {
    use std::os::unix::{ffi::OsStrExt, fs::PermissionsExt};
    if mode == LINK_MODE {
        return std::os::unix::fs::symlink(std::ffi::OsStr::from_bytes(bytes), path);
    }
    fs::write(path, bytes)?;
    if mode == EXECUTABLE_MODE { fs::set_permissions(path, fs::Permissions::from_mode(0o755)) } else { Ok(()) }
}

/// Links need a privilege here, so a link to a file becomes a copy, and any other is left out.
#[cfg(not(unix))]
fn write_one(path: &Path, mode: &str, bytes: &[u8]) -> std::io::Result<()> {
    if mode != LINK_MODE {
        return fs::write(path, bytes);
    }
    let target = path.with_file_name("").join(&*String::from_utf8_lossy(bytes));
    if target.is_file() { fs::copy(target, path).map(drop) } else { Ok(()) }
}

/// Reads both outputs, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(mut bytes: &[u8]) {
    entries(bytes);
    take_object(&mut bytes);
}

#[test]
fn a_path_that_leaves_the_root_is_refused() {
    assert_eq!(entries(b"100644 blob 1\ta/b c\x00160000 commit 2\tsub\0").unwrap().len(), 1);
    for path in ["../a", "/a", "a/../../b"] {
        assert!(entries(format!("100644 blob 1\t{path}\0").as_bytes()).is_none(), "{path}");
    }
}
