//! Remembers the memory and the time that each of a package's steps took, and predicts those of the next run.
//!
//! The record is in the cache, so it outlasts `cargo clean`. It never changes what a build gives, only when steps start.

use super::available::is_killed_as_a_group;
use crate::base::env;
use crate::base::sync::lock;
use crate::runner::cache::{Cache, Digest, Key};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

const MIB: u64 = 1 << 20;
/// The least that is expected of an action until one of its steps has ended.
const UNTRIED_BYTES: u64 = 2048 * MIB;
/// Where a step that outgrows its guess ends the whole build, the guess is this many times as large.
const CAUTION_WITHOUT_RETRY: u64 = 2;

/// A step that is quicker than this is not worth a write to the cache for its time.
const NOTABLE_MILLIS: u64 = 1000;
/// Nor is a quick one that takes less than this.
const SMALL_BYTES: u64 = 256 * MIB;
/// Peaks that differ by less than this are the same.
const NOTABLE_BYTES: u64 = 32 * MIB;

/// A guess at a step's peak memory, for when it has never run.
#[derive(Clone, Copy)]
pub struct Appetite {
    pub base_bytes: u64,
    /// For each byte of its input files.
    pub per_input_byte: u64,
}

impl Default for Appetite {
    fn default() -> Self {
        Self { base_bytes: 128 * MIB, per_input_byte: 32 }
    }
}

impl Appetite {
    pub fn for_input(self, input_bytes: u64) -> u64 {
        self.base_bytes.saturating_add(self.per_input_byte.saturating_mul(input_bytes))
    }
}

/// What one run of a step took.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cost {
    pub action: String,
    /// What it worked on, whatever the target.
    pub file: String,
    pub input_bytes: u64,
    pub peak_bytes: u64,
    pub millis: u64,
}

impl Cost {
    fn is_small(&self) -> bool {
        self.millis < NOTABLE_MILLIS && self.peak_bytes < SMALL_BYTES
    }

    fn differs_notably(&self, other: &Self) -> bool {
        let slack = NOTABLE_MILLIS.max(self.millis / 4);
        self.peak_bytes.abs_diff(other.peak_bytes) > NOTABLE_BYTES || self.millis.abs_diff(other.millis) > slack
    }
}

/// By the step's title.
type Record = BTreeMap<String, Cost>;

pub struct Costs {
    key: Digest,
    known: Mutex<Record>,
    /// The time of each file's chain of steps, as it was when the build began.
    chain_millis: HashMap<String, u64>,
    /// What a guess is multiplied by.
    caution: u64,
}

impl Costs {
    pub fn load(cache: &Cache) -> Self {
        let caution = if is_killed_as_a_group() { CAUTION_WITHOUT_RETRY } else { 1 };
        let key = Key::new("costs").part(env::package()).finish();
        let known: Record = cache.get_record(key).unwrap_or_default();
        Self { key, chain_millis: chain_millis(&known), known: Mutex::new(known), caution }
    }

    /// How long the steps of a file took one after the other, for its slowest target.
    pub fn millis_of(&self, file: &str) -> Option<u64> {
        self.chain_millis.get(file).copied()
    }

    /// The bytes to set aside for a step.
    pub fn expected_peak(&self, title: &str, action: &str, appetite: Appetite, input_bytes: u64) -> u64 {
        let known = lock(&self.known);
        let with_margin = |bytes: u64| bytes.saturating_add(bytes / 10);
        if let Some(last) = known.get(title) {
            let growth = input_bytes.saturating_sub(last.input_bytes).saturating_mul(appetite.per_input_byte);
            return with_margin(last.peak_bytes).saturating_add(growth);
        }
        let of_siblings = known.values().filter(|cost| cost.action == action).map(|cost| cost.peak_bytes).max();
        of_siblings.map_or(UNTRIED_BYTES, with_margin).max(appetite.for_input(input_bytes)).saturating_mul(self.caution)
    }

    /// Takes note of a run. What matters is stored at once, so that a build that is killed still teaches the next.
    pub fn note(&self, title: &str, cost: Cost, cache: &Cache) {
        let mut known = lock(&self.known);
        let is_first_of_its_action = known.values().all(|other| other.action != cost.action);
        let is_news = match known.get(title) {
            Some(last) => last.differs_notably(&cost) && !(last.is_small() && cost.is_small()),
            None => !cost.is_small(),
        };
        known.insert(title.to_owned(), cost.clone());
        if is_first_of_its_action || is_news {
            // Other builds of the package may have added to it meanwhile.
            let mut stored: Record = cache.get_record(self.key).unwrap_or_default();
            stored.insert(title.to_owned(), cost);
            cache.put_record(self.key, &stored);
        }
    }
}

fn chain_millis(record: &Record) -> HashMap<String, u64> {
    let mut slowest: HashMap<&str, HashMap<&str, u64>> = HashMap::new();
    for Cost { action, file, millis, .. } in record.values() {
        let of_action = slowest.entry(file).or_default().entry(action).or_default();
        *of_action = (*of_action).max(*millis);
    }
    slowest.into_iter().map(|(file, by_action)| (file.to_owned(), by_action.values().sum())).collect()
}

#[test]
fn a_guess_is_larger_where_a_kill_cannot_be_retried_and_a_measured_peak_is_not() {
    let cost = Cost { action: "compile".into(), file: "a".into(), input_bytes: 0, peak_bytes: 1000 * MIB, millis: 0 };
    let known = Mutex::new(Record::from([("compile a".to_owned(), cost)]));
    let costs =
        Costs { key: Key::new("").finish(), known, chain_millis: HashMap::new(), caution: CAUTION_WITHOUT_RETRY };
    let expected = |title| costs.expected_peak(title, "compile", Appetite::default(), 0) / MIB;
    assert_eq!([expected("compile a"), expected("compile b")], [1100, 2200]);
}
