//! Reads a number of bytes, such as `500M` or `5GiB`, from a variable.

use super::error::{Error, Result};

/// The size that the variable `name` has as its `text`.
pub fn of_variable(name: &str, text: &str) -> Result<u64> {
    parse(text).ok_or_else(|| Error::new(format!("{name} is `{text}`; write it like `500M` or `5GiB`")))
}

/// A number of bytes for people to read, in the unit that crates.io and servers state their limits in.
#[cfg(feature = "download")]
pub fn in_megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

fn parse(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.to_ascii_lowercase();
    let prefix = unit.trim_end_matches('b').trim_end_matches('i');
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix)?;
    let number: f64 = number.trim().parse().ok().filter(|number| *number >= 0.0)?;
    Some((number * 1024f64.powi(power as i32)) as u64)
}

#[test]
fn sizes() {
    let parsed = ["5G", "5 GiB", "0.5mb", "100", "5 apples", "-1", "1,5G"].map(parse);
    assert_eq!(parsed, [Some(5 << 30), Some(5 << 30), Some(1 << 19), Some(100), None, None, None]);
}
