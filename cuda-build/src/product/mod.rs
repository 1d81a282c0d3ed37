//! The product layer: composes the stages into a bundle or a static library, and tells Cargo and the macros of the result.
//!
//! A [`batch`] takes its plans through one [`life_cycle`], whatever their [`kinds`]. A [`bundle`] sends each architecture of its
//! [`recipe`] through the [`device`] stages. A [`library`] does that for each source, beside the host stages.

mod api;
mod artifacts;
pub mod batch;
mod bundle;
pub mod compile_commands;
mod device;
mod kinds;
mod library;
mod life_cycle;
mod names;
mod nearer;
mod output;
mod own_codes;
mod pipeline;
pub mod prepared;
mod recipe;
pub mod resolve;
mod search;
mod snapshot;
mod watcher;
