//! The runner layer: runs a command once, and decides when. It knows nothing of CUDA.
//!
//! A [`Step`] describes one command with its input and output files. The [`Runner`] gives its outputs, from the cache or by
//! running it in a scratch folder. The [`Scheduler`] starts the jobs that do so, within Cargo's limit, and [`memory`] holds
//! a step back while there is no room for it. [`fetch`] gets files that are pinned by their hashes.

pub mod cache;
mod demand;
pub mod fetch;
mod job;
mod machine;
mod memory;
mod run;
mod scheduler;
mod scratch;
mod seat;
mod served;
mod step;
pub mod terminal;
mod tokens;
mod trace;
mod transcript;

pub use demand::Demand;
pub use job::{Job, all, both};
pub use machine::Machine;
pub use memory::Appetite;
#[cfg(fuzzing)]
pub use memory::fuzz;
pub use run::Runner;
pub use scheduler::Scheduler;
#[cfg(feature = "cli")]
pub use scratch::Scratch;
pub use scratch::{Spilled, Workspace};
pub use served::Served;
pub use step::{Alias, Content, InputFile, Outputs, Program, Step, Subject, Threads};
pub use tokens::limit as local_jobs;
