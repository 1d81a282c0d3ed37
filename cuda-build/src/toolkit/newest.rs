//! Picks the newest of several versions of a file.

use std::path::{Path, PathBuf};

/// The file under `root` that matches `pattern` and has the highest numbers in its path.
pub fn newest(root: &Path, pattern: &str) -> Option<PathBuf> {
    let pattern = Path::new(&glob::Pattern::escape(root.to_str()?)).join(pattern);
    let matches = glob::glob(pattern.to_str()?).ok()?;
    let files = matches.flatten().filter(|path| path.is_file());
    files.max_by_key(|path| numbers_in(path))
}

fn numbers_in(path: &Path) -> Vec<u64> {
    let text = path.to_string_lossy();
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
