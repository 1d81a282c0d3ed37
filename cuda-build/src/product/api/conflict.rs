//! The error for one thing that two architectures, or two files, declare differently.

use crate::base::error::Error;
use cuda_image::Arch;

/// Where something was declared.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub arch: Arch,
    /// Empty for code that comes without its source.
    pub source: &'a str,
}

pub fn differs(what: &str, (first, one): (Place<'_>, &str), (second, other): (Place<'_>, &str)) -> Error {
    let [first, second] = match first.arch == second.arch {
        true => [first, second].map(|place| place.source.to_owned()),
        false => [first, second].map(|place| place.arch.to_string()),
    };
    Error::new(format!(
        "{what} differs between {first} and {second}, but Rust gets one type for it; make both the same, or give them \
         different names\n  {first}: {one}\n  {second}: {other}"
    ))
}
