//! Finds the sources of candle-kernels, for the build scripts that compile them.

use std::path::{Path, PathBuf};
use std::process::Command;

/// The `src` folder of candle-kernels, in Cargo's registry.
pub fn sources() -> PathBuf {
    let output = Command::new(env!("CARGO")).args(["metadata", "--format-version=1"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "candle-kernels");
    Path::new(package.unwrap()["manifest_path"].as_str().unwrap()).with_file_name("src")
}
