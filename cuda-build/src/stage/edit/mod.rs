//! Says what an edit has changed in a text's code: nothing, some kernels, or everything.
//!
//! An ordinary build acts only on [`Change::Nothing`]. An incremental one also compiles only the kernels that have changed.

mod baseline;
mod change;
mod doubt;
mod graph;
mod lowered;
mod survey;

pub use baseline::{Baseline, Shelf};
pub use change::{Change, Surveys};
pub use doubt::Doubt;
pub use lowered::{lowered_digest, writable_local_statics};
pub use survey::{LoweredSurvey, Survey};
