//! Chooses the sources that are linked although nothing calls them.

use super::members::BuiltMember;
use crate::base::error::{Result, bail};
use crate::stage::host::{defined_symbols, has_initialiser};
use cuda_image::__private::demangle;

/// A symbol of each.
pub fn choose<'a>(members: &[&'a BuiltMember<'_>]) -> Result<Vec<&'a str>> {
    let defined = members.iter().map(|member| defined_symbols(&member.object.object)).collect::<Result<Vec<_>>>()?;
    let mut marks = Vec::new();
    for (member, own) in members.iter().zip(&defined) {
        // A source with `main` is a program of its own, such as a test that a pattern has matched.
        if !has_initialiser(&member.object.object) || own.contains("main") {
            continue;
        }
        let is_defined_twice = |symbol: &&String| defined.iter().filter(|of_one| of_one.contains(*symbol)).count() > 1;
        if let Some(symbol) = own.iter().find(is_defined_twice) {
            bail!(
                "the static initialiser of {} cannot be linked, because another file defines `{}` too; leave one of them out, or \
                 rename it",
                member.source.unit.input.label,
                demangle(symbol).name
            );
        }
        marks.push(member.source.mark.as_str());
    }
    Ok(marks)
}
