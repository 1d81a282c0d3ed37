//! Words the error for one thing that two architectures, or two files, declare differently.

use crate::base::error::Error;
use cuda_image::Arch;

/// Where something was declared.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub arch: Arch,
    /// Empty for code that comes without its source.
    pub source: &'a str,
}

/// One side of a conflict.
pub struct Declaration<'a> {
    pub site: Site<'a>,
    /// The type, layout or signature, as the user is to see it.
    pub text: String,
}

pub fn differs(what: &str, earlier: Declaration<'_>, later: Declaration<'_>) -> Error {
    let is_same_arch = earlier.site.arch == later.site.arch;
    let label = |site: Site<'_>| if is_same_arch { site.source.to_owned() } else { site.arch.to_string() };
    let first = label(earlier.site);
    let second = label(later.site);
    Error::new(format!(
        "{what} differs between {first} and {second}, but Rust gets only one; make both the same, or give them \
         different names\n  {first}: {}\n  {second}: {}",
        earlier.text, later.text
    ))
}
