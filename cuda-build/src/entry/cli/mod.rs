//! The `cargo fatbin` command.

mod cache;
mod compile_commands;
mod contents;
mod doctor;
mod extract;
mod fetch;
mod inspect;
pub mod prepare;
mod report;
mod sanitize;
mod sass;
mod table;
mod tool;
mod workspace;

use clap::{Parser, Subcommand};
use report::Report;
use std::process::ExitCode;

/// Inspects CUDA binaries, and looks after cuda-build's toolkit, cache and prepared code.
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
    /// Build a crate's bundles and libraries in advance, so that its users need no toolkit
    Prepare(prepare::Options),
    /// Download the prepared code of the workspace's dependencies, for a build without a network
    Fetch(fetch::Options),
    /// Show a kernel's machine code, registers and spills
    Sass(sass::Options),
    /// Run `cargo test` or `cargo run` under compute-sanitizer, with line information
    Sanitize(sanitize::Options),
    /// Write compile_commands.json in the workspace's root, for clangd
    CompileCommands(compile_commands::Options),
}

/// Runs the command with this process's arguments.
pub fn main() -> ExitCode {
    // Cargo passes the subcommand's name first.
    let mut args: Vec<_> = std::env::args_os().collect();
    if args.get(1).is_some_and(|arg| arg == "fatbin") {
        args.remove(1);
    }
    let Arguments { command, json } = Arguments::parse_from(args);
    crate::base::cargo::silence();
    let (mut report, mut status) = (Report::new(json), ExitCode::SUCCESS);
    let result = match command {
        Command::Inspect(options) => inspect::run(&options, &mut report),
        Command::Extract(options) => extract::run(&options, &mut report),
        Command::Doctor => doctor::run(&mut report),
        Command::Cache(options) => cache::run(&options, &mut report),
        Command::Prepare(options) => prepare::run(&options, &mut report),
        Command::Fetch(options) => fetch::run(&options, &mut report),
        Command::CompileCommands(options) => compile_commands::run(&options, &mut report),
        Command::Sass(options) => sass::run(&options, &mut report),
        Command::Sanitize(options) => sanitize::run(&options).map(|verdict| status = verdict),
    };
    match report.flush().and(result) {
        Ok(()) => status,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
