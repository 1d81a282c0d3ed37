//! The reader of PTX, which is NVIDIA's assembly language for a virtual GPU.
//!
//! [`Ptx::parse`] takes PTX text and gives its ISA version, its target, its kernels and the functions that it expects
//! from elsewhere. It reads only directives, and skips the instructions.

mod declarations;
mod tokens;

use crate::bytes::until_nul;
use crate::error::{Error, Result};
use crate::{Arch, CompiledKernel, MAX_ENTRIES, Version};
use tokens::END;
pub use tokens::Tokens;

/// Parsed PTX, borrowed from its text.
#[derive(Clone, Debug)]
pub struct Ptx<'a> {
    text: &'a [u8],
    version: Version,
    arch: Arch,
    kernels: Vec<CompiledKernel<'a>>,
    external_functions: Vec<&'a str>,
}

impl<'a> Ptx<'a> {
    /// Reads PTX, with or without a byte order mark, carriage returns or a trailing NUL.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut tokens = Tokens::new(until_nul(bytes));
        tokens.expect(".version")?;
        let version = tokens.next().parse().map_err(|_| tokens.error("a version such as 8.4"))?;
        tokens.expect(".target")?;
        let arch = tokens.next().parse().map_err(|_| tokens.error("a target such as sm_80"))?;

        let mut kernels = Vec::new();
        let mut external_functions = Vec::new();
        loop {
            match tokens.next() {
                END => break,
                ".entry" => {
                    if kernels.len() == MAX_ENTRIES {
                        return Err(Error::new(format!("the PTX has more than the limit of {MAX_ENTRIES} kernels")));
                    }
                    if let Some(kernel) = declarations::read_kernel(&mut tokens)? {
                        kernels.push(kernel);
                    }
                }
                ".extern" if tokens.eat(".func") => {
                    external_functions.push(declarations::read_function_name(&mut tokens));
                }
                "{" => {
                    // Only a kernel's shared memory is of interest, so this body is merely skipped.
                    declarations::read_body(&mut tokens)?;
                }
                _ => {}
            }
        }
        kernels.sort_by_key(|kernel| kernel.symbol);
        Ok(Self { text: tokens.text(), version, arch, kernels, external_functions })
    }

    /// The text as ptxas and the driver accept it: no byte order mark, CR or NUL, and other non-ASCII bytes, which are
    /// valid only in comments and file names, replaced by `?`.
    pub fn to_ascii(&self) -> Vec<u8> {
        let mut ascii = Vec::with_capacity(self.text.len());
        for &byte in self.text {
            if !byte.is_ascii() {
                ascii.push(b'?');
            } else if byte != b'\r' {
                ascii.push(byte);
            }
        }
        ascii
    }

    /// The ISA version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The target.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// The kernels that it defines, sorted by symbol.
    pub fn kernels(&self) -> &[CompiledKernel<'a>] {
        &self.kernels
    }

    /// The functions that it declares for a linker or the driver to supply.
    pub fn external_functions(&self) -> &[&'a str] {
        &self.external_functions
    }
}

pub(crate) fn is_ptx(bytes: &[u8]) -> bool {
    Tokens::new(bytes).next() == ".version"
}
