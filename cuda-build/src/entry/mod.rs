//! The entry layer holds the three ways in: the builder, the tables in `Cargo.toml` and the `cargo fatbin` command.

pub mod builder;
pub mod cargo_toml;
#[cfg(feature = "cli")]
pub mod cli;
mod exit;
pub mod products;
