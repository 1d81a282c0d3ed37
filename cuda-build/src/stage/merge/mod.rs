//! Makes one module of files that share nothing, so that each kernel keeps the instructions that it has in its file alone.
//!
//! A link would need relocatable code, which is slower. So each file is compiled as a whole program, its PTX gets the symbols
//! that it would have in a link, and all of it is assembled together.

mod combine;
mod symbols;

pub use combine::combine;
pub use symbols::{Symbols, are_independent};

#[cfg(fuzzing)]
pub fn fuzz(ptx: &[u8]) {
    if let Some(symbols) = Symbols::of_ptx(ptx) {
        combine(&[ptx, &symbols.apply_to(ptx)]);
    }
}
