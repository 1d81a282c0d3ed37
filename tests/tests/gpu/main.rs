//! Tests that launch kernels. They need a Hopper GPU, and fail without one: `cargo test --test gpu -- --ignored`.

/// Tests that get the first GPU's context and its default stream, and run one at a time.
macro_rules! gpu_tests {
    ($(fn $name:ident($ctx:pat, $stream:pat) $body:block)*) => {$(
        #[test]
        #[ignore = "needs a Hopper GPU"]
        fn $name() -> cuda_rt::Result<()> {
            // Event tracking, capture and the life of the primary context are shared by the whole process.
            let _turn = crate::TURN.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            let ctx = cuda_rt::context(0)?;
            let ($stream, $ctx) = (ctx.default_stream(), ctx);
            $body;
            Ok(())
        }
    )*};
}

/// Launches a kernel whose test has sized the buffers for it.
macro_rules! launch {
    ($kernel:expr, $($argument:expr),*) => {
        // SAFETY: each test passes buffers of the sizes that its kernel touches.
        unsafe { $kernel.launch($($argument),*) }
    };
}

mod defaults;
mod families;
mod fast;
mod for_cudarc;
mod geometry;
mod graphs;
mod handles;
mod host_calls;
mod incremental;
mod launches;
mod limits;
mod linker;
mod linking;
mod loading;
mod names;
mod ordering;
mod races;
mod raw_streams;
mod types;
mod variables;

use cuda_rt::LaunchConfig;
use cuda_tests::assert_error;

static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// One block of this many threads.
fn threads(count: usize) -> LaunchConfig {
    LaunchConfig::new(1, count)
}
