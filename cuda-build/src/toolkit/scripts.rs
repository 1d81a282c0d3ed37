//! Tells Cargo what a script around a compiler reads, such as a variable from which it adds flags.
//!
//! The cache needs none of this, because every build asks the tools what they would do. But Cargo must first run the build.

use crate::base::error::Result;
use crate::base::{cargo, watch};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// What differs between two shells of one user, and so must not rerun a build.
const UNWATCHED: [&str; 6] = ["PATH", "PWD", "OLDPWD", "SHLVL", "LD_LIBRARY_PATH", "OUT_DIR"];

/// The ways in which a shell script can read what its text does not name.
const INDIRECT: [&str; 7] = ["$(", "`", "<", "${!", "eval ", "source ", "\n. "];

/// Does nothing for a program that is no script.
pub fn watch(program: &Path) -> Result<()> {
    let mut pending = vec![program.to_owned()];
    let mut seen = BTreeSet::new();
    while let Some(path) = pending.pop() {
        let Some(text) = script_text(&path).filter(|_| seen.insert(path.clone())) else { continue };
        watch::time_of(&path)?;
        let Reads { variables, paths, is_complete } = Reads::of(&text);
        variables.into_iter().filter(|name| !UNWATCHED.contains(name)).for_each(cargo::watch_variable);
        for named in paths.into_iter().map(PathBuf::from).filter(|named| named.is_file()) {
            watch::time_of(&named)?;
            pending.push(named);
        }
        // Nix's files never change, and its wrappers take their settings from variables that the toolkit watches.
        if !is_complete && !path.canonicalize().is_ok_and(|real| real.starts_with("/nix/store")) {
            watch::rerun_always()?;
        }
    }
    Ok(())
}

fn script_text(path: &Path) -> Option<String> {
    let mut file = File::open(path).ok()?;
    let mut bytes = vec![0; 2];
    file.read_exact(&mut bytes).ok().filter(|()| bytes == b"#!")?;
    file.read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// What a script names.
#[derive(PartialEq, Debug)]
struct Reads<'a> {
    variables: BTreeSet<&'a str>,
    /// Absolute ones.
    paths: BTreeSet<&'a str>,
    /// Whether it can read nothing else.
    is_complete: bool,
}

impl<'a> Reads<'a> {
    fn of(script: &'a str) -> Self {
        let interpreter = script.lines().next().unwrap_or_default();
        let is_shell = interpreter.split(['/', ' ']).any(|word| ["sh", "bash", "dash"].contains(&word.trim_end()));
        let lines = Vec::from_iter(script.lines().map(str::trim).filter(|line| !line.starts_with('#')));

        let after_dollars = lines.iter().flat_map(|line| line.split('$').skip(1));
        let names =
            after_dollars.filter_map(|rest| rest.trim_start_matches('{').split(|c: char| !is_in_name(c)).next());
        let words = lines.iter().flat_map(|line| line.split([' ', '\t', '"', '\'', '=', '@', ';']));
        let code = format!("\n{}", lines.join("\n"));
        Self {
            variables: names.filter(|name| name.starts_with(|c: char| c.is_ascii_alphabetic())).collect(),
            paths: words.filter(|word| word.starts_with('/')).collect(),
            is_complete: is_shell && !INDIRECT.iter().any(|way| code.contains(way)),
        }
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Reads a script, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(text: &str) {
    Reads::of(text);
}

#[test]
fn only_a_plain_shell_script_names_all_that_it_reads() {
    let reads = Reads::of("#!/bin/sh\n# $(not code)\nexec /opt/nvcc ${EXTRA:-} $MORE \"$@\"");
    assert_eq!(reads, Reads { variables: ["EXTRA", "MORE"].into(), paths: ["/opt/nvcc"].into(), is_complete: true });
    for script in ["#!/bin/sh\nnvcc $(cat flags)", "#!/bin/bash\n  . ./settings", "#!/usr/bin/env python3\nmain()"] {
        assert!(!Reads::of(script).is_complete, "{script}");
    }
}
