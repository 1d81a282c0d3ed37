//! Gives a [`Unit`]'s [`Text`] for one architecture.
//!
//! Later stages compile this text and not the files, so its hash says all that they depend on. The compiler is asked in
//! every build, because no list of files, flags and variables could tell in advance what it will read.

mod files;
mod full_run;
mod glibc;
mod header_names;
mod marks;
mod other_views;
mod own_code;
mod scan;
mod searches;
mod sources;
mod text;
mod unit;
mod wrapper;

pub use files::Files;
pub use header_names::HeaderNames;
pub use other_views::OtherViews;
pub use own_code::{OwnCode, OwnCodeReader};
pub use searches::Searches;
pub use sources::Sources;
pub use text::{Preprocessed, Text, preprocess};
pub use unit::{LibraryMember, Side, Unit, UnitId, UserPath, View, WRAPPER_FILE};
pub use wrapper::{instance_function, instance_symbol};

/// Reads preprocessed text and a source, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    use crate::toolkit::line_markers;
    line_markers::included_files(bytes);
    line_markers::rename_files(bytes, |name| Some(name.to_uppercase()));
    line_markers::remove_working_folder(&mut bytes.to_vec());
    line_markers::by_file(&line_markers::keep_only_macros_of(bytes, |name| name.len() % 2 == 0));
    marks::Marks::of(bytes);
    HeaderNames::in_source(bytes);
    glibc::rename_clashes(&mut bytes.to_vec());
}
