//! Records the host's triple, and a hash of our own code.
//!
//! The cache holds results that our code computed, and the package version does not change between git revisions.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::{env, fs, io, path::Path};

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() {
        let mut children = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        children.sort();
        children.iter().try_for_each(|child| hash_tree(child, hasher))
    } else {
        fs::read(path).map(|bytes| bytes.hash(hasher))
    }
}

#[expect(clippy::disallowed_methods, reason = "Cargo itself tracks TARGET")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut hasher = DefaultHasher::new();
    // In a published package the sibling is absent, and pinned by its version.
    for folder in ["src", "../cuda-image/src"].into_iter().filter(|folder| Path::new(folder).is_dir()) {
        println!("cargo::rerun-if-changed={folder}");
        hash_tree(Path::new(folder), &mut hasher)?;
    }
    println!("cargo::rustc-env=CUDA_BUILD_REVISION={}-{:x}", env!("CARGO_PKG_VERSION"), hasher.finish());
    println!("cargo::rustc-env=CUDA_BUILD_HOST={}", env::var("TARGET")?);
    Ok(())
}
