//! Keeping a store within its limit.

use super::Store;
use crate::env;
use crate::error::{Error, Result};
use std::{fs, path::PathBuf, time::SystemTime};

const DEFAULT_LIMIT: u64 = 5 << 30;

pub fn limit() -> Result<u64> {
    let Some(text) = env::var("CUDA_BUILD_CACHE_SIZE") else { return Ok(DEFAULT_LIMIT) };
    parse(&text).ok_or_else(|| Error::new(format!("CUDA_BUILD_CACHE_SIZE is `{text}`; write it like `500M` or `5GiB`")))
}

fn parse(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.to_ascii_lowercase();
    let power = ["", "k", "m", "g", "t"].iter().position(|u| *u == unit.trim_end_matches('b').trim_end_matches('i'))?;
    let number: f64 = number.trim().parse().ok().filter(|number| *number >= 0.0)?;
    Some((number * 1024f64.powi(power as i32)) as u64)
}

/// The last use, size and path of each entry, and of what killed builds left half-written.
pub fn entries(store: &Store) -> Vec<(SystemTime, u64, PathBuf)> {
    let is_ours = |entry: &fs::DirEntry| {
        entry.file_name().as_encoded_bytes().get(..64).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit))
    };
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    fs::read_dir(&store.folder).into_iter().flatten().flatten().filter(is_ours).filter_map(describe).collect()
}

/// Removes what was used least recently until the rest fits.
pub fn trim(store: &Store) {
    let mut entries = entries(store);
    entries.sort();
    let mut kept = 0;
    for (_, size, path) in entries.iter().rev() {
        kept += size;
        if kept > store.limit {
            // Another build may have removed it first.
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::cache::{Cache, Store};
    use std::time::{Duration, SystemTime};

    #[test]
    fn sizes() {
        let parsed = ["5G", "5 GiB", "0.5mb", "100", "5 apples", "-1", "1,5G"].map(super::parse);
        assert_eq!(parsed, [Some(5 << 30), Some(5 << 30), Some(1 << 19), Some(100), None, None, None]);
    }

    #[test]
    fn the_least_recently_used_goes_first() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Cache { stores: vec![Store::new(folder.path().to_owned(), 2500)] };
        let keys = [b"a", b"b", b"c"].map(|name| blake3::hash(name));
        let cache = open();
        for (key, age) in keys.into_iter().zip([30, 20, 10]) {
            cache.put(key, &[[0; 1000]]);
            let file = std::fs::File::options().append(true).open(folder.path().join(key.to_hex().as_str())).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        cache.get(keys[0]).unwrap();
        drop(cache);
        assert_eq!(keys.map(|key| open().get(key).is_some()), [true, false, true]);
    }
}
