//! How far a comparison has come.

use super::request::Check;
use crate::layout::report::Report;

/// How deeply fields, elements and pointees are followed. rustc allows a constant 128 nested calls.
pub const MAX_DEPTH: usize = 32;
/// How many pairs of structs are compared through pointers.
pub const MAX_POINTEES: usize = 256;

/// One step from a type to a part of it.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Field(&'a str),
    Element,
    Pointee,
    /// A callback's parameter, by its index.
    Parameter(usize),
    /// A callback's result.
    Result,
}

pub struct Comparison<'a> {
    pub check: &'a Check,
    /// The first fault or, until there is one, the first doubt.
    pub report: Report,
    pub has_fault: bool,
    /// What leads from the whole to the part that is being compared.
    pub path: [Step<'a>; MAX_DEPTH],
    pub depth: usize,
    /// The identities of the C++ and Rust structs that have been reached through pointers.
    pub pointees: [(u64, u64); MAX_POINTEES],
    pub pointee_count: usize,
}
