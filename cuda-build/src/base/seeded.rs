//! Gives the property tests a fixed seed, so that they run the same cases every time.

use proptest::test_runner::{Config, RngSeed};

pub fn config() -> Config {
    Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
