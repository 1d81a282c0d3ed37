//! Finds the files that a pattern like `kernels/**/*.cu` matches, and tests a path against a pattern to leave out.

use crate::base::error::{Error, Result, bail};
use crate::base::{cargo, env, watch};
use glob::{MatchOptions, Pattern};
use std::path::{Component, Path, PathBuf};

pub const WILDCARDS: [char; 3] = ['*', '?', '['];

/// The files that match, of which there is at least one. Cargo is told to rerun the script when there is a new one.
pub fn matching_files(pattern: &str) -> Result<Vec<PathBuf>> {
    let plain = pattern.replace('\\', "/");
    let first_wildcard = plain.find(WILDCARDS).unwrap_or(plain.len());
    let folder_end = plain[..first_wildcard].rfind('/').map_or(0, |slash| slash + 1);
    let (folder, rest) = plain.split_at(folder_end);
    let root = env::crate_root();
    let base: PathBuf = root.join(folder).components().collect();
    watch::listing(&base)?;

    let full = Path::new(&Pattern::escape(cargo::path_as_str(&base)?)).join(rest);
    let matches = glob::glob(cargo::path_as_str(&full)?).map_err(|error| malformed(pattern, &error))?;
    let mut files = Vec::new();
    for path in matches.flatten().filter(|path| path.is_file() && !is_build_output(path, &base)) {
        match path.strip_prefix(&base) {
            Ok(name) => files.push(Path::new(folder).join(name)),
            Err(_) => files.push(path),
        }
    }
    if files.is_empty() {
        bail!("the pattern `{pattern}` matches no file under {}; relative paths start there", root.display());
    }
    Ok(files)
}

/// Whether a wildcard has led from `base` into Cargo's target folder, which has a tag.
fn is_build_output(path: &Path, base: &Path) -> bool {
    let mut folders = path.ancestors().skip(1).take_while(|folder| !base.starts_with(folder));
    folders.any(|folder| folder.join("CACHEDIR.TAG").exists())
}

fn malformed(pattern: &str, error: &glob::PatternError) -> Error {
    Error::new(format!("`{pattern}` is not a pattern: {}; write it like `kernels/**/*.cu`", error.msg))
}

/// A pattern for inputs to leave out.
pub struct Exclusion {
    pattern: Pattern,
    /// Whether it has no `/`, and so stands for a name in any folder.
    is_name: bool,
}

impl Exclusion {
    pub fn new(pattern: &str) -> Result<Self> {
        let plain = pattern.replace('\\', "/");
        let is_name = !plain.trim_end_matches('/').contains('/');
        let plain = plain.trim_start_matches("./").trim_end_matches('/');
        Ok(Self { pattern: Pattern::new(plain).map_err(|error| malformed(pattern, &error))?, is_name })
    }

    /// Whether it matches the file, or one of the folders on the way to it from the crate root.
    pub fn covers(&self, file: &Path) -> bool {
        let root = env::crate_root();
        let absolute: PathBuf = root.join(file).components().collect();
        let relative = absolute.strip_prefix(&root).ok();
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let matches = |path: &Path| self.pattern.matches_path_with(path, options);
        if !self.is_name {
            return relative.into_iter().chain([absolute.as_path()]).flat_map(Path::ancestors).any(matches);
        }
        // The folders above the crate differ between checkouts, so they do not count.
        let own_part = relative.unwrap_or(Path::new(absolute.file_name().unwrap_or_default()));
        own_part.components().any(|part| matches!(part, Component::Normal(name) if matches(Path::new(name))))
    }
}

#[test]
fn an_exclusion_is_a_name_anywhere_or_a_path_from_the_root() {
    let files = ["src/a.cu", "./src/moe/moe_b.cu", "src/moe_c.cu", "moe.cu"];
    for (pattern, expected) in [
        ("moe_*.cu", "./src/moe/moe_b.cu src/moe_c.cu"),
        ("moe", "./src/moe/moe_b.cu"),
        ("src/*.cu", "src/a.cu src/moe_c.cu"),
        ("src\\moe\\", "./src/moe/moe_b.cu"),
        ("./*.cu", "moe.cu"),
        ("src/**/moe_?.cu", "./src/moe/moe_b.cu src/moe_c.cu"),
        ("cuda-build", ""),
    ] {
        let exclusion = Exclusion::new(pattern).unwrap();
        let covered: Vec<_> = files.into_iter().filter(|file| exclusion.covers(Path::new(file))).collect();
        assert_eq!(covered.join(" "), expected, "{pattern}");
    }
}
