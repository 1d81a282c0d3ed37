//! What reaches the driver, as a fake one records it. These tests need no GPU, and add to those that do.

#![cfg(target_os = "linux")]

/// Launches a kernel on the fake driver.
macro_rules! launch {
    ($kernel:expr, $($argument:expr),*) => {
        // SAFETY: the fake driver runs no kernel.
        unsafe { $kernel.launch($($argument),*) }
    };
}

mod fake;
mod families;
mod identity;
mod launches;
mod lookups;
mod ordering;
mod variables;
