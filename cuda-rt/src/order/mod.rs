//! Orders work across streams, with the driver's events.

mod event;
mod strays;
mod turns;
mod variables;

pub use event::{Event, join};
pub use strays::{Observer, Strays};
#[cfg(feature = "cudarc")]
pub use turns::{Access, Turns};
pub use variables::{Trust, VariableOrder};
