//! Random C++ structs have the same layout in Rust as nvcc gives them.

use cuda_tests::layouts::*;
use std::mem::offset_of;
use std::process::Command;

#[test]
fn sizes_and_offsets_equal_nvccs() {
    let ours: &[(&str, usize)] = &include!(concat!(env!("OUT_DIR"), "/layouts.rs"));
    let (source, folder) = (concat!(env!("OUT_DIR"), "/layouts.cu"), tempfile::tempdir().unwrap());
    let status = Command::new(env!("TEST_NVCC")).args(["-ptx", "-w", source]).current_dir(&folder).status().unwrap();
    assert!(status.success());

    let ptx = std::fs::read_to_string(folder.path().join("layouts.ptx")).unwrap();
    let initialiser = ptx.split_once(" answers[").unwrap().1.split(['{', '}']).nth(1).unwrap();
    let bytes: Vec<usize> = initialiser.split(',').map(|byte| byte.trim().parse().unwrap()).collect();
    // The compiler leaves out the zeros at the end.
    let mut nvccs = bytes.chunks(4).map(|word| word.iter().rev().fold(0, |number, byte| number << 8 | byte));
    for &(what, number) in ours {
        assert_eq!(number, nvccs.next().unwrap_or(0), "{what}");
    }
    assert!(ours.iter().filter(|(what, _)| what.starts_with("size")).count() >= 200);
}
