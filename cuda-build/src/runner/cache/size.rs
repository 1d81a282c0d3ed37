//! Reads the limit on the size of the cache, such as `500M` or `5GiB`, from the environment.

use crate::base::env;
use crate::base::error::{Error, Result};

const DEFAULT_LIMIT: u64 = 5 << 30;

pub fn limit() -> Result<u64> {
    let Some(text) = env::var("CUDA_BUILD_CACHE_SIZE") else { return Ok(DEFAULT_LIMIT) };
    parse(&text).ok_or_else(|| Error::new(format!("CUDA_BUILD_CACHE_SIZE is `{text}`; write it like `500M` or `5GiB`")))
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
