//! The part of a product's life that needs the toolkit: preprocess, look in the cache, compile, and write.
//!
//! It is the same for a bundle and a library, which differ only in how they implement [`ReadyToCompile`].

use super::device::Warning;
use super::pipeline::{Pipeline, Resources};
use crate::base::cargo;
use crate::base::error::Result;
use crate::runner::cache::{Cache, Digest, Entry};
use std::borrow::Cow;
use std::sync::Arc;

/// The priority of a short job that all of a product's others wait for.
const AT_ONCE: u64 = u64::MAX;

/// The part of a cache entry that holds the warnings.
const WARNINGS_PART: &str = "warnings";

/// A product whose sources have been preprocessed.
pub trait ReadyToCompile<'env>: 'env {
    type Code: Cached + Send + Sync + 'env;

    /// Covers all that the result depends on.
    fn key(&self, resources: &Resources) -> Digest;

    async fn compile(&self, pipeline: &Pipeline<'env>) -> Result<Arc<Built<Self::Code>>>;

    /// Its own warnings and those of the later stages, with the paths of this checkout.
    fn warnings(&self, of_later_stages: &[Warning]) -> Vec<String>;

    /// Writes its files, and tells Cargo and the macros of them.
    fn write(&self, resources: &Resources, code: &Self::Code) -> Result<()>;
}

/// The names and the contents of a cache entry's parts.
pub type EntryParts<'a> = Vec<(&'a str, Cow<'a, [u8]>)>;

/// What can be an entry of the cache.
pub trait Cached: Sized {
    fn from_entry(entry: &mut Entry) -> Option<Self>;

    /// It gives `None` if the key does not cover all that it was made from.
    fn parts(&self) -> Option<EntryParts<'_>>;
}

/// A compiled product.
pub struct Built<Code> {
    pub code: Code,
    pub warnings: Vec<Warning>,
}

/// Writes a product. It waits until all are built, because the linker gets libraries in the order that they were given in.
pub type Write<'env> = Box<dyn FnOnce() -> Result<()> + 'env>;

/// Takes a product from the cache, or else compiles it.
pub async fn build<'env, P: ReadyToCompile<'env>>(pipeline: &Pipeline<'env>, product: P) -> Result<Write<'env>> {
    let resources = pipeline.resources;
    let runner = &resources.tools.runner;
    let key = product.key(resources);
    // A verbose build shows every step's messages, so each must run or be looked up.
    let load = move || Ok(if runner.is_verbose() { None } else { Built::load(&runner.cache, key).map(Arc::new) });
    let built = match pipeline.spawn(AT_ONCE, load).await? {
        Some(built) => built,
        None => {
            let built = product.compile(pipeline).await?;
            pipeline.spawn(AT_ONCE, move || Ok(built).inspect(|built| built.store(&runner.cache, key))).await?
        }
    };
    Ok(Box::new(move || {
        product.warnings(&built.warnings).iter().for_each(|warning| cargo::warn(warning));
        product.write(resources, &built.code)
    }))
}

impl<Code: Cached> Built<Code> {
    fn load(cache: &Cache, key: Digest) -> Option<Self> {
        let mut entry = cache.get(key)?;
        let warnings = serde_json::from_slice(&entry.take(WARNINGS_PART)?).ok()?;
        Some(Self { code: Code::from_entry(&mut entry)?, warnings })
    }

    fn store(&self, cache: &Cache, key: Digest) {
        let (Some(parts), Ok(warnings)) = (self.code.parts(), serde_json::to_vec(&self.warnings)) else { return };
        let parts = parts.iter().map(|(name, bytes)| (*name, &bytes[..]));
        cache.put(key, &Vec::from_iter(parts.chain([(WARNINGS_PART, &warnings[..])])));
    }
}
