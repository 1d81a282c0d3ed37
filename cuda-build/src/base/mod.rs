//! The bottom layer: errors, the environment, files, and what the build script says to Cargo.

pub mod cargo;
pub mod env;
pub mod error;
pub mod files;
#[cfg(test)]
pub mod seeded;
pub mod sync;
pub mod watch;
pub mod words;
