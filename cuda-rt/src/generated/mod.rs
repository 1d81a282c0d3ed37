//! What the code that the macros generate calls.

pub mod contract;
pub mod declared;
pub mod expansion;
pub mod family;
pub mod gpu_test;
pub mod imports;
