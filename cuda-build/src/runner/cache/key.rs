//! Cache keys: hashes of everything that a result depends on.

/// A BLAKE3 hash.
pub type Digest = blake3::Hash;

/// Builds a cache key. Every part carries its length, so different lists of parts never give the same key.
#[derive(Clone)]
pub struct Key(blake3::Hasher);

impl Key {
    /// A key for a tool's output, which does not depend on our own code.
    pub fn new(purpose: &str) -> Self {
        Self(blake3::Hasher::new()).part("cuda-build cache 2").part(purpose)
    }

    /// A hash that ends up in symbols' names, and so must stay the same when the cache's format changes.
    pub fn lasting(purpose: &str) -> Self {
        Self(blake3::Hasher::new()).part("cuda-build cache 1").part(purpose)
    }

    /// A key for something that our own code computes or lays out.
    pub fn of_this_revision(purpose: &str) -> Self {
        Self::new(purpose).part(env!("CUDA_BUILD_REVISION"))
    }

    pub fn part(mut self, part: impl AsRef<[u8]>) -> Self {
        self.0.update(&(part.as_ref().len() as u64).to_le_bytes()).update(part.as_ref());
        self
    }

    pub fn digest(self, digest: Digest) -> Self {
        self.part(digest.as_bytes())
    }

    /// Adds a value by its `Debug` text, which quotes and escapes strings.
    pub fn debug(self, value: impl std::fmt::Debug) -> Self {
        self.part(format!("{value:?}"))
    }

    pub fn finish(&self) -> Digest {
        self.0.finalize()
    }
}
