//! Reads the nvcc flags that the environment sets for all of a machine's builds.
//!
//! A flag that we cannot use is skipped with a warning, so that it never stops our build.

use super::forwarded::Named;
use super::nvcc_options::Argument;
use crate::base::error::Result;
use crate::base::words::{self, Invocation};
use crate::base::{cargo, env, watch};
use std::path::PathBuf;

/// The flags that ask for link-time optimisation.
pub const LTO: &[&str] = &["-dlto", "--dlink-time-opt", "-lto", "--lto"];

/// It gives the user's own crates line information. `cuda-rt` reads it too.
pub const DEBUG_VARIABLE: &str = "CUDA_KERNEL_DEBUG";

#[derive(Clone, Default)]
pub struct EnvironmentFlags {
    /// Those that go before the crate's.
    pub before: Vec<String>,
    /// Those that go after the crate's.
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
        let prepended = flags.usable_in_variable("NVCC_PREPEND_FLAGS", unfit);
        flags.before.extend(prepended);
        flags.after = flags.usable_in_variable("NVCC_APPEND_FLAGS", unfit);
        // A dependency could take hours to compile again, so it does not even watch the variable.
        if !env::is_downloaded_crate() && env::var(DEBUG_VARIABLE).is_some_and(|value| !env::is_off(&value)) {
            flags.after.push("-lineinfo".to_owned());
        }
        flags
    }

    fn usable_in_variable(&mut self, variable: &str, unfit: &[&str]) -> Vec<String> {
        let value = env::var(variable).unwrap_or_default();
        self.usable(variable, words::split(&value), unfit)
    }

    /// The words that can be passed on to nvcc. The folders of `-L` are noted instead.
    fn usable(&mut self, variable: &str, words: Vec<String>, unfit: &[&str]) -> Vec<String> {
        let mut usable = Vec::new();
        // Files that cannot be read stay in the words, and are reported with the input that has them.
        let mut words = with_files_read(words.clone(), &mut Named::default(), 0).unwrap_or(words).into_iter();
        while let Some(word) = words.next() {
            let argument = Argument::parse(&word);
            let value = if argument.takes_next() { words.next() } else { None };
            if matches!(argument.option, "-L" | "--library-path") {
                let folders = argument.attached.or(value.as_deref()).unwrap_or_default();
                self.library_folders.extend(folders.split(',').map(|folder| env::crate_root().join(folder)));
            } else if let Some(reason) = reason_to_skip(&argument, unfit) {
                let flag = format!("{word} {}", value.unwrap_or_default());
                cargo::warn(&format!("the flag `{}` in {variable} is skipped: {reason}", flag.trim_end()));
            } else {
                usable.push(word);
                usable.extend(value);
            }
        }
        usable
    }
}

fn reason_to_skip(argument: &Argument<'_>, unfit: &[&str]) -> Option<&'static str> {
    if let Some(refusal) = argument.refusal() {
        return Some(refusal.remedy);
    }
    unfit.contains(&argument.option).then_some("this kind of build cannot have it")
}

/// The words, with those of each `--options-file` in its place.
fn with_files_read(words: Vec<String>, named: &mut Named, depth: usize) -> Result<Vec<String>> {
    let mut expanded = Vec::new();
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let argument = Argument::parse(&word);
        if !matches!(argument.option, "-optf" | "--options-file") {
            let value = if argument.takes_next() { words.next() } else { None };
            expanded.push(word);
            expanded.extend(value);
            continue;
        }
        let file = argument.attached.map(str::to_owned).or_else(|| words.next()).unwrap_or_default();
        watch::path(&env::crate_root().join(&file))?;
        expanded.extend(with_files_read(named.read_options(&file, depth)?, named, depth + 1)?);
    }
    Ok(expanded)
}
