//! Damaged input gives errors, never panics, and limits hold.

use cuda_image::__private::{container, demangle, entry_bytes, find_kernel, parse_type};
use cuda_image::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::sync::LazyLock;

mod common;

static CORPUS: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(common::corpus);

fn read_everything(bytes: &[u8]) {
    let _ = (Cubin::parse(bytes), Ptx::parse(bytes));
    for found in find_fatbins(bytes).unwrap_or_default() {
        for entry in found.fatbin.entries() {
            if let Ok(data) = entry.data_with_limit(1 << 20) {
                assert!(data.len() <= bytes.len().max(1 << 20));
                let _ = (Cubin::parse(&data), Ptx::parse(&data));
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn mutated_files(file: prop::sample::Index, edits in prop::collection::vec(any::<(prop::sample::Index, bool, u8)>(), 1..6)) {
        let mut bytes = file.get(&CORPUS).1.clone();
        for (at, in_header, value) in edits {
            let at = at.index(if in_header { bytes.len().min(160) } else { bytes.len() });
            bytes[at] = value;
        }
        read_everything(&bytes);
    }

    #[test]
    fn truncated_images_are_errors(file: prop::sample::Index, len: prop::sample::Index) {
        let (name, bytes) = file.get(&CORPUS);
        let cut = &bytes[..len.index(bytes.len())];
        read_everything(cut);
        prop_assert!(!name.ends_with(".fatbin") || Fatbin::parse(cut).is_err());
        prop_assert!(!name.ends_with(".cubin") || Cubin::parse(cut).is_err());
    }

    #[test]
    fn arch_lists_parse_or_explain(text in "([0-9af.;, é]|sm_|compute_|\\+PTX|-real|all|native|Ada){0,8}") {
        match text.parse::<ArchList>() {
            Ok(list) => prop_assert!(list.has_presets() || !list.named().archs().is_empty()),
            Err(error) => prop_assert!(error.to_string().contains("write")),
        }
    }

    #[test]
    fn types_survive_storage(text in "([*&\\[\\]()<>, 4é]|int| const|Foo){0,12}") {
        let _ = (demangle(&format!("_Z{text}")), find_kernel(&[], &text, ""));
        let ty = parse_type(&text);
        prop_assert_eq!(Type::decode(&ty.encode()), Ok(ty));
    }
}

#[test]
fn limits_are_refused() {
    let mut bytes = common::read("cu13.0-zstd.fatbin");
    let error = Fatbin::parse(&bytes).unwrap().entries()[0].data_with_limit(100).unwrap_err();
    assert!(error.to_string().contains("over the limit of 100"), "{error}");
    bytes[16 + 0x38..][..8].copy_from_slice(&(1u64 << 40).to_le_bytes());
    let error = Fatbin::parse(&bytes).unwrap().entries()[0].data().unwrap_err();
    assert_eq!(error.offset(), Some(16));
    assert!(error.to_string().contains("limit of 1073741824"), "{error}");

    let mut empty = entry_bytes(&Fatbin::parse(&bytes).unwrap().entries()[0]).unwrap()[..64].to_vec();
    empty[8..0x18].fill(0);
    assert_eq!(Fatbin::parse(&container(&vec![&empty[..]; MAX_ENTRIES])).unwrap().entries().len(), MAX_ENTRIES);
    let error = Fatbin::parse(&container(&vec![&empty[..]; MAX_ENTRIES + 1])).unwrap_err();
    assert!(error.to_string().contains("limit of 65536"), "{error}");

    assert!(Type::decode(&format!("{}i32", "*".repeat(MAX_TYPE_DEPTH))).is_ok());
    assert!(Type::decode(&format!("{}i32", "*".repeat(MAX_TYPE_DEPTH + 1))).is_err());
}
