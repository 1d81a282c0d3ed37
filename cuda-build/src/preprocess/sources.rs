//! The files that a preprocessed text came from, and whether they are still the same.

use super::shadows::lookalikes;
use super::{Files, Unit, included_files};
use crate::cache::Key;
use crate::error::Result;
use crate::{cargo, env};
use std::collections::BTreeSet;
use std::path::Path;
use std::time::SystemTime;

/// One line for each file: a letter, a hash and a name. `R` was read, `L` is a lookalike, and `P` is a name that
/// `__has_include` asked for.
#[derive(Clone)]
pub struct Sources(pub String);

/// The folders that the host compiler searches because of a variable.
fn folders_from_environment() -> Vec<String> {
    let lists = ["CPATH", "CPLUS_INCLUDE_PATH"].into_iter().filter_map(env::var);
    let folders = lists.flat_map(|list| Vec::from_iter(std::env::split_paths(&list)));
    folders.filter(|folder| folder.is_absolute()).map(|folder| folder.display().to_string()).collect()
}

impl Sources {
    /// Describes the files that `text` came from, as they are now.
    pub fn of(text: &[u8], unit: &Unit<'_>, files: &Files) -> Self {
        let names = included_files(text).into_iter().map(|name| name.trim_start_matches("./").to_owned());
        let read: BTreeSet<_> =
            names.filter(|name| unit.split(name).is_some() || Path::new(name).is_absolute()).collect();
        let probed = read.iter().flat_map(|name| files.mentions(&unit.resolve(name)).probed.clone());
        let line = |letter, name: &str| {
            let digest = files.digest(&unit.resolve(name)).map_or("-".to_owned(), |digest| digest.to_string());
            format!("{letter} {digest} {name}\n")
        };
        let mut sources = Self(read.iter().map(|name| line('R', name)).collect());
        sources.0.extend(BTreeSet::from_iter(probed).iter().map(|name| format!("P - {name}\n")));
        let others = sources.lookalikes(unit, files);
        sources.0.extend(others.difference(&read).map(|name| line('L', name)));
        sources
    }

    /// The hash and name in each line that has one of these letters.
    fn lines<'a>(&'a self, letters: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let parse =
            move |line: &'a str| line.split_once(' ').filter(|(letter, _)| letters.contains(letter))?.1.split_once(' ');
        self.0.lines().filter_map(parse)
    }

    pub fn read(&self) -> impl Iterator<Item = &str> {
        self.lines("R").map(|(_, name)| name)
    }

    pub fn probed(&self) -> impl Iterator<Item = &str> {
        self.lines("P").map(|(_, name)| name)
    }

    fn lookalikes(&self, unit: &Unit<'_>, files: &Files) -> BTreeSet<String> {
        let links = (0..unit.folders.len()).map(|link| format!("dir{link}"));
        let searched: Vec<_> =
            links.chain(folders_from_environment()).chain(["/usr/local/include".to_owned()]).collect();
        let parents = self.read().filter_map(|name| Some(name.rsplit_once('/')?.0));
        let folders = searched.iter().map(String::as_str).chain(parents).collect();
        lookalikes(files, &folders, self.read().chain(self.probed()), |name| unit.resolve(name))
    }

    /// Whether preprocessing would read the same bytes again.
    pub fn are_current(&self, unit: &Unit<'_>, files: &Files) -> bool {
        files.verdicts.get(Key::new("verdict").part(&self.0).debug(&unit.folders).finish(), || {
            let is_same =
                |(hash, name)| files.digest(&unit.resolve(name)).is_some_and(|now| now.to_hex().as_str() == hash);
            let known: BTreeSet<_> = self.lines("RL").map(|(_, name)| name).collect();
            self.lines("R").all(is_same)
                && self.lookalikes(unit, files).iter().all(|name| known.contains(name.as_str()))
                && self.lines("L").all(|(_, name)| unit.resolve(name).is_file())
        })
    }

    /// Whether a tool that started at `start` saw the files as they are described here.
    pub fn were_steady_since(&self, start: SystemTime, unit: &Unit<'_>, files: &Files) -> bool {
        let is_steady = |(hash, name): &(&str, &str)| {
            let path = unit.resolve(name);
            files.was_steady_since(&path, start)
                && files.digest(&path).is_some_and(|now| now.to_hex().as_str() == *hash)
        };
        // Every file is asked, so that the next attempt knows them all.
        self.lines("RL").filter(|line| !is_steady(line)).count() == 0
    }

    /// Tells Cargo of the files, and of the user's folders, where a new header could shadow one.
    pub fn watch(&self, unit: &Unit<'_>) -> Result<()> {
        for name in self.read() {
            let path = unit.resolve(name);
            cargo::watch(&path)?;
            if let Some(parent) = path.parent().filter(|_| unit.split(name).is_some()) {
                cargo::watch(parent)?;
            }
        }
        folders_from_environment().iter().try_for_each(|folder| cargo::watch(Path::new(folder)))
    }
}
