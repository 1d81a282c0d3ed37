//! Picks the newest of several versions of a file, such as `/usr/local/cuda-*/bin/nvcc`.

use std::path::{Path, PathBuf};

/// The file under `root` that matches `pattern` and has the highest numbers in its path.
pub fn newest(root: &Path, pattern: &str) -> Option<PathBuf> {
    let pattern = Path::new(&glob::Pattern::escape(root.to_str()?)).join(pattern);
    let numbers = |path: &PathBuf| -> Vec<u64> {
        path.to_string_lossy().split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
    };
    glob::glob(pattern.to_str()?).ok()?.flatten().filter(|path| path.is_file()).max_by_key(numbers)
}
