//! Keeps the last incremental build of a text in the cache, for the next edit to start from.

use super::survey::Survey;
use crate::runner::cache::{Cache, Digest, Key};
use crate::stage::front_end::{Declarations, FrontEnd, Translation};

pub struct Baseline {
    /// Of the text that it was made from.
    digest: Digest,
    pub survey: Survey,
    pub translation: Translation,
}

/// The place of one file's baseline, for one architecture and one set of options.
pub struct Shelf<'a> {
    cache: &'a Cache,
    key: Digest,
    /// Of the current text.
    digest: Digest,
}

impl<'a> Shelf<'a> {
    pub fn new(front_end: &FrontEnd<'a>, product: &str) -> Self {
        let key = Key::of_this_revision("baseline").part(product).digest(front_end.command_key()).finish();
        Self { cache: &front_end.tools.runner.cache, key, digest: front_end.text.digest }
    }

    pub fn is_current(&self, baseline: &Baseline) -> bool {
        baseline.digest == self.digest
    }

    pub fn last(&self) -> Option<Baseline> {
        let mut entry = self.cache.get(self.key)?;
        let log = String::from_utf8(entry.take("log")?).ok()?;
        let declarations =
            Declarations { lowered: entry.take("lowered")?, stubs: entry.take("stubs")?, log: log.clone() };
        Some(Baseline {
            digest: Digest::from_slice(&entry.take("digest")?).ok()?,
            survey: serde_json::from_slice(&entry.take("survey")?).ok()?,
            translation: Translation { code: entry.take("code")?, declarations: Some(declarations), cubin: None, log },
        })
    }

    pub fn store(&self, survey: &Survey, translation: &Translation) {
        let (Some(declarations), Ok(survey)) = (&translation.declarations, serde_json::to_vec(survey)) else { return };
        let parts: [(&str, &[u8]); 6] = [
            ("digest", self.digest.as_bytes()),
            ("survey", &survey),
            ("code", &translation.code),
            ("lowered", &declarations.lowered),
            ("stubs", &declarations.stubs),
            ("log", translation.log.as_bytes()),
        ];
        self.cache.put(self.key, &parts);
    }
}
