//! The libraries whose host functions the tests call.

cuda_rt::include_library!(pub mod ops);
cuda_rt::include_library!(pub mod unfit);
cuda_rt::include_library!(pub mod linked);
cuda_rt::include_library!(pub mod linked_at_load);
cuda_rt::include_library!(pub mod optimised);
cuda_rt::include_library!(pub mod nested);

include!("values.rs");
