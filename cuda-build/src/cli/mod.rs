//! The `cargo fatbin` command.

mod cache;
mod contents;
mod doctor;
mod extract;
mod inspect;
mod prepare;
mod table;

use crate::error::{Error, Result};
use clap::{Parser, Subcommand};
use std::io::{self, Write};
use std::process::ExitCode;

/// Inspects CUDA binaries, and looks after cuda-build's toolkit, cache and prepared bundles.
#[derive(Parser)]
#[command(name = "cargo-fatbin", bin_name = "cargo fatbin", version)]
#[command(after_help = "Exit status: 0 on success, 1 on failure, 2 for wrong usage.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Report as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List the images and kernels in a fatbin, cubin, PTX file, object, library or executable
    Inspect(inspect::Options),
    /// Write each image in a file to a file of its own
    Extract(extract::Options),
    /// Show what a build would use, and compile a trial kernel
    Doctor,
    /// Show or clean the cache
    Cache(cache::Options),
    /// Build a crate's bundles in advance, so that its users need no toolkit
    Prepare(prepare::Options),
}

/// Standard output, in the form that was asked for.
struct Report {
    json: bool,
    out: io::BufWriter<io::Stdout>,
}

impl Report {
    fn text(&mut self, text: impl std::fmt::Display) -> Result<()> {
        self.check(|out| write!(out, "{text}"))
    }

    /// Writes one of the two forms, and a line end.
    fn either(&mut self, json: serde_json::Value, text: impl std::fmt::Display) -> Result<()> {
        if self.json { self.text(format_args!("{json:#}\n")) } else { self.text(format_args!("{text}\n")) }
    }

    fn check(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        match write(&mut self.out) {
            // The reader, such as `head`, has all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
            other => other.map_err(|error| Error::new(format!("cannot write the report: {error}"))),
        }
    }
}

/// Runs the command with this process's arguments.
pub fn main() -> ExitCode {
    // Cargo passes the subcommand's name first.
    let args = std::env::args_os().enumerate().filter(|(index, arg)| *index != 1 || arg != "fatbin");
    let Arguments { command, json } = Arguments::parse_from(args.map(|(_, arg)| arg));
    crate::cargo::silence();
    let mut report = Report { json, out: io::BufWriter::new(io::stdout()) };
    let result = match command {
        Command::Inspect(options) => inspect::run(&options, &mut report),
        Command::Extract(options) => extract::run(&options, &mut report),
        Command::Doctor => doctor::run(&mut report),
        Command::Cache(options) => cache::run(&options, &mut report),
        Command::Prepare(options) => prepare::run(&options, &mut report),
    };
    match report.check(|out| out.flush()).and(result) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
