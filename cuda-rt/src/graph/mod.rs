//! Graphs that need no `unsafe`.

mod executable;
mod holdings;
mod kept;
mod recorder;
mod replay;

pub use kept::{Kept, KeptView, Memory};
pub use recorder::Recorder;
pub use replay::Graph;
