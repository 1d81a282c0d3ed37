//! The syntax layer: splits the compilers' own text into tokens and definitions. It reads no type and no signature.

pub mod c;
pub mod ptx;

/// A part of a definition's text.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Piece<'a> {
    Text(&'a str),
    /// A word that may name another definition.
    Name(&'a str),
}
