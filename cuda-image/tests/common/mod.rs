use std::{fs, path::Path};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/corpus");

pub fn read(name: &str) -> Vec<u8> {
    fs::read(Path::new(FOLDER).join(name)).unwrap()
}

/// Every binary in the corpus, with its name.
pub fn corpus() -> Vec<(String, Vec<u8>)> {
    let names = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.starts_with("cu1") && !name.ends_with(".json")).collect();
    names.sort();
    names.into_iter().map(|name| (name.clone(), read(&name))).collect()
}
