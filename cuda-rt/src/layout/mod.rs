//! Compares a Rust type with a C++ type at compile time. Every declaration and import is checked here.
//!
//! Each side is described as a [`Form`]. The macros write that of C++ from the manifest. A Rust type gives its own through
//! [`Layout`], or else a [`Probe`] finds it out by the names of the C++ fields. A [`Check`] compares the two.

mod compare;
mod form;
mod passing;
mod probe;
mod report;
mod standard;

pub use compare::{Check, Place, Rigor};
pub use form::{Enumerator, Field, Form, Gaps, Invalid, Kind, Layout, Link, Record, identity};
pub use passing::padding_decides;
pub use probe::*;
