//! Writes what a subcommand has found to standard output, as text or as JSON.

use crate::base::error::{Error, Result};
use std::io::{self, Write};

/// Standard output, in the form that was asked for.
pub struct Report {
    pub json: bool,
    out: io::BufWriter<io::Stdout>,
}

impl Report {
    pub fn new(json: bool) -> Self {
        Self { json, out: io::BufWriter::new(io::stdout()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.write_with(|out| out.flush())
    }

    pub fn text(&mut self, text: impl std::fmt::Display) -> Result<()> {
        self.write_with(|out| write!(out, "{text}"))
    }

    /// Writes one of the two forms, and a line end.
    pub fn either(&mut self, json: serde_json::Value, text: impl std::fmt::Display) -> Result<()> {
        if self.json { self.text(format_args!("{json:#}\n")) } else { self.text(format_args!("{text}\n")) }
    }

    fn write_with(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        match write(&mut self.out) {
            // The reader, such as `head`, has all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
            other => other.map_err(|error| Error::new(format!("cannot write the report: {error}"))),
        }
    }
}
