//! Queues a kernel on a stream, or calls a host function that does.
//!
//! Each argument becomes a [`Slot`]. The buffers among them are lent one inside the other (`buffer`), so that each can order
//! the work in the middle, which is the driver's launch (`queue`) or the host function (`host_call`).

mod arg;
mod buffer;
mod checked;
mod config;
mod failure;
mod host_arg;
mod host_call;
mod kernel;
mod queue;

pub use arg::Arg;
#[cfg(feature = "cudarc")]
pub use buffer::Call;
pub use buffer::{Buffer, Slot, Work};
pub use config::{Dim3, LaunchConfig};
pub use failure::{DeviceModule, HostFunction, Outcome, left_out};
pub use host_arg::{Host, HostArg};
pub use host_call::{Callee, Guard, call_host, call_host_with_status};
pub use kernel::{Args, Kernel};
#[cfg(feature = "cudarc")]
pub use queue::IS_CAPTURING;
