//! Chooses the sources that are linked although nothing calls them.
//!
//! The compiled sources come in. Out go those with a static initialiser, which a linker would drop without a word.

use super::members::BuiltMember;
use crate::base::error::Result;
use crate::stage::host::{defined_symbols, has_initialiser};
use cuda_image::__private::demangle;

#[derive(Default)]
pub struct Kept<'a> {
    /// A symbol of each.
    pub marks: Vec<&'a str>,
    /// For those that would break the link.
    pub warnings: Vec<String>,
}

pub fn choose<'a>(members: &[&'a BuiltMember<'_>]) -> Result<Kept<'a>> {
    let defined = members.iter().map(|member| defined_symbols(&member.object.object)).collect::<Result<Vec<_>>>()?;
    let mut kept = Kept::default();
    for (member, own) in members.iter().zip(&defined) {
        // A source with `main` is a program of its own, such as a test that a pattern has matched.
        if !has_initialiser(&member.object.object) || own.contains("main") {
            continue;
        }
        let is_defined_twice = |symbol: &&String| defined.iter().filter(|of_one| of_one.contains(*symbol)).count() > 1;
        match own.iter().find(is_defined_twice) {
            None => kept.marks.push(&member.source.mark),
            Some(symbol) => kept.warnings.push(format!(
                "the static initialiser of {} runs only if that file is called, because another file defines `{}` too",
                member.source.unit.input.label,
                demangle(symbol).name
            )),
        }
    }
    Ok(kept)
}
