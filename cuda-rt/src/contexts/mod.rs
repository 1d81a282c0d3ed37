//! The driver's contexts, and what their GPUs can do.

mod gpu;
mod handle;
mod primary;

pub use gpu::Gpu;
pub use handle::{Context, InContext, Owner, bind, current};

pub use primary::find_gpu;
