//! Two GEMMs through CUTLASS's device API.

#![deny(warnings, missing_docs)]

cuda_rt::include_library!(pub mod gemms);
