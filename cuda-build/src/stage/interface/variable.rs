//! Describes a `__device__` or `__constant__` variable.

use super::declaration::Declaration;
use super::escapes::Escapes;
use super::lowered::Definitions;
use super::probe::{self, Candidate, Probe, tagged_candidate};
use super::spelling::Spelling;
use super::types::{self, Resolved, Types};
use crate::stage::preprocess::Unit;
use crate::toolkit::line_markers::{Position, position_at_end};
use cuda_image::__private::manifest::Variable;
use cuda_image::__private::{demangle, demangle_in_full};
use cuda_image::{Scalar, Type};
use memchr::memmem;
use std::path::PathBuf;

/// Where NVIDIA's headers keep variables of their own.
const LIBRARY_PREFIXES: [&str; 9] =
    ["__", "std::", "cuda::", "cudart", "nv::", "cub::", "thrust::", "cooperative_groups::", "{"];

/// Whether a variable is the user's, and not the compiler's, a library's or a function's own.
pub fn is_users_variable(symbol: &str) -> bool {
    let name = demangle(symbol).name;
    !name.contains(['(', '$', '.']) && !is_of_library(&name)
}

/// Whether a variable is declared `static` in one of the user's functions.
pub fn is_users_local_static(symbol: &str) -> bool {
    symbol.starts_with("_ZZ") && !is_of_library(&demangle(symbol).name)
}

fn is_of_library(name: &str) -> bool {
    LIBRARY_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The leaf of a variable, if only the probe can vouch for it.
pub fn variable_candidate(
    variable: &Declaration,
    definitions: &Definitions,
    escapes: Escapes<'_>,
) -> Option<Candidate> {
    let by_use = Spelling::of_variable(&escapes.undo(&demangle_in_full(&variable.name).name));
    match variable.ty.leaf() {
        Type::Named { name: tag, .. } => Some(tagged_candidate(tag, by_use, definitions, escapes)),
        // Only these can stand for a wider type.
        leaf @ Type::Scalar(scalar) if matches!(scalar.fixed_width(), Scalar::I64 | Scalar::U64) => {
            Some(Candidate { lowered: leaf.clone(), spellings: Vec::from_iter(by_use) })
        }
        _ => None,
    }
}

pub fn describe_variable(variable: &Declaration, probe: &Probe<'_>, types: &mut Types<'_>) -> Variable {
    let name = demangle(&variable.name).name;
    let candidate = variable_candidate(variable, &probe.definitions, probe.escapes);
    let leaf = match (variable.ty.leaf(), candidate) {
        (Type::Named { name: tag, .. }, _) => types.tagged(tag),
        (Type::Scalar(scalar), Some(candidate)) => match probe.leaf(&candidate) {
            Some(leaf) => match types::true_number(*scalar, leaf) {
                Some(number) => Resolved::Known(Type::Scalar(number)),
                None => Resolved::Unknown,
            },
            None if probe::has_pointer(&variable.ty) => Resolved::Unknown,
            // The cubin vouches for the variable's own size.
            None => Resolved::Known(Type::Scalar(*scalar)),
        },
        (leaf, _) => Resolved::Known(leaf.clone()),
    };
    let ty = types.complete(&variable.ty, leaf, || format!("the variable `{name}`"));
    Variable {
        path: Vec::new(),
        name,
        symbol: variable.name.clone(),
        copies: Vec::new(),
        ty,
        constant: variable.constant,
    }
}

/// Where a variable is written. The copies that several files have of a header's variable share that.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    file: PathBuf,
    line: usize,
}

impl Place {
    /// That of the variable with this symbol in the lowered C.
    pub fn of(symbol: &str, lowered: &str, unit: &Unit<'_>) -> Option<Self> {
        let is_whole_word =
            |at: &usize| !lowered[at + symbol.len()..].starts_with(|c: char| c.is_alphanumeric() || c == '_');
        let at = memmem::find_iter(lowered.as_bytes(), symbol).find(is_whole_word)?;
        let Position { file, line } = position_at_end(&lowered.as_bytes()[..at])?;
        Some(Self { file: unit.resolve(&file)?.canonicalize().ok()?, line })
    }
}
