//! The entry layer: the three ways in. Each turns what the user wrote into plans, and hands those to the product layer.

pub mod builder;
pub mod cargo_toml;
#[cfg(feature = "cli")]
pub mod cli;
mod exit;
