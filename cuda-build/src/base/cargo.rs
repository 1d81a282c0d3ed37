//! Prints the `cargo::` lines through which a build script talks to Cargo.
//!
//! A warning, or a directive that is not about linking, is printed only once in a process.

use crate::base::error::{Error, Result, bail};
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

static SILENT: AtomicBool = AtomicBool::new(false);

/// Stops directives, and sends warnings to standard error, for a caller that is no build script.
#[cfg(feature = "cli")]
pub fn silence() {
    SILENT.store(true, Ordering::Relaxed);
}

/// Whether this process has not yet said `text`.
pub fn is_new(text: &str) -> bool {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    SAID.lock().unwrap_or_else(PoisonError::into_inner).insert(text.to_owned())
}

fn say(line: &str) {
    if !SILENT.load(Ordering::Relaxed) && is_new(line) {
        println!("cargo::{line}");
    }
}

/// Emits `cargo::key=value`, once.
pub fn directive(key: &str, value: &str) -> Result<()> {
    if value.contains(['\n', '\r']) {
        bail!("cannot pass {value:?} to Cargo, because it has a line break; rename the file or folder");
    }
    say(&format!("{key}={value}"));
    Ok(())
}

/// Has the program linked with a library. It is said again each time, because GNU ld needs a library after its last user.
pub fn link_library(library: &str) {
    if !SILENT.load(Ordering::Relaxed) {
        print!("{}", each_line("rustc-link-lib", library));
    }
}

pub fn watch_variable(name: &str) {
    say(&format!("rerun-if-env-changed={name}"));
}

/// The path as text, which is all that Cargo and a C++ `#include` can take.
pub fn path_as_str(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| Error::new(format!("the path {} is not UTF-8; rename it", path.display())))
}

/// Shows a warning, unless this process has shown the same one.
pub fn warn(message: &str) {
    if !is_new(message) {
        return;
    }
    if SILENT.load(Ordering::Relaxed) {
        eprintln!("warning: {message}");
    } else {
        print!("{}", each_line("warning", message));
    }
}

/// A `cargo::key=` line for each line of the message, because Cargo reads one line at a time.
fn each_line(key: &str, message: &str) -> String {
    let lines = message.split(['\n', '\r']).filter(|line| !line.is_empty());
    lines.map(|line| format!("cargo::{key}={line}\n")).collect()
}

/// Makes Cargo fail the build with `message`, once the script has ended.
pub fn fail(message: &str) {
    print!("{}", each_line("error", message));
}
