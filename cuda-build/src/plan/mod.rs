//! The plan layer: what the user asked for, as checked plain data.
//!
//! Nothing here needs a toolkit, so a prepared bundle can be compared with a plan where there is none.

mod defines;
mod environment;
mod exports;
mod flags;
mod folder;
mod forwarded;
mod host_options;
mod input;
mod instances;
mod kind;
mod nvcc_options;
mod options;
pub mod pattern;
mod planning;
mod range;
pub mod repository;
mod selection;
mod source;

pub use defines::{Define, header as defines_header};
#[cfg(feature = "cli")]
pub use environment::DEBUG_VARIABLE;
#[cfg(feature = "cli")]
pub use environment::EnvironmentFlags;
pub use exports::Export;
pub use flags::{Flags, Include, PreInclude};
pub use folder::{FileInFolder, Folder};
pub use forwarded::{Named as NamedPaths, ROOT_LINK};
pub use host_options::{HostOptions, StandardLibrary};
pub use input::Input;
pub use instances::Instance;
pub use options::{ArchOptions, BundleOptions, Compression, Cudart, FastCompile};
pub use planning::{PREPARE_VARIABLE, Plan, ProductKind, Settings, each, library, one};
pub use selection::Named;
pub use source::{InputKind, Source, owned_choices};

/// Splits flags, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(text: &str) {
    for word in crate::base::words::split(text).into_iter().chain(crate::base::words::split_file(text)) {
        nvcc_options::Argument::parse(&word).takes_next();
        crate::base::words::for_host(&word);
    }
    if let Ok(defines) = Define::parse_list(text) {
        let lines = defines_header(&defines).lines().count();
        assert_eq!(lines, 2 * defines.len(), "a definition must not reach into another line");
    }
}
