//! The stage layer: one module for each stage on the way from a source to fatbin entries.
//!
//! A stage is a blocking function from named inputs to named outputs. It knows nothing of the other files or architectures
//! of the build, nor of when it runs. The product layer composes the stages, and runs each as a job.
//!
//! | Stage | From | To |
//! |---|---|---|
//! | [`preprocess`] | a `.cu` file and its options | its text for one architecture |
//! | [`front_end`] | a text | PTX or LTO-IR, and the lowered C |
//! | [`edit`] | a text, and the last build's | what has changed |
//! | [`translate`] | a text | the front end's result, or the last build's if nothing has changed |
//! | [`incremental`] | a text | the same, after compiling only the kernels that have changed |
//! | [`interface`] | the lowered C | the kernels, variables and types |
//! | [`merge`] | the PTX of files that share nothing | one PTX module |
//! | [`assemble`] | PTX | a cubin |
//! | [`link`] | relocatable cubins or LTO-IR | one cubin, or one PTX |
//! | [`pack`] | a cubin or PTX | a fatbin entry |
//! | [`host`] | a library's source | its host code as plain C++, and an object of that |
//! | [`exports`] | an object with debug information | the host functions and their types |

pub mod assemble;
pub mod code_args;
pub mod edit;
pub mod exports;
pub mod front_end;
pub mod host;
pub mod incremental;
pub mod interface;
pub mod link;
pub mod merge;
pub mod pack;
pub mod preprocess;
pub mod translate;
