//! Tells how the user has run Cargo, which Cargo does not tell a build script.
//!
//! On Linux, the command line and the folder of the parent process say so. Elsewhere only variables do.

use super::env;
use std::fs;
use std::path::PathBuf;

/// The commands that link no program, with their short forms.
const CHECKING: [&str; 6] = ["check", "c", "clippy", "doc", "d", "fix"];
/// Cargo's options that can stand before the command, and that take the next word.
const WITH_VALUE: [&str; 4] = ["--color", "--config", "-C", "-Z"];

/// Whether Cargo only checks or documents the code, as for a linter or an editor.
pub fn only_checks() -> bool {
    let is_for_a_tool = ["CLIPPY_ARGS", "RA_RUSTC_WRAPPER"].into_iter().any(env::is_set);
    is_for_a_tool || command(&arguments()).is_some_and(|command| CHECKING.contains(&command))
}

/// Whether Cargo's command line forbids the network.
#[cfg(feature = "download")]
pub fn has_offline_flag() -> bool {
    arguments().iter().take_while(|word| *word != "--").any(|word| word == "--offline" || word == "--frozen")
}

/// The folder that the user is in. A dependency's build script runs in another.
pub fn folder() -> PathBuf {
    let of_cargo = || fs::read_link(parent()?.join("cwd")).ok();
    of_cargo().or_else(|| std::env::current_dir().ok()).unwrap_or_default()
}

/// Cargo's arguments, without its own name.
fn arguments() -> Vec<String> {
    let line = parent().and_then(|parent| fs::read(parent.join("cmdline")).ok()).unwrap_or_default();
    String::from_utf8_lossy(&line).split('\0').skip(1).map(str::to_owned).collect()
}

fn command(arguments: &[String]) -> Option<&str> {
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        if WITH_VALUE.contains(&word) {
            words.next();
        } else if !word.starts_with(['-', '+']) {
            return Some(word);
        }
    }
    None
}

#[cfg(target_os = "linux")]
fn parent() -> Option<PathBuf> {
    env::in_build_script().then(|| format!("/proc/{}", std::os::unix::process::parent_id()).into())
}

#[cfg(not(target_os = "linux"))]
fn parent() -> Option<PathBuf> {
    None
}

#[test]
fn the_command_is_found_after_cargos_own_options() {
    let words = |line: &str| Vec::from_iter(line.split(' ').map(str::to_owned));
    assert_eq!(command(&words("--offline --config check build -p doc")), Some("build"));
    assert_eq!(command(&words("+stable -q check")), Some("check"));
}
