//! Reads and writes the code that a crate's author built in advance, so that its users need no toolkit.
//!
//! On the author's side, [`Staging`] makes a [`configuration`] of what was just compiled. On a user's, [`choose`] finds one that fits
//! the plan, the sources and the machine, [`obtain`] gets its pieces, and [`assembly`] writes the product.

pub mod assembly;
mod check;
mod choice;
pub mod configuration;
pub mod coverage;
pub mod folder;
mod format;
mod format_1;
mod format_2;
mod matching;
mod needs;
mod options;
mod origin;
mod packing;
mod pieces;
pub mod preparation;
mod shadows;
mod staging;
mod stored_sources;
mod tree;

pub use check::check;
pub use choice::{Chosen, MODE_VARIABLE, Mode, Prepared, Signatures, Unusable, choose, note_told_to_script};
pub use matching::archs_of;
pub use pieces::{Obtained, obtain};
pub use preparation::{Preparation, host_options, request};
pub use staging::Staging;

/// Reads a configuration and a URL, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let _ = crate::runner::fetch::Url::parse(&String::from_utf8_lossy(bytes)).map(|url| url.to_string());

    let Ok(configuration) = configuration::Configuration::parse(bytes) else { return };
    let archs = crate::plan::ArchOptions { own: Some("86;90a;80-virtual".to_owned()), default: None };
    let _ = coverage::Coverage::of(&configuration, &crate::toolkit::archs::Request::declared(&archs).unwrap());
    let again = configuration::Configuration::parse(configuration.to_json().as_bytes()).unwrap();
    assert_eq!(again.file_name(), configuration.file_name());
}
