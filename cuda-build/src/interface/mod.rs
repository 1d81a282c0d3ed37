//! The kernels, variables and types of one source on one architecture, by the compiler's own account.

mod declaration;
mod escapes;
mod kernel;
mod lowered;
mod probe;
mod question;
mod spelling;
mod tokens;
mod types;

use crate::compile::{FrontEnd, Translation};
use crate::error::{Result, bail};
use cuda_image::__private::manifest::{TypeDef, Variable};
use cuda_image::__private::{demangle, demangle_in_full};
use cuda_image::{Param, Scalar, Type};
use declaration::Declaration;
use escapes::Escapes;
use kernel::Declared;
use lowered::{Definitions, Lowered};
use probe::{Candidate, Probe};
use spelling::Spelling;
use std::collections::BTreeMap;
use types::{Resolved, Types};

/// Where NVIDIA's headers keep variables of their own.
const LIBRARY_PREFIXES: [&str; 9] =
    ["__", "std::", "cuda::", "cudart", "nv::", "cub::", "thrust::", "cooperative_groups::", "{"];
/// The most warnings about types that one source gives. A library's templates can give hundreds.
const MAX_WARNINGS: usize = 20;

/// Everywhere in it, the name of a [`Type::Named`] is a tag: a key of `types`.
pub struct Interface {
    /// The file, for messages.
    pub source: String,
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
    pub types: BTreeMap<String, TypeDef>,
    pub warnings: Vec<String>,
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
        let source = front_end.text.unit.input.label.clone();
        let escapes = Escapes { text: front_end.text.bytes(front_end.session)? };
        let Lowered { kernels, variables, definitions } =
            Lowered::parse(&String::from_utf8_lossy(translation.lowered()), front_end.session.toolkit.host.msvc);
        let stubs = kernel::stubs_of_unmangled(&String::from_utf8_lossy(translation.stubs()), &kernels);
        let declared: Vec<_> = kernels.iter().map(|kernel| Declared::new(kernel, &stubs)).collect();
        let variables = variables.into_values().map(|variable| variable.declaration);
        let variables: Vec<_> = variables.filter(|variable| is_users_variable(&variable.name)).collect();

        let mut roots: Vec<_> = declared.iter().flat_map(|kernel| kernel.candidates(&definitions, escapes)).collect();
        roots.extend(variables.iter().filter_map(|variable| variable_candidate(variable, &definitions, escapes)));
        let probe = Probe::run(front_end, definitions, escapes, &roots)?;

        let mut types = Types::new(&probe);
        let mut kernels: Vec<_> = declared.iter().map(|kernel| kernel.describe(&probe, &mut types)).collect();
        name_instances(front_end, &probe, &mut kernels)?;
        let variables = variables.iter().map(|variable| describe_variable(variable, &probe, &mut types)).collect();
        let types::Finished { definitions, mut warnings } = types.finish();

        if warnings.len() > MAX_WARNINGS {
            let more = warnings.drain(MAX_WARNINGS..).count();
            warnings.push(format!("{more} more types and pointers are untyped in part"));
        }
        let mut warnings: Vec<_> = warnings.iter().map(|warning| format!("in {source}, {warning}")).collect();
        if let Some(error) = &probe.failure {
            warnings.insert(0, format!("the structs of {source} are untyped: {error}"));
        }
        Ok(Self { source, kernels, variables, types: definitions, warnings })
    }
}

/// Gives the kernels that `instantiate` asks for their names.
fn name_instances(front_end: &FrontEnd<'_>, probe: &Probe<'_>, kernels: &mut [Kernel]) -> Result<()> {
    let input = front_end.text.unit.input;
    for (instance, name) in &input.instances {
        let symbol = probe.instance(instance);
        let Some(kernel) = kernels.iter_mut().find(|kernel| Some(kernel.symbol.as_str()) == symbol) else {
            if let Some(error) = &probe.failure {
                return Err(error.clone());
            }
            bail!("cannot instantiate `{instance}` in {}: it is not a __global__ function template", input.label);
        };
        if let Some(earlier) = kernel.alias.replace(name.clone()) {
            bail!("`{instance}` in {} is instantiated as both `{earlier}` and `{name}`; keep one", input.label);
        }
    }
    Ok(())
}

/// The struct, union or enum with this tag. `by_use` reaches it through a kernel or variable that has it.
fn tagged_candidate(tag: &str, by_use: Option<Spelling>, definitions: &Definitions, escapes: Escapes<'_>) -> Candidate {
    let name = escapes.undo(&demangle_in_full(tag).name);
    let keywords: &[&str] = if definitions.enums.contains_key(tag) { &["enum"] } else { &["struct", "union"] };
    let mut spellings = Vec::new();
    // Lambdas and unnamed types get a Rust type only as the type of a field, which gives them a name to go by.
    if let Some(plain) = Spelling::by_name("", &name).filter(|_| !probe::is_invented(tag)) {
        spellings.push(plain);
        spellings.extend(by_use);
        spellings.extend(keywords.iter().filter_map(|keyword| Spelling::by_name(keyword, &name)));
    }
    Candidate { lowered: Type::named(tag, 0, 1), spellings }
}

/// The leaf of a variable, if only the probe can vouch for it.
fn variable_candidate(variable: &Declaration, definitions: &Definitions, escapes: Escapes<'_>) -> Option<Candidate> {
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

fn describe_variable(variable: &Declaration, probe: &Probe<'_>, types: &mut Types<'_>) -> Variable {
    let name = demangle(&variable.name).name;
    let leaf = match (variable.ty.leaf(), variable_candidate(variable, &probe.definitions, probe.escapes)) {
        (Type::Named { name: tag, .. }, _) => types.tagged(tag),
        (Type::Scalar(scalar), Some(candidate)) => match probe.leaf(&candidate) {
            Some(leaf) => {
                types::true_number(*scalar, leaf).map_or(Resolved::Unknown, |n| Resolved::Known(Type::Scalar(n)))
            }
            None if probe::has_pointer(&variable.ty) => Resolved::Unknown,
            // The cubin vouches for the variable's own size.
            None => Resolved::Known(Type::Scalar(*scalar)),
        },
        (leaf, _) => Resolved::Known(leaf.clone()),
    };
    let ty = types.complete(&variable.ty, leaf, || format!("the variable `{name}`"));
    Variable { path: Vec::new(), name, symbol: variable.name.clone(), ty, constant: variable.constant }
}

/// Reads lowered C, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(text: &str) {
    let lowered = Lowered::parse(text, false);
    let escapes = Escapes { text: b"" };
    let stubs = kernel::stubs_of_unmangled(text, &lowered.kernels);
    for kernel in &lowered.kernels {
        Declared::new(kernel, &stubs).candidates(&lowered.definitions, escapes);
    }
    for name in &lowered.definitions.classes {
        lowered.definitions.record(name);
    }
    question::Question::Instance(String::new()).answer(0, &lowered);
    question::refused(&escapes.undo(text));
}
