//! The architectures that one source is limited to.

use crate::base::error::Result;
use cuda_image::{Arch, Suffix};
use std::ops::RangeInclusive;

#[derive(Clone, Debug)]
pub struct ArchRanges(Vec<(RangeInclusive<u32>, Suffix)>);

impl ArchRanges {
    pub fn parse(text: &str) -> Result<Self, cuda_image::Error> {
        let range = |item: &str| {
            let (low, high, inclusive) = match item.split_once("..") {
                Some((low, high)) => (low, high.trim_start_matches('='), high.starts_with('=')),
                None => (item, item, true),
            };
            let bound = |text: &str| (!text.is_empty()).then(|| text.parse::<Arch>()).transpose();
            let (low, high) = (bound(low)?, bound(high)?);
            let last = high.map_or(u32::MAX, |high| high.number() - u32::from(!inclusive));
            Ok((low.map_or(0, Arch::number)..=last, low.map_or(Suffix::None, Arch::suffix)))
        };
        let items = text.split([';', ',', ' ']).filter(|item| !item.is_empty());
        items.map(range).collect::<Result<_, _>>().map(Self)
    }

    /// A bound's suffix asks for those features, and `a` has all that `f` has.
    pub fn contains(&self, arch: Arch) -> bool {
        self.0.iter().any(|(numbers, suffix)| numbers.contains(&arch.number()) && arch.suffix() >= *suffix)
    }
}

#[test]
fn ranges() {
    let all = ["75", "80", "89", "90", "90a", "100f"];
    for (text, expected) in [
        ("80..", "80 89 90 90a 100f"),
        ("..90", "75 80 89"),
        ("8.0..=SM_89", "80 89"),
        ("90", "90 90a"),
        ("75;90a", "75 90a"),
    ] {
        let ranges = ArchRanges::parse(text).unwrap();
        let matching: Vec<_> = all.into_iter().filter(|arch| ranges.contains(arch.parse().unwrap())).collect();
        assert_eq!(matching.join(" "), expected, "{text}");
    }
    assert!(ArchRanges::parse(">=80").is_err());
}
