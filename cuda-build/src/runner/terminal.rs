//! Shows a line of text to the person who waits for the build.
//!
//! Cargo hides a build script's output, so the line goes straight to the terminal.

use crate::base::env;
use std::{fs::File, io::Write};

/// Shows a line in Cargo's style, if there is a terminal and `CUDA_BUILD_PROGRESS` is not `off`.
pub fn show(verb: &str, text: &str) {
    // Not watched: it does not change the result.
    if env::unwatched("CUDA_BUILD_PROGRESS").is_some_and(|value| env::is_off(&value)) {
        return;
    }
    let Ok(mut terminal) = File::options().write(true).open("/dev/tty") else { return };
    let text = text.replace(char::is_control, "?");
    let line = if env::unwatched("TERM").is_none_or(|term| term == "dumb") {
        format!("{verb:>12} {text}\n")
    } else {
        // Cargo's bar is on the cursor's line. For each row, make room below it, insert a row above it and go back.
        let chars: Vec<char> = format!("{verb:>12} {text}").chars().collect();
        chars.chunks(79).map(|row| format!("\n\x1b[A\x1b[L\r{}\r\x1b[B", String::from_iter(row))).collect()
    };
    let _ = terminal.write_all(line.as_bytes());
}
