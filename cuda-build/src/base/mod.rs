//! The bottom layer holds what every other layer needs: errors, the environment, files, and the lines that the build
//! script prints for Cargo. It imports nothing from the rest of the crate.

pub mod cargo;
pub mod cargo_run;
pub mod env;
pub mod error;
pub mod files;
pub mod home;
#[cfg(test)]
pub mod seeded;
pub mod size;
pub mod spliced;
pub mod sync;
pub mod watch;
pub mod words;
