//! The product layer: composes the stages into a bundle or a static library, and tells Cargo and the macros of the result.
//!
//! Plans come in as a [`batch`], and files in `OUT_DIR` go out. Both products start from a [`recipe`] and run in a [`pipeline`]. A
//! [`bundle`] sends each architecture through the [`device`] stages. A [`library`] does that for each source, beside the host stages.

mod api;
mod artifacts;
pub mod batch;
mod bundle;
pub mod compile_commands;
mod device;
mod library;
mod names;
mod nearer;
mod output;
mod pipeline;
pub mod prepared;
mod recipe;
pub mod resolve;
mod search;
mod snapshot;
mod watcher;
