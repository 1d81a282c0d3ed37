//! The entry layer holds the three ways in: the builder, the tables in `Cargo.toml` and the `cargo fatbin` command.
//!
//! What the user wrote comes in. It is turned into plans, which go to the product layer.

pub mod builder;
pub mod cargo_toml;
#[cfg(feature = "cli")]
pub mod cli;
mod exit;
pub mod products;
