//! Keeps the last build of a text in the cache, for the next edit to be compared with.

use super::doubt::Doubt;
use super::survey::Survey;
use crate::base::error::Result;
use crate::runner::cache::{Digest, Key};
use crate::runner::{Content, Step};
use crate::stage::front_end::{FrontEnd, Translation};
use std::rc::Rc;

pub struct Baseline {
    /// That of the text.
    pub digest: Digest,
    pub(super) text: Vec<u8>,
    pub translation: Translation,
}

/// The place of one file's baseline, for one architecture and one set of options.
pub struct Shelf<'a> {
    front_end: &'a FrontEnd<'a>,
    key: Digest,
}

impl Baseline {
    pub fn survey(&self, front_end: &FrontEnd<'_>) -> Result<Survey, Doubt> {
        let text = Content::Deferred { digest: self.digest, make: Rc::new(|| Ok(self.text.as_slice().into())) };
        Survey::of(front_end, text)
    }
}

impl<'a> Shelf<'a> {
    /// The shelf of ordinary builds, which never has code that was joined.
    pub fn of_whole_builds(front_end: &'a FrontEnd<'a>, compile: &Step<'_>) -> Self {
        Self { front_end, key: Key::of_this_revision("last whole build").digest(compile.command_key()).finish() }
    }

    /// The shelf of the incremental builds of one bundle or library.
    pub fn of_product(front_end: &'a FrontEnd<'a>, product: &str) -> Self {
        let key = Key::of_this_revision("last incremental build").part(product).digest(front_end.command_key());
        Self { front_end, key: key.finish() }
    }

    pub fn last(&self) -> Option<Baseline> {
        let runner = &self.front_end.tools.runner;
        let mut entry = runner.cache.get(self.key)?;
        let outputs = runner.stored(Digest::from_slice(&entry.take("outputs")?).ok()?)?;
        Some(Baseline {
            digest: Digest::from_slice(&entry.take("digest")?).ok()?,
            text: entry.take("text")?,
            translation: self.front_end.translation(outputs).ok()?,
        })
    }

    /// Notes that the cache has the current text's code under the key `outputs`.
    pub fn store(&self, outputs: Digest) -> Result<()> {
        let FrontEnd { tools, text, .. } = self.front_end;
        let parts =
            [("digest", &text.digest.as_bytes()[..]), ("outputs", outputs.as_bytes()), ("text", &text.bytes()?)];
        tools.runner.cache.put(self.key, &parts);
        Ok(())
    }
}
