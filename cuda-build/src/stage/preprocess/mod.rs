//! The preprocess stage: a [`Unit`] comes in, and its [`Text`] for one architecture goes out.
//!
//! Later stages compile this text and not the files, so its hash says all that they depend on. The compiler is asked in
//! every build, because no list of files, flags and variables could tell in advance what it will read.

mod files;
mod full_run;
mod glibc;
mod header_names;
mod outline;
mod own_code;
mod scan;
mod sources;
mod text;
mod unit;
mod wrapper;

pub use files::Files;
pub use header_names::HeaderNames;
pub use own_code::OwnCode;
pub use scan::Scan;
pub use sources::Sources;
pub use text::{Preprocessed, Text, preprocess};
pub use unit::{LibraryMember, Side, Unit, UnitId, UserPath, View, WRAPPER_FILE};
pub use wrapper::instance_symbol;

/// Reads preprocessed text and a source, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    use crate::toolkit::line_markers;
    line_markers::included_files(bytes);
    line_markers::rename_files(bytes, |name| Some(name.to_uppercase()));
    line_markers::remove_working_folder(&mut bytes.to_vec());
    line_markers::keep_only_macros_of(bytes, |name| name.len() % 2 == 0);
    outline::Outline::read(&String::from_utf8_lossy(bytes));
    HeaderNames::in_source(bytes);
    glibc::rename_clashes(&mut bytes.to_vec());
}
