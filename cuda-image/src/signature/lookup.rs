//! Finding a kernel by what people call it.

use super::demangle::without_hidden_namespaces;
use super::{KernelInfo, demangle};
use crate::__private::list;
use crate::error::{Error, Result};
use crate::suggest::did_you_mean;

/// The index of the one kernel with this symbol, C++ name, or C++ name and parameter types. `place` is for errors.
pub fn find_kernel<'a>(
    kernels: impl IntoIterator<Item = &'a KernelInfo, IntoIter: Clone>,
    name: &str,
    place: &str,
) -> Result<usize> {
    let kernels = kernels.into_iter();
    if let Some(index) = kernels.clone().position(|kernel| kernel.symbol() == name) {
        return Ok(index);
    }
    let wanted = canonical_name(name);
    let full = |kernel: &KernelInfo| demangle(kernel.symbol()).to_string();
    let is_wanted = |(_, kernel): &(usize, &KernelInfo)| {
        let own = canonical_name(kernel.name());
        own == wanted || (wanted.starts_with(&own) && canonical_name(&full(kernel)) == wanted)
    };
    let mut found: Vec<_> = kernels.clone().enumerate().filter(is_wanted).collect();
    // The canonical spelling does not tell `long` from `long long`, but the exact one does.
    let is_exact = |kernel: &KernelInfo| kernel.name() == name || full(kernel) == name;
    if found.iter().any(|(_, kernel)| is_exact(kernel)) {
        found.retain(|(_, kernel)| is_exact(kernel));
    }
    Err(Error::new(match found[..] {
        [(index, _)] => return Ok(index),
        [] => format!("{place} has no kernel `{name}`{}", did_you_mean(name, kernels.map(KernelInfo::name))),
        _ => {
            let choices = list(found.iter().map(|(_, kernel)| format!("`{}`", full(kernel))));
            format!("{place} has several kernels called `{name}`; write one of {choices}")
        }
    }))
}

/// A C++ name in one spelling for all the ways in which people and demanglers write it.
fn canonical_name(name: &str) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let name = without_hidden_namespaces(name);
    let mut rest = name.trim().trim_start_matches("void ").trim_start_matches("::");
    let (mut out, mut delayed_const) = (Vec::new(), false);
    while let Some(first) = rest.chars().next() {
        let len = if is_word(first) { rest.find(|c| !is_word(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
        let token;
        (token, rest) = rest.split_at(len);
        rest = rest.trim_start();
        match token {
            // `const float*` becomes `float const*`.
            "const" if matches!(out.last(), Some(&("(" | "," | "<"))) => delayed_const = true,
            "*" | "&" if std::mem::take(&mut delayed_const) => out.extend(["const", token]),
            "int" if matches!(out.last(), Some(&("unsigned" | "long" | "short"))) => {}
            "size_t" | "uint64_t" => out.extend(["unsigned", "long"]),
            "int64_t" => out.push("long"),
            "long" if out.last() == Some(&"long") => {}
            "half" => out.push("__half"),
            _ if first.is_ascii_digit() => {
                // The demangler writes an unsigned 256 as `(unsigned int)256`, and people as `256u`.
                if let Some(open) = out.iter().rposition(|&t| t == "(").filter(|_| out.last() == Some(&")")) {
                    out.truncate(open);
                }
                out.push(token.trim_end_matches(['u', 'U', 'l', 'L']));
            }
            _ => out.push(token),
        }
    }
    out.join(" ")
}
