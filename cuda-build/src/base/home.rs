//! Finds the folder that all of a user's builds share. It holds the cache, installed toolkits and fetched repositories.

use super::env;
use etcetera::BaseStrategy;
use std::path::PathBuf;

pub const VARIABLE: &str = "CUDA_BUILD_CACHE";

/// The user's cache folder, even if the cache is off.
pub fn folder() -> Option<PathBuf> {
    match env::var(VARIABLE).filter(|value| !env::is_off(value)) {
        Some(folder) => Some(env::crate_root().join(folder)),
        None => Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("cuda-build")),
    }
}
