//! How a cache entry's named parts are laid out in its file.
//!
//! The file starts with a checksum of the key and the rest, so one that is damaged or under the wrong name is a miss. Then
//! come each part's name and its bytes, both after their length.

use super::key::Digest;
use std::collections::BTreeMap;

pub struct Entry {
    pub parts: BTreeMap<String, Vec<u8>>,
}

impl Entry {
    pub fn take(&mut self, name: &str) -> Option<Vec<u8>> {
        self.parts.remove(name)
    }

    pub(super) fn encode(key: Digest, parts: &[(&str, &[u8])]) -> Vec<u8> {
        let mut file = vec![0; blake3::OUT_LEN];
        for (name, bytes) in parts {
            for field in [name.as_bytes(), bytes] {
                file.extend_from_slice(&(field.len() as u64).to_le_bytes());
                file.extend_from_slice(field);
            }
        }
        let (checksum, rest) = file.split_at_mut(blake3::OUT_LEN);
        checksum.copy_from_slice(blake3::keyed_hash(key.as_bytes(), rest).as_bytes());
        file
    }

    pub(super) fn decode(key: Digest, file: &[u8]) -> Option<Self> {
        let (checksum, mut rest) = file.split_first_chunk()?;
        if blake3::keyed_hash(key.as_bytes(), rest) != *checksum {
            return None;
        }
        let mut parts = BTreeMap::new();
        while !rest.is_empty() {
            let name = str::from_utf8(take_field(&mut rest)?).ok()?;
            parts.insert(name.to_owned(), take_field(&mut rest)?.to_vec());
        }
        Some(Self { parts })
    }
}

fn take_field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (len, after_len) = rest.split_first_chunk()?;
    let (field, after_field) = after_len.split_at_checked(usize::try_from(u64::from_le_bytes(*len)).ok()?)?;
    *rest = after_field;
    Some(field)
}
