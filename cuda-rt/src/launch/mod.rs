//! Queues a kernel on a stream, or calls a host function that does.
//!
//! Each argument becomes a [`Slot`]. The buffers among them are lent one inside the other (`buffer`), so that each can order
//! the work in the middle, which is the driver's launch (`queue`) or the host function (`host_call`). On a graph's recorder the
//! work is written down instead (`recording`).

mod arg;
mod buffer;
mod checked;
mod config;
pub mod debug;
mod failure;
mod host_arg;
mod host_call;
mod kernel;
mod piece;
mod queue;
pub mod recording;
mod tensor_map;
mod tiling;

pub use arg::Arg;
pub use buffer::{AnyTensor, Buffer, Call, KeptPart, Slot, Work};
pub use config::{Dim3, LaunchConfig};
pub use failure::{DeviceModule, HostFunction, Outcome, left_out};
pub use host_arg::{Host, HostArg};
pub use host_call::{Callee, Guard, call_host, call_host_with_status};
pub use kernel::{Args, Kernel};
pub use piece::{Capturer, Piece};
#[cfg(feature = "cudarc")]
pub use queue::IS_CAPTURING;
pub use tensor_map::{TensorElement, TensorMap};
