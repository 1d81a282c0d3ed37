//! Finding a kernel by what people call it.
//!
//! [`find_kernel`] takes a list of kernels and a name as a person wrote it. It gives the index of the kernel that is
//! meant, or an error that lists the names to choose from.

use super::KernelInfo;
use super::demangle::{demangle, without_hidden_namespaces};
use crate::error::{Error, Result};
use crate::list::list;
use crate::suggest::did_you_mean;

/// The index of the one kernel with this symbol, C++ name, C++ name and parameter types, or name from `instantiate`.
///
/// `place` is for errors.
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
    let mut candidates = Vec::new();
    for (index, kernel) in kernels.clone().enumerate() {
        if has_canonical_name(kernel, &wanted) {
            candidates.push(Candidate { index, kernel });
        }
    }
    // The canonical spelling does not tell `long` from `long long`, but the exact one does.
    if candidates.iter().any(|candidate| has_exact_name(candidate.kernel, name)) {
        candidates.retain(|candidate| has_exact_name(candidate.kernel, name));
    }

    if candidates.len() != 1
        && let Some(index) = find_instance(kernels.clone(), name, &wanted)
    {
        return Ok(index);
    }

    match candidates.as_slice() {
        [only] => Ok(only.index),
        [] => {
            let suggestion = did_you_mean(name, kernels.map(KernelInfo::name));
            Err(Error::new(format!("{place} has no kernel `{name}`{suggestion}")))
        }
        several => {
            let choices = list(several.iter().map(|candidate| format!("`{}`", name_with_params(candidate.kernel))));
            Err(Error::new(format!("{place} has several kernels called `{name}`; write one of {choices}")))
        }
    }
}

/// The index of the one kernel that `instantiate` has called `name`, whose canonical form is `wanted`.
fn find_instance<'a>(kernels: impl Iterator<Item = &'a KernelInfo> + Clone, name: &str, wanted: &str) -> Option<usize> {
    let the_only = |matches: &dyn Fn(&String) -> bool| {
        let mut found = kernels.clone().enumerate().filter(|(_, kernel)| kernel.other_names.iter().any(matches));
        let (index, _) = found.next()?;
        found.next().is_none().then_some(index)
    };
    the_only(&|other| other == name).or_else(|| the_only(&|other| canonical_name(other) == wanted))
}

/// A kernel that may be the one that is meant.
struct Candidate<'a> {
    index: usize,
    kernel: &'a KernelInfo,
}

fn name_with_params(kernel: &KernelInfo) -> String {
    demangle(kernel.symbol()).to_string()
}

fn has_exact_name(kernel: &KernelInfo, name: &str) -> bool {
    kernel.name() == name || name_with_params(kernel) == name
}

fn has_canonical_name(kernel: &KernelInfo, wanted: &str) -> bool {
    let own = canonical_name(kernel.name());
    if own == wanted {
        return true;
    }
    // Demangling is slow, so the names are compared first.
    wanted.starts_with(&own) && canonical_name(&name_with_params(kernel)) == wanted
}

/// A C++ name in one spelling for all the ways in which people and demanglers write it.
pub fn canonical_name(name: &str) -> String {
    let name = without_hidden_namespaces(name);
    let mut rest = name.trim().trim_start_matches("void ").trim_start_matches("::");
    let mut tokens = Vec::new();
    let mut const_is_pending = false;
    // How many brackets are open, now and where the pending `const` stood.
    let mut depth = 0;
    let mut const_depth = 0;
    while let Some(token) = first_token(rest) {
        rest = rest[token.len()..].trim_start();
        let previous = tokens.last().copied();
        match token {
            // `const float*` becomes `float const*`.
            "const" if matches!(previous, Some("(" | "," | "<")) => {
                const_is_pending = true;
                const_depth = depth;
            }
            "*" | "&" if const_is_pending => {
                tokens.extend(["const", token]);
                const_is_pending = false;
            }
            // A parameter that is itself `const` is no other type, and its `const` must not reach the next pointer.
            "," | ")" | ">" if const_is_pending && depth == const_depth => {
                tokens.push(token);
                const_is_pending = false;
            }
            "int" if matches!(previous, Some("unsigned" | "long" | "short")) => {}
            "size_t" | "uint64_t" => tokens.extend(["unsigned", "long"]),
            "int64_t" => tokens.push("long"),
            "long" if previous == Some("long") => {}
            "half" => tokens.push("__half"),
            // The demangler writes an unsigned 256 as `(unsigned int)256`, and people as `256u`.
            number if number.as_bytes()[0].is_ascii_digit() => {
                drop_trailing_cast(&mut tokens);
                tokens.push(number.trim_end_matches(['u', 'U', 'l', 'L']));
            }
            _ => tokens.push(token),
        }
        match token {
            "(" | "<" => depth += 1,
            ")" | ">" => depth -= 1,
            _ => {}
        }
    }
    tokens.join(" ")
}

/// The word, or else the single character, that starts `text`. It is never empty.
fn first_token(text: &str) -> Option<&str> {
    let first = text.chars().next()?;
    if !is_word_character(first) {
        return Some(&text[..first.len_utf8()]);
    }
    let length = text.find(|character| !is_word_character(character)).unwrap_or(text.len());
    Some(&text[..length])
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Removes a cast such as `(unsigned)` from the end of `tokens`, if there is one.
fn drop_trailing_cast(tokens: &mut Vec<&str>) {
    if tokens.last() != Some(&")") {
        return;
    }
    if let Some(opening) = tokens.iter().rposition(|&token| token == "(") {
        tokens.truncate(opening);
    }
}

#[test]
fn a_const_moves_only_to_its_own_pointer() {
    assert_eq!(canonical_name("f(const int, float*)"), canonical_name("f(int, float*)"));
    assert_eq!(canonical_name("f(const Pair<int, char>*)"), canonical_name("f(Pair<int, char> const*)"));
}
