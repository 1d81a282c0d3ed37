//! Keeps a crate's folder of prepared code, by what its build script has answered.

use crate::base::error::{Error, Result, bail};
use crate::base::files::update;
use crate::product::prepared::configuration::{Configuration, PIECES};
use crate::product::prepared::folder;
use crate::product::prepared::preparation::{ANSWER, Answer};
use crate::runner::fetch::{Hash, Pin};
use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// The folder `cuda-prepared` of a crate.
pub struct Shelf {
    /// Its path.
    pub folder: PathBuf,
}

/// Where the pieces go.
pub enum Destination {
    /// They stay in the crate.
    Crate,
    /// They are uploaded.
    Server {
        /// Where to.
        url: String,
        /// Where from.
        folder: PathBuf,
    },
}

impl Shelf {
    /// Takes in the configurations that a build script has left in `results`, and gives the names of their files.
    pub fn stock(&self, results: &Path, destination: &Destination) -> Result<Vec<String>> {
        let answers = answers_in(results, destination)?;
        let (url, pieces) = match destination {
            Destination::Crate => (None, self.folder.join(PIECES)),
            Destination::Server { url, folder } => (Some(url.clone()), folder.clone()),
        };
        let mut files = Vec::new();
        for Answer { files: own, replaced, .. } in answers {
            for file in own {
                let mut configuration = Configuration { url: url.clone(), ..folder::read(results, &file)? };
                for pin in configuration.pins_mut() {
                    let path = results.join(pin.file_name());
                    let bytes = fs::read(&path).map_err(Error::io("read", &path))?;
                    pin.sha256 = Some(Hash::of_sha256(ring::digest::digest(&ring::digest::SHA256, &bytes)));
                    update(&pieces.join(pin.file_name()), &bytes)?;
                }
                update(&self.folder.join(&file), configuration.to_json().as_bytes())?;
                files.push(file);
            }
            self.remove_configurations(&replaced)?;
        }
        if url.is_none() && !files.is_empty() {
            self.mark_pieces_as_binary()?;
        }
        self.remove_unused_pieces()?;
        Ok(files)
    }

    /// The files that a build script has found to be up to date. Their pieces must be where `destination` says, if it names a server.
    pub(super) fn check(&self, results: &Path, destination: &Destination) -> Result<Vec<String>> {
        let files = Vec::from_iter(answers_in(results, destination)?.into_iter().flat_map(|answer| answer.files));
        let Destination::Server { url, folder: pieces } = destination else { return Ok(files) };
        for file in &files {
            let configuration = folder::read(&self.folder, file)?;
            if configuration.url.as_ref() != Some(url) {
                bail!("{file} is not prepared for {url}; run `cargo fatbin prepare` with that --url");
            }
            let is_there = |pin: &Pin| {
                File::open(pieces.join(pin.file_name())).and_then(|file| pin.matches(&file)).unwrap_or(false)
            };
            if let Some(pin) = configuration.pins(&configuration.archs()).iter().find(|pin| !is_there(pin)) {
                bail!(
                    "{} lacks the piece {} of {file}; run `cargo fatbin prepare` with that --out",
                    pieces.display(),
                    pin.file_name()
                );
            }
        }
        Ok(files)
    }

    pub(super) fn others_than(&self, files: &[String]) -> Vec<String> {
        folder::file_names(&self.folder).into_iter().filter(|file| !files.contains(file)).collect()
    }

    /// Removes configurations, and the pieces that only they have.
    pub(super) fn remove(&self, files: &[String]) -> Result<()> {
        self.remove_configurations(files)?;
        self.remove_unused_pieces()
    }

    fn remove_configurations(&self, files: &[String]) -> Result<()> {
        let names = files.iter().flat_map(|file| folder::whole_fatbin(file).into_iter().chain([file.clone()]));
        let mut paths = names.map(|name| self.folder.join(name)).filter(|path| path.exists());
        paths.try_for_each(|path| fs::remove_file(&path).map_err(Error::io("remove", &path)))
    }

    fn remove_unused_pieces(&self) -> Result<()> {
        let mut used = HashSet::new();
        for file in folder::file_names(&self.folder).iter().filter(|file| folder::whole_fatbin(file).is_none()) {
            // One that cannot be read, as after a merge with a conflict, may need any of them.
            let Ok(configuration) = folder::read(&self.folder, file) else { return Ok(()) };
            if configuration.url.is_none() {
                used.extend(configuration.pins(&configuration.archs()).iter().map(Pin::file_name));
            }
        }
        for entry in fs::read_dir(self.folder.join(PIECES)).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !used.contains(&name) && Hash::try_from(name).is_ok() {
                fs::remove_file(entry.path()).map_err(Error::io("remove", &entry.path()))?;
            }
        }
        Ok(())
    }

    /// Keeps git from converting the line ends in a piece. The rule goes first, so that the user's own hold over it.
    fn mark_pieces_as_binary(&self) -> Result<()> {
        let path = self.folder.join(".gitattributes");
        let rules =
            if path.exists() { fs::read_to_string(&path).map_err(Error::io("read", &path))? } else { String::new() };
        let (rules, pattern) = (rules.trim_start_matches('\u{feff}'), format!("{PIECES}/*"));
        if rules.lines().any(|rule| rule.split_whitespace().next() == Some(&pattern)) {
            return Ok(());
        }
        update(&path, format!("{pattern} binary\n{rules}").as_bytes())
    }
}

fn answers_in(results: &Path, destination: &Destination) -> Result<Vec<Answer>> {
    let entries = fs::read_dir(results).map_err(Error::io("read", results))?.flatten();
    let mut paths = Vec::from_iter(
        entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|end| end == ANSWER)),
    );
    paths.sort();
    let mut answers = Vec::new();
    for path in paths {
        let json = fs::read(&path).map_err(Error::io("read", &path))?;
        let answer: Answer = serde_json::from_slice(&json).map_err(|_| {
            Error::new("the crate has another release of cuda-build; install that one's `cargo fatbin`")
        })?;
        if matches!(destination, Destination::Server { .. }) && !answer.can_download {
            bail!(
                "--url needs cuda-build's feature `download`; add `features = [\"download\"]` to that build dependency"
            );
        }
        answers.push(answer);
    }
    Ok(answers)
}
