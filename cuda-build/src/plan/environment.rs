//! The nvcc flags that the environment sets for all of a machine's builds. One that we cannot use never stops ours.

use super::forwarded::Named;
use super::nvcc_options::{Argument, is_one_of};
use crate::base::words::{self, Invocation};
use crate::base::{cargo, env, watch};
use std::path::PathBuf;

/// The flags that ask for link-time optimisation.
pub const LTO: &str = "-dlto --dlink-time-opt -lto --lto";
/// The flags that ask for relocatable code.
pub const RELOCATABLE: &str = "-rdc --relocatable-device-code -dc --device-c";

#[derive(Clone, Default)]
pub struct EnvironmentFlags {
    /// Those that go before the crate's.
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// The folders that `-L` names, where the CUDA runtime may be.
    pub library_folders: Vec<PathBuf>,
}

impl EnvironmentFlags {
    /// Reads the variables. Flags that choose targets or outputs, and those in `unfit`, are skipped with a warning.
    pub fn read(unfit: &[&str]) -> Self {
        let mut flags = Self::default();
        let setting = ["NVCC", "CUDACXX"].into_iter().find_map(|name| Some((name, env::var(name)?)));
        if let Some((name, value)) = setting {
            flags.before = flags.usable(name, Invocation::of_nvcc(&value).args, unfit);
        }
        let [before, after] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"]
            .map(|name| flags.usable(name, words::split(&env::var(name).unwrap_or_default()), unfit));
        flags.before.extend(before);
        flags.after = after;
        flags
    }

    fn usable(&mut self, variable: &str, words: Vec<String>, unfit: &[&str]) -> Vec<String> {
        let mut usable = Vec::new();
        let mut words = with_files_read(words, 0).into_iter();
        while let Some(word) = words.next() {
            let argument = Argument::parse(&word);
            let next = argument.takes_next().then(|| words.next()).flatten();
            let is_unfit = unfit.iter().any(|options| is_one_of(options, argument.option));
            let reason = match argument.refusal() {
                Some(_) if matches!(argument.option, "-L" | "--library-path") => {
                    let folders = argument.attached.or(next.as_deref()).unwrap_or_default().split(',');
                    self.library_folders.extend(folders.map(|folder| env::crate_root().join(folder)));
                    continue;
                }
                Some(refusal) => refusal.remedy,
                None if is_unfit => "this kind of build cannot have it",
                None => {
                    usable.extend([Some(word), next].into_iter().flatten());
                    continue;
                }
            };
            let flag = format!("{word} {}", next.unwrap_or_default());
            cargo::warn(&format!("the flag `{}` in {variable} is skipped: {reason}", flag.trim_end()));
        }
        usable
    }
}

/// The words, with those of each `--options-file` in its place. One that cannot be read stays, and is reported later.
fn with_files_read(words: Vec<String>, depth: usize) -> Vec<String> {
    let mut expanded = Vec::new();
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let argument = Argument::parse(&word);
        if !matches!(argument.option, "-optf" | "--options-file") {
            let value = argument.takes_next().then(|| words.next()).flatten();
            expanded.extend([Some(word), value].into_iter().flatten());
            continue;
        }
        let file = argument.attached.map(str::to_owned).or_else(|| words.next()).unwrap_or_default();
        let read =
            watch::path(&env::crate_root().join(&file)).and_then(|()| Named::default().read_options(&file, depth));
        match read {
            Ok(words) => expanded.extend(with_files_read(words, depth + 1)),
            Err(_) => expanded.push(format!("--options-file={file}")),
        }
    }
    expanded
}
