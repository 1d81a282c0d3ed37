//! Names a file by its size and its hashes.

use crate::runner::cache::{Cache, Digest};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::fs::File;
use std::io::{self, Read};

/// A hash of 256 bits. It is written in hexadecimal, so it is always a plain name for a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Hash(pub Digest);

/// What a file must be.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pin {
    /// It names the file, and checks a download. `cargo fatbin prepare` adds it, so that a build script needs no code for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<Hash>,
    /// It checks the file at each use, which is quick also in a debug build.
    pub blake3: Hash,
    pub size: u64,
}

impl Pin {
    pub fn of(bytes: &[u8]) -> Self {
        Self { sha256: None, blake3: Hash(blake3::hash(bytes)), size: bytes.len() as u64 }
    }

    pub fn file_name(&self) -> String {
        self.sha256.unwrap_or(self.blake3).to_string()
    }

    /// A damaged file counts as missing.
    pub(super) fn in_cache(&self, cache: &Cache) -> Option<File> {
        cache.downloads(self.blake3.0).find(|file| self.matches(file).unwrap_or(false))
    }

    /// Whether a file, which has not been read from yet, is this one.
    pub fn matches(&self, file: &File) -> io::Result<bool> {
        let has_the_size = file.metadata()?.len() == self.size;
        Ok(has_the_size && blake3::Hasher::new().update_reader(file.take(self.size))?.finalize() == self.blake3.0)
    }
}

impl Hash {
    #[cfg(feature = "download")]
    pub fn of_sha256(digest: ring::digest::Digest) -> Self {
        Self(Digest::from_slice(digest.as_ref()).expect("SHA-256 has 32 bytes"))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Hash> for String {
    fn from(hash: Hash) -> Self {
        hash.to_string()
    }
}

impl TryFrom<String> for Hash {
    type Error = blake3::HexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Digest::from_hex(text).map(Self)
    }
}
