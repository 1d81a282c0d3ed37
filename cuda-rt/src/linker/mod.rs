//! Links device code at run time, with the driver's linker.
//!
//! A [`Linker`] is started for a context, and takes relocatable code in several forms (`input`). Completing it gives a
//! [`Linked`], which has one cubin for that context's GPU.

mod input;
mod linked;
mod pending;

pub use input::InputOptions;
pub use linked::Linked;
pub use pending::Linker;
