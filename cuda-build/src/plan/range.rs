//! Limits a source or a macro to some of the bundle's architectures.

use crate::base::error::{Result, bail};
use cuda_image::{Arch, Suffix};
use std::ops::RangeInclusive;

#[derive(Clone, Debug)]
pub struct ArchRanges(Vec<ArchRange>);

#[derive(Clone, Debug)]
struct ArchRange {
    numbers: RangeInclusive<u32>,
    /// The suffix of the lower bound.
    suffix: Suffix,
}

/// The architectures that something is limited to.
#[derive(Clone, Debug)]
pub struct ArchLimit {
    /// As the user wrote it.
    pub text: String,
    pub ranges: ArchRanges,
}

impl ArchLimit {
    /// `owner` says what is limited, for the error.
    pub fn new(text: &str, owner: &str) -> Result<Self> {
        match ArchRanges::parse(text) {
            Ok(ranges) if ranges.0.is_empty() || ranges.0.iter().any(|range| range.numbers.is_empty()) => {
                bail!("in the archs of {owner}, `{text}` is an empty range; write the lower end first, like `80..90`")
            }
            Ok(ranges) => Ok(Self { text: text.to_owned(), ranges }),
            Err(error) => bail!("in the archs of {owner}, {error}, or a range like `80..` or `80..=89`"),
        }
    }
}

impl ArchRanges {
    pub fn parse(text: &str) -> Result<Self, cuda_image::Error> {
        let items = text.split([';', ',', ' ']).filter(|item| !item.is_empty());
        let ranges = items.map(ArchRange::parse).collect::<Result<_, _>>()?;
        Ok(Self(ranges))
    }

    pub fn contains(&self, arch: Arch) -> bool {
        self.0.iter().any(|range| range.contains(arch))
    }

    /// Whether each range of `other` lies within one of its own.
    pub fn covers(&self, other: &Self) -> bool {
        let holds = |own: &ArchRange, part: &ArchRange| {
            own.suffix <= part.suffix
                && own.numbers.contains(part.numbers.start())
                && own.numbers.contains(part.numbers.end())
        };
        other.0.iter().all(|part| self.0.iter().any(|own| holds(own, part)))
    }

    /// Whether an architecture could be in both. Whatever their suffixes, both have the `a` target of a shared number.
    pub fn overlaps(&self, other: &Self) -> bool {
        let share_a_number = |one: &ArchRange, other: &ArchRange| {
            one.numbers.start().max(other.numbers.start()) <= one.numbers.end().min(other.numbers.end())
        };
        self.0.iter().any(|one| other.0.iter().any(|other| share_a_number(one, other)))
    }
}

impl ArchRange {
    fn parse(text: &str) -> Result<Self, cuda_image::Error> {
        let Some((low, high)) = text.split_once("..") else {
            let arch: Arch = text.parse()?;
            return Ok(Self { numbers: arch.number()..=arch.number(), suffix: arch.suffix() });
        };
        let is_inclusive = high.starts_with('=');
        let low = parse_bound(low)?;
        let high = parse_bound(high.trim_start_matches('='))?;
        let first = low.map_or(0, Arch::number);
        let last = match high {
            None => u32::MAX,
            Some(high) if is_inclusive => high.number(),
            Some(high) => high.number() - 1,
        };
        Ok(Self { numbers: first..=last, suffix: low.map_or(Suffix::None, Arch::suffix) })
    }

    /// A bound's suffix asks for those features, and `a` has all that `f` has.
    fn contains(&self, arch: Arch) -> bool {
        self.numbers.contains(&arch.number()) && arch.suffix() >= self.suffix
    }
}

/// One end of a range, or `None` if that end is open.
fn parse_bound(text: &str) -> Result<Option<Arch>, cuda_image::Error> {
    if text.is_empty() { Ok(None) } else { text.parse().map(Some) }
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
