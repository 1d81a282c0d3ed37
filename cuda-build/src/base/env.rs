//! Reads environment variables, which no other module does.
//!
//! Cargo is told to watch those that are the user's settings.

#![expect(clippy::disallowed_methods, reason = "this is the module that the rule points to")]

use crate::base::cargo;
use std::path::PathBuf;

/// A user's setting. Cargo reruns the build script when it changes. Blank means unset.
pub fn var(name: &str) -> Option<String> {
    cargo::watch_variable(name);
    unwatched(name)
}

/// Like [`var`], for a setting that means something when it is blank.
pub fn var_or_blank(name: &str) -> Option<String> {
    cargo::watch_variable(name);
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned())
}

/// A variable that Cargo sets, or one like `PATH` that changes too often to watch.
pub fn unwatched(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// Whether a variable exists, even as a blank one. It is not watched.
pub fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some()
}

/// The names of the variables that are set and start with `prefix`.
#[cfg(feature = "cli")]
pub fn names_starting_with(prefix: &str) -> Vec<String> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(|name| name.starts_with(prefix)).collect()
}

/// Whether a setting's value means "off".
pub fn is_off(value: &str) -> bool {
    ["off", "0", "false", "no"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// Whether the crate is one that Cargo has downloaded, or a vendored copy of one.
pub fn is_downloaded_crate() -> bool {
    let home = unwatched("CARGO_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let is_in_home =
        |home: PathBuf| ["registry", "git"].iter().any(|folder| crate_root().starts_with(home.join(folder)));
    home.is_some_and(is_in_home) || crate_root().join(".cargo-checksum.json").exists()
}

/// Whether a setting's value means "on".
pub fn is_on(value: &str) -> bool {
    ["on", "1", "true", "yes"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// The folder that relative paths start at.
pub fn crate_root() -> PathBuf {
    match unwatched("CARGO_MANIFEST_DIR") {
        Some(folder) => PathBuf::from(folder),
        None => std::env::current_dir().unwrap_or_default(),
    }
}

/// The package being built.
pub fn package() -> String {
    unwatched("CARGO_PKG_NAME").unwrap_or_default()
}

/// Its version.
pub fn package_version() -> String {
    unwatched("CARGO_PKG_VERSION").unwrap_or_default()
}

/// The folders in a variable like `CPATH`. A relative one starts at the crate root, where plain nvcc would run.
pub fn folders(name: &str) -> Vec<PathBuf> {
    let Some(list) = var(name) else { return Vec::new() };
    let from_root = |folder: PathBuf| -> PathBuf { crate_root().join(folder).components().collect() };
    std::env::split_paths(&list).map(from_root).collect()
}

/// The triple of this machine.
pub fn host() -> String {
    unwatched("HOST").unwrap_or_else(|| env!("CUDA_BUILD_HOST").to_owned())
}

/// The triple that the crate is built for.
pub fn target() -> String {
    unwatched("TARGET").unwrap_or_else(host)
}

/// Whether Cargo is running us as a build script.
pub fn in_build_script() -> bool {
    unwatched("CARGO_CFG_TARGET_ARCH").is_some()
}
