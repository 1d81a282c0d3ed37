//! Describes a kernel and its parameters.
//!
//! The leaf of a parameter is what is left of its type under all pointers and arrays.

use super::escapes::Escapes;
use super::lowered::{self, Definitions};
use super::probe::{Candidate, Probe, has_pointer, tagged_candidate};
use super::spelling::Spelling;
use super::types::{Resolved, Types, true_number};
use cuda_image::__private::manifest::SourceNote;
use cuda_image::__private::{Demangled, demangle, demangle_in_full, parse_type};
use cuda_image::{Param, Scalar, Type};
use std::collections::{BTreeSet, HashMap};

#[derive(Clone)]
pub struct Kernel {
    pub symbol: String,
    pub signature: String,
    /// A parameter that is not understood has the type `void`, and takes its size from the cubin.
    pub params: Vec<Param>,
    /// The name that the user chose for a template instance.
    pub alias: Option<String>,
    /// What `instantiate` has called it, in Rust and in C++.
    pub other_names: Vec<String>,
    pub source: Option<SourceNote>,
}

/// A kernel of the lowered C, with what its mangled name adds.
pub struct Declared<'a> {
    lowered: &'a lowered::Kernel,
    /// Its mangled name, which for an `extern "C"` kernel is that of its launch stub.
    mangled: &'a str,
    in_full: Demangled,
}

/// The mangled names of the launch stubs that are no kernel's own symbol, by unqualified name.
///
/// Those belong to the `extern "C"` kernels, and no two of them have the same name.
pub fn stubs_of_unmangled(stubs: &str, kernels: &[lowered::Kernel]) -> HashMap<String, String> {
    let symbols = stubs.split("void __device_stub__Z").skip(1).filter_map(|rest| Some(rest.split_once('(')?.0));
    let symbols: BTreeSet<_> = symbols.map(|symbol| format!("_Z{symbol}")).collect();
    let is_unmangled = |stub: &String| kernels.iter().all(|kernel| !kernel.symbol.ends_with(stub));
    let own_name = |stub: &str| demangle(stub).name.rsplit("::").next().unwrap_or_default().to_owned();
    symbols.into_iter().filter(is_unmangled).map(|stub| (own_name(&stub), stub)).collect()
}

impl<'a> Declared<'a> {
    pub fn new(lowered: &'a lowered::Kernel, stubs: &'a HashMap<String, String>) -> Self {
        let own = demangle(&lowered.symbol);
        let stub = stubs.get(&own.name).filter(|_| own.params.is_none());
        let mangled = stub.unwrap_or(&lowered.symbol);
        let mut in_full = demangle_in_full(mangled);
        in_full.params.take_if(|params| params.len() != lowered.params.len());
        Self { lowered, mangled, in_full }
    }

    /// The leaf of a parameter by the mangled name, which has no layouts but is exact.
    fn mangled_leaf(&self, index: usize) -> Option<Type> {
        Some(parse_type(&self.in_full.params.as_ref()?[index]).leaf().clone())
    }

    /// The leaf of a parameter, if only the probe can vouch for it.
    fn candidate(&self, index: usize, definitions: &Definitions, escapes: Escapes<'_>) -> Option<Candidate> {
        let lowered = self.lowered.params[index].declaration.as_ref()?.ty.leaf();
        let by_position = Spelling::of_parameter(&escapes.undo(&self.in_full.name), index);
        let by_name = match (lowered, self.mangled_leaf(index)) {
            (Type::Named { name: tag, .. }, _) => {
                return Some(tagged_candidate(tag, by_position, definitions, escapes));
            }
            // Only these can stand for a wider type.
            (Type::Scalar(scalar), _) if !matches!(scalar.fixed_width(), Scalar::I64 | Scalar::U64) => return None,
            (Type::Scalar(_), Some(Type::Named { name, .. })) => Spelling::by_name("", &escapes.undo(&name)),
            (Type::Scalar(_), None) => None,
            _ => return None,
        };
        Some(Candidate { lowered: lowered.clone(), spellings: by_name.into_iter().chain(by_position).collect() })
    }

    /// What the probe must vouch for.
    pub fn candidates(&self, definitions: &Definitions, escapes: Escapes<'_>) -> Vec<Candidate> {
        (0..self.lowered.params.len()).filter_map(|index| self.candidate(index, definitions, escapes)).collect()
    }

    fn leaf(&self, index: usize, declared: &Type, probe: &Probe<'_>, types: &mut Types<'_>) -> Resolved {
        let lowered = declared.leaf();
        let scalar = match lowered {
            Type::Named { name: tag, .. } => return types.tagged(tag),
            Type::Scalar(scalar) => *scalar,
            other => return Resolved::Known(other.clone()),
        };
        let mangled = self.mangled_leaf(index);
        let number = match (self.candidate(index, &probe.definitions, probe.escapes), &mangled) {
            (Some(candidate), _) => match probe.leaf(&candidate) {
                Some(leaf) => true_number(scalar, leaf),
                None if has_pointer(declared) => None,
                // The cubin vouches for the parameter's own size.
                None => Some(scalar),
            },
            (None, Some(Type::Scalar(wide @ (Scalar::I128 | Scalar::U128)))) => Some(*wide),
            (None, Some(Type::Named { name, .. })) if name.contains("__vector") => None,
            (None, _) => Some(scalar),
        };
        match (number, mangled) {
            (Some(number), Some(Type::Named { name, .. })) => Resolved::Known(types.enum_or(&name, number)),
            (Some(number), _) => Resolved::Known(Type::Scalar(number)),
            (None, _) => Resolved::Unknown,
        }
    }

    /// The kernel, with neither other names nor its source.
    pub fn describe(&self, probe: &Probe<'_>, types: &mut Types<'_>) -> Kernel {
        let symbol = &self.lowered.symbol;
        let demangled = demangle(symbol);
        let mangled_params = demangle(self.mangled).params.filter(|_| self.in_full.params.is_some());
        let mut params = Vec::new();
        let mut spellings = Vec::new();
        for (index, param) in self.lowered.params.iter().enumerate() {
            let Some(declared) = &param.declaration else {
                params.push(Param::new(format!("arg{index}"), Type::Void));
                spellings.push(param.spelling.clone());
                continue;
            };
            let name = parameter_name(&declared.name, index);
            let real_name = probe.escapes.undo(&name);
            let leaf = self.leaf(index, &declared.ty, probe, types);
            let subject = || format!("`{real_name}` of the kernel `{}`", demangled.name);
            let mut ty = types.complete(&declared.ty, leaf, subject);
            if ty != ty.fixed_width() && is_template_dependent(symbol, &demangled, index) {
                ty = ty.fixed_width();
            }
            let was_corrected = matches!(declared.ty.leaf(), Type::Scalar(_))
                && matches!(ty.leaf(), Type::Named { .. } | Type::Scalar(Scalar::I128 | Scalar::U128));
            spellings.push(match &mangled_params {
                Some(mangled) if was_corrected || name != declared.name => format!("{} {name}", mangled[index]),
                _ => param.spelling.clone(),
            });
            params.push(Param::new(real_name, ty));
        }
        let signature = format!("void {}({})", demangled.name, probe.escapes.undo(&spellings.join(", ")));
        Kernel { symbol: symbol.clone(), signature, params, alias: None, other_names: Vec::new(), source: None }
    }
}

/// Replaces the compiler's own names: `__T4` for none, and `__2_54425_59_rest` for a member of a pack.
fn parameter_name(declared: &str, index: usize) -> String {
    if let Some(rest) = declared.strip_prefix("__") {
        if rest.starts_with(|c: char| c.is_ascii_digit()) {
            let pack = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_');
            return format!("{pack}{index}");
        }
        if rest.strip_prefix('T').is_some_and(|number| number.parse::<u64>().is_ok()) {
            return format!("arg{index}");
        }
    }
    if declared.is_empty() { format!("arg{index}") } else { declared.to_owned() }
}

/// Whether a 64-bit integer parameter gets its type from a template argument.
///
/// Each `long` in the symbol is swapped for `long long` in turn. If that changes both the template arguments and this
/// parameter, the one follows from the other.
fn is_template_dependent(symbol: &str, demangled: &Demangled, index: usize) -> bool {
    if !demangled.name.contains('<') {
        return false;
    }
    let param = |demangled: &Demangled| demangled.params.as_ref()?.get(index).cloned();
    let own = param(demangled);
    let is_builtin = own.as_ref().is_some_and(|text| matches!(parse_type(text).leaf(), Type::Scalar(_)));
    if !is_builtin {
        return true;
    }
    symbol.match_indices(['l', 'm', 'x', 'y']).any(|(at, code)| {
        let swapped = demangle(&[&symbol[..at], other_long(code), &symbol[at + 1..]].concat());
        swapped.params.is_some() && swapped.name != demangled.name && param(&swapped) != own
    })
}

/// Swaps the mangled codes of `long` and `long long`, signed or unsigned.
fn other_long(code: &str) -> &str {
    match code {
        "l" => "x",
        "m" => "y",
        "x" => "l",
        "y" => "m",
        _ => code,
    }
}
