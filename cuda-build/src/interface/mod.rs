//! The kernels, variables and types of one source on one architecture, by the compiler's own account.

mod declaration;
mod lowered;
mod probe;
mod tokens;
mod types;

use crate::compile::{FrontEnd, Translation};
use crate::error::{Result, bail};
use cuda_image::__private::manifest::{TypeDef, Variable};
use cuda_image::__private::{Demangled, demangle, parse_type};
use cuda_image::{Param, Scalar, Type};
use lowered::Lowered;
use std::collections::{BTreeSet, HashMap};

/// Where NVIDIA's headers keep variables of their own.
const LIBRARY_PREFIXES: [&str; 9] =
    ["__", "std::", "cuda::", "cudart", "nv::", "cub::", "thrust::", "cooperative_groups::", "{"];

#[derive(Default)]
pub struct Interface {
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
    pub types: Vec<TypeDef>,
}

#[derive(Clone)]
pub struct Kernel {
    pub symbol: String,
    pub signature: String,
    /// A parameter that is not understood has the type `void`, and takes its size from the cubin.
    pub params: Vec<Param>,
    /// The name that the user chose for a template instance.
    pub alias: Option<String>,
}

/// Whether a variable is the user's, and not the compiler's, a library's or a function's own.
pub fn is_users_variable(symbol: &str) -> bool {
    let name = demangle(symbol).name;
    !name.contains(['(', '$', '.']) && !LIBRARY_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

impl Interface {
    pub fn read(front_end: &FrontEnd<'_>, translation: &Translation) -> Result<Self> {
        let input = front_end.text.unit.input;
        let mut lowered =
            Lowered::parse(&String::from_utf8_lossy(translation.lowered()), front_end.session.toolkit.host.msvc);
        let kernels = std::mem::take(&mut lowered.kernels);
        let variables = std::mem::take(&mut lowered.variables).into_values().map(|variable| variable.declaration);
        let variables: Vec<_> = variables.filter(|variable| is_users_variable(&variable.name)).collect();

        let params = kernels.iter().flat_map(|kernel| &kernel.params).filter_map(|(param, _)| param.as_ref());
        let roots = params.chain(&variables).filter_map(|declaration| match declaration.ty.leaf() {
            Type::Named { name, .. } => Some(name.clone()),
            _ => None,
        });
        let answers = probe::Answers::ask(front_end, lowered, &roots.collect::<BTreeSet<_>>())?;

        let mut aliases = HashMap::new();
        for (instance, name) in &input.instances {
            let symbol =
                answers.instance(instance).filter(|symbol| kernels.iter().any(|kernel| kernel.symbol == *symbol));
            let Some(symbol) = symbol else {
                bail!("cannot instantiate `{instance}` in {}: it is not a __global__ function template", input.label);
            };
            if let Some(earlier) = aliases.insert(symbol, name) {
                bail!("`{instance}` in {} is instantiated as both `{earlier}` and `{name}`; keep one", input.label);
            }
        }

        let stubs = stub_signatures(translation.stubs());
        let mut types = types::Types::new(&answers);
        let describe = |kernel: &lowered::Kernel| {
            let demangled = demangle(&kernel.symbol);
            let mangled = demangled.params.as_ref().or_else(|| stubs.get(&demangled.name));
            let mangled = mangled.filter(|params| params.len() == kernel.params.len());
            let (params, spellings) = parameters(kernel, &demangled, mangled, &mut types);
            let signature = format!("void {}({})", demangled.name, spellings.join(", "));
            let alias = aliases.get(kernel.symbol.as_str()).map(|name| name.to_string());
            Kernel { symbol: kernel.symbol.clone(), signature, params, alias }
        };
        let kernels = kernels.iter().map(describe).collect();
        let variable = |found: &declaration::Declaration| {
            let (name, ty) = (demangle(&found.name).name, types.resolve(&found.ty, None));
            Variable { path: Vec::new(), name, symbol: found.name.clone(), ty, constant: found.constant }
        };
        Ok(Self { kernels, variables: variables.iter().map(variable).collect(), types: types.finish() })
    }
}

/// The parameters, and their C++ spellings. `mangled` has their types from a mangled name.
fn parameters(
    kernel: &lowered::Kernel,
    demangled: &Demangled,
    mangled: Option<&Vec<String>>,
    types: &mut types::Types<'_>,
) -> (Vec<Param>, Vec<String>) {
    let (mut params, mut spellings): (Vec<Param>, _) = (Vec::new(), Vec::new());
    for (index, (declared, spelling)) in kernel.params.iter().enumerate() {
        let Some(declared) = declared else {
            params.push(Param::new(format!("arg{index}"), Type::Void));
            spellings.push(spelling.clone());
            continue;
        };
        let mangled = mangled.map(|params| &params[index]);
        let mut ty = types.resolve(&declared.ty, mangled.map(|text| parse_type(text)).as_ref());
        if ty != ty.fixed_width() && is_template_dependent(&kernel.symbol, demangled, index) {
            ty = ty.fixed_width();
        }
        // The compiler's own names: `__T4` for none, and `__2_54425_59_rest` for a member of a pack.
        let name = match declared.name.strip_prefix("__") {
            Some(rest) if rest.starts_with(|c: char| c.is_ascii_digit()) => {
                format!("{}{index}", rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_'))
            }
            Some(rest) if rest.strip_prefix('T').is_some_and(|n| n.parse::<u64>().is_ok()) => format!("arg{index}"),
            _ if declared.name.is_empty() => format!("arg{index}"),
            _ => declared.name.clone(),
        };
        let was_corrected = matches!(declared.ty.leaf(), Type::Scalar(_))
            && matches!(ty.leaf(), Type::Named { .. } | Type::Scalar(Scalar::I128 | Scalar::U128));
        spellings.push(match mangled {
            Some(mangled) if was_corrected || name != declared.name => format!("{mangled} {name}"),
            _ => spelling.clone(),
        });
        params.push(Param::new(name, ty));
    }
    (params, spellings)
}

/// Whether a 64-bit integer parameter gets its type from a template argument.
///
/// Each `long` in the symbol is swapped for `long long` in turn. If that changes both the template arguments and this
/// parameter, the one follows from the other.
fn is_template_dependent(symbol: &str, demangled: &Demangled, index: usize) -> bool {
    let param = |demangled: &Demangled| demangled.params.as_ref()?.get(index).cloned();
    let own = param(demangled);
    let is_tied_to = |(at, code): (usize, &str)| {
        let other = ["l", "m", "x", "y"]
            .iter()
            .zip(["x", "y", "l", "m"])
            .find(|(from, _)| **from == code)
            .map_or(code, |pair| pair.1);
        let swapped = demangle(&[&symbol[..at], other, &symbol[at + 1..]].concat());
        swapped.params.is_some() && swapped.name != demangled.name && param(&swapped) != own
    };
    let is_builtin = own.as_ref().is_some_and(|text| matches!(parse_type(text).leaf(), Type::Scalar(_)));
    demangled.name.contains('<') && (!is_builtin || symbol.match_indices(['l', 'm', 'x', 'y']).any(is_tied_to))
}

/// The parameter types of each launch stub, by the kernel's unqualified name.
fn stub_signatures(stubs: &[u8]) -> HashMap<String, Vec<String>> {
    let stubs = String::from_utf8_lossy(stubs);
    let symbols = stubs.split("void __device_stub__Z").skip(1).filter_map(|rest| Some(rest.split_once('(')?.0));
    let mut signatures = HashMap::new();
    let mut ambiguous = Vec::new();
    for symbol in symbols.collect::<BTreeSet<_>>() {
        let Demangled { name, params: Some(params) } = demangle(&format!("_Z{symbol}")) else { continue };
        let name = name.rsplit("::").next().unwrap_or_default().to_owned();
        ambiguous.extend(signatures.insert(name.clone(), params).map(|_| name));
    }
    signatures.retain(|name, _| !ambiguous.contains(name));
    signatures
}

/// Reads lowered C, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(text: &str) {
    let lowered = Lowered::parse(text, false);
    lowered.classes.iter().for_each(|name| drop(lowered.definition(name)));
    stub_signatures(text.as_bytes());
}
