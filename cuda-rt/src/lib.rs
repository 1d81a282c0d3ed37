//! Loads the CUDA kernels that `cuda-build` compiled, and launches them with checked types.
//!
//! [`include_fatbin!`] gives a handle for every kernel of a bundle, and [`cuda_kernel`] declares one by hand.
//! [`include_library!`] and [`cuda_library`] do the same for host functions that launch kernels themselves. Nothing here
//! panics for want of a driver or a GPU.
//!
//! With the default features, contexts, streams and buffers are those of cudarc. Without them this crate needs only the driver,
//! and works on a [`RawStream`] and bare addresses, or on any runtime's [`Stream`] and [`Buffer`].
//!
//! A kernel can also be found by a name that is made at run time:
//!
//! ```no_run
//! use cuda_rt::{Bundle, ConstPtr, LaunchConfig, MutPtr};
//!
//! fn run(math: &Bundle) -> cuda_rt::Result<Vec<f32>> {
//!     let ctx = cuda_rt::context(0)?;
//!     let stream = ctx.default_stream();
//!     let x = stream.clone_htod(&[1.0f32; 64])?;
//!     let mut y = stream.alloc_zeros::<f32>(64)?;
//!     let saxpy = math.kernel::<(usize, f32, ConstPtr<f32>, MutPtr<f32>)>(&ctx, "saxpy")?;
//!     // SAFETY: both buffers hold the 64 elements that the kernel touches.
//!     unsafe { saxpy.launch(&stream, LaunchConfig::elements(64), (64, 2.0, &x, &mut y))? };
//!     Ok(stream.clone_dtoh(&y)?)
//! }
//! ```

mod bundle;
mod contexts;
mod driver;
mod error;
#[cfg(feature = "cudarc")]
mod for_cudarc;
mod function;
mod generated;
mod global;
mod graph;
mod launch;
mod layout;
mod linker;
mod load;
mod order;
mod stream;
mod sync;
pub mod sys;
mod types;

pub use bundle::{Bundle, LoadTarget};
pub use contexts::InContext;
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "cudarc")]
pub use for_cudarc::{capture, context};
pub use function::{Attributes, BlockSize, CachePreference, Carveout, Function};
pub use generated::contract::BufferArg;
pub use generated::family::InFamily;
pub use global::Global;
pub use graph::{Graph, Kept, KeptView, Memory, Recorder};
pub use launch::{Arg, Args, Buffer, Dim3, Host, HostArg, Kernel, LaunchConfig, TensorMap, Work};
pub use layout::Layout;
pub use linker::{InputOptions, Linked, Linker};
pub use load::{CacheMode, JitOptions, LoadOptions, Module, OptLevel};
pub use stream::{RawStream, Stream};
pub use types::{Bf16, ConstPtr, DeviceType, Element, F8E4M3, F8E5M2, F16, MutPtr, Signature, Untyped, Void};

pub use cuda_image::{self, FallbackStrategy};
#[cfg(feature = "cudarc")]
pub use cudarc;

// The examples of the macros need a built bundle or library, which this crate's doctests lack. The tests crate compiles them.
#[cfg_attr(not(doctest), doc = include_str!("cuda_kernel.md"))]
pub use cuda_macros::cuda_kernel;

#[cfg_attr(not(doctest), doc = include_str!("cuda_library.md"))]
pub use cuda_macros::cuda_library;

pub use cuda_macros::{Layout, gpu_test};

/// Embeds a bundle that the build script compiled.
///
/// | Form | Gives |
/// |---|---|
/// | `include_fatbin!(pub mod math)` | a module with a handle for each kernel and variable, their types, and `BUNDLE` |
/// | `include_fatbin!(mod m = "math")` | the same under another name |
/// | `include_fatbin!(mod m { use super::a::Point; })` | the same, with that type in place of the generated `Point` |
/// | `include_fatbin!("math")` | the `&'static` [`Bundle`] |
///
/// However often a bundle is named, its bytes are in the binary once and it is one module in each context.
///
#[cfg_attr(not(doctest), doc = include_str!("include_fatbin.md"))]
#[macro_export]
macro_rules! include_fatbin {
    ($($input:tt)*) => {
        $crate::__private::include_fatbin! { $crate; $($input)* }
    };
}

/// Gives a typed function for each host function of a library that the build script compiled with `compile_static`.
///
/// | Form | Gives |
/// |---|---|
/// | `include_library!(pub mod ops)` | a module with the functions, their types, and `raw` with their C declarations |
/// | `include_library!(mod m = "ops")` | the same under another name |
/// | `include_library!(mod m { use super::a::Shape; })` | the same, with that type in place of the generated `Shape` |
///
#[cfg_attr(not(doctest), doc = include_str!("include_library.md"))]
#[macro_export]
macro_rules! include_library {
    ($($input:tt)*) => {
        $crate::__private::include_library! { $crate; $($input)* }
    };
}

/// What generated code uses. Not public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::bundle::Storage;
    pub use crate::generated::contract::{
        Operand, address, buffer_slot, div_ceil, is_aligned, no_size, size, unmet, vouch,
    };
    pub use crate::generated::declared::{HostHandle, HostTarget, KernelHandle, KernelTarget};
    pub use crate::generated::expansion::*;
    pub use crate::generated::family::{Family, Instance, Member};
    pub use crate::generated::gpu_test::gpu_test;
    pub use crate::generated::imports::*;
    pub use crate::launch::{AnyTensor, TensorElement};
    pub use crate::launch::{
        Callee, DeviceModule, Guard, HostFunction, Outcome, Slot, call_host, call_host_with_status, left_out,
    };
    pub use crate::types::{Shape, Values};
    pub use cuda_macros::{include_fatbin, include_library};

    /// What the checks of layouts use.
    pub mod layout {
        pub use crate::layout::*;
    }
}
