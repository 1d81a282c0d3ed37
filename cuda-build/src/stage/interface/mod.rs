//! Finds the kernels, variables and types that a source declares, so that Rust can be generated for them.
//!
//! The input is the lowered C: the plain C into which nvcc's front end translates the source. The output is an
//! [`Interface`].
//!
//! [`lowered`] reads the declarations, [`probe`] has the compiler confirm them, and [`types`] joins the two accounts.

mod comments;
mod declaration;
mod escapes;
mod expansion;
mod kernel;
mod lowered;
mod probe;
mod question;
mod rust_names;
mod spelling;
mod tokens;
mod types;
mod values;
mod variable;

pub use kernel::Kernel;
pub use question::{INITIALISATION, Initialisation};
pub use rust_names::{item_path, type_path, type_words};
pub use types::{integer, replace_unpackable, sort_and_drop_overlaps};
pub use values::MAX_VALUE_BYTES;
pub use variable::{Place, is_users_local_static, is_users_variable};

use crate::base::error::{Error, Result, bail};
use crate::plan::{Export, Instance, ProductKind};
use crate::stage::front_end::{Declarations, FrontEnd};

use cuda_image::__private::manifest::{Exported, TypeDef, Variable};
use escapes::Escapes;
use expansion::Expansion;
use kernel::Declared;
use lowered::Lowered;
use probe::Probe;
use std::collections::{BTreeMap, HashMap};
use types::Types;
use variable::{describe_variable, variable_candidate};

/// The most warnings about types that one source gives. A library's templates can give hundreds.
const MAX_WARNINGS: usize = 20;

/// What one source declares.
///
/// Everywhere in it, the name of a [`Type::Named`] is a tag: a key of `types`.
#[derive(Clone)]
pub struct Interface {
    /// The file, for messages.
    pub source: String,
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
    /// Where each variable is written, by its symbol.
    pub places: HashMap<String, Place>,
    pub types: BTreeMap<String, TypeDef>,
    /// They have no paths yet.
    pub exported: Vec<Exported>,
    pub warnings: Vec<String>,
}

impl Interface {
    pub fn read(front_end: &FrontEnd<'_>, declarations: &Declarations, product: ProductKind) -> Result<Self> {
        let source = front_end.text.unit.input.label.clone();
        let escapes = Escapes { text: &front_end.text.bytes()? };
        let msvc = front_end.tools.toolkit.host.msvc;
        let lowered = String::from_utf8_lossy(&declarations.lowered);
        let Lowered { kernels, variables, definitions } = Lowered::parse(&lowered, msvc);
        let stubs = kernel::stubs_of_unmangled(&String::from_utf8_lossy(&declarations.stubs), &kernels);
        let declared: Vec<_> = kernels.iter().map(|kernel| Declared::new(kernel, &stubs)).collect();
        let variables = variables.into_values().map(|variable| variable.declaration);
        let variables: Vec<_> = variables.filter(|variable| is_users_variable(&variable.name)).collect();

        let mut roots: Vec<_> = declared.iter().flat_map(|kernel| kernel.candidates(&definitions, escapes)).collect();
        roots.extend(variables.iter().filter_map(|variable| variable_candidate(variable, &definitions, escapes)));
        let expansions = expansions(front_end, escapes)?;
        let probe = Probe::run(front_end, definitions, escapes, &roots, &expansions)?;

        let mut types = Types::new(&probe);
        let mut kernels: Vec<_> = declared.iter().map(|kernel| kernel.describe(&probe, &mut types)).collect();
        // A library's instances are host functions.
        if product == ProductKind::Bundle {
            name_instances(front_end, &probe, &mut kernels)?;
        }
        let mut notes = comments::source_notes(&lowered, front_end.text.unit);
        for kernel in &mut kernels {
            kernel.source = notes.remove(&kernel.symbol);
        }
        let place = |symbol: &String| Some((symbol.clone(), Place::of(symbol, &lowered, front_end.text.unit)?));
        let places = variables.iter().filter_map(|variable| place(&variable.name)).collect();
        let variables = variables.iter().map(|variable| describe_variable(variable, &probe, &mut types)).collect();
        let mut exports = Self::of_exports(front_end, &probe, types, &expansions)?;
        exports.warnings = source_warnings(&source, exports.warnings, &probe);
        Ok(Self { kernels, variables, places, ..exports })
    }

    /// Only what the source exports, with the types that this leads to.
    pub fn read_exports(front_end: &FrontEnd<'_>) -> Result<Self> {
        let escapes = Escapes { text: &front_end.text.bytes()? };
        let expansions = expansions(front_end, escapes)?;
        let probe = Probe::run(front_end, Default::default(), escapes, &[], &expansions)?;
        Self::of_exports(front_end, &probe, Types::new(&probe), &expansions)
    }

    /// The exports, with their types and those that `types` has already.
    fn of_exports(
        front_end: &FrontEnd<'_>,
        probe: &Probe<'_>,
        mut types: Types<'_>,
        expansions: &[Expansion],
    ) -> Result<Self> {
        let source = front_end.text.unit.input.label.clone();
        let typed = expansions.iter().map(|one| values::Typed::new(one, &source, probe, &mut types));
        let typed = typed.collect::<Result<Vec<_>>>()?;
        let types::Finished { definitions: mut types, warnings } = types.finish();
        let exported = values::evaluate(front_end, probe, &typed, &mut types)?;
        Ok(Self {
            source,
            kernels: Vec::new(),
            variables: Vec::new(),
            places: HashMap::new(),
            types,
            exported,
            warnings,
        })
    }
}

fn expansions(front_end: &FrontEnd<'_>, Escapes { text }: Escapes<'_>) -> Result<Vec<Expansion>> {
    let input = front_end.text.unit.input;
    let lost = |export: &Export| {
        Error::new(format!("cannot export `{}` from {}: its macro is no whole type or value", export.0, input.label))
    };
    input.exports.iter().map(|export| Expansion::find(export, text).ok_or_else(|| lost(export))).collect()
}

/// The warnings that the user sees for one source: why the probe failed, if it did, and the first of `type_warnings`.
fn source_warnings(source: &str, mut type_warnings: Vec<String>, probe: &Probe<'_>) -> Vec<String> {
    if type_warnings.len() > MAX_WARNINGS {
        let more = type_warnings.len() - MAX_WARNINGS;
        type_warnings.truncate(MAX_WARNINGS);
        type_warnings.push(format!("{more} more types and pointers are untyped in part"));
    }
    let mut warnings = Vec::new();
    if let Some(error) = &probe.failure {
        warnings.push(format!("the structs of {source} are untyped: {error}"));
    }
    warnings.extend(type_warnings.iter().map(|warning| format!("in {source}, {warning}")));
    warnings
}

/// Gives the kernels that `instantiate` asks for their names.
fn name_instances(front_end: &FrontEnd<'_>, probe: &Probe<'_>, kernels: &mut [Kernel]) -> Result<()> {
    let input = front_end.text.unit.input;
    for asked @ Instance { cpp: instance, rust_name } in &input.instances {
        let symbol = probe.instance(instance);
        let Some(kernel) = kernels.iter_mut().find(|kernel| Some(kernel.symbol.as_str()) == symbol) else {
            if let Some(error) = &probe.failure {
                return Err(error.clone());
            }
            bail!("cannot instantiate `{instance}` in {}: it is not a __global__ function template", input.label);
        };
        kernel.other_names.extend(asked.names());
        if let Some(name) = rust_name
            && let Some(earlier) = kernel.alias.replace(name.clone())
        {
            bail!("`{instance}` in {} is instantiated as both `{earlier}` and `{name}`; keep one", input.label);
        }
    }
    Ok(())
}

/// Reads lowered C, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(text: &str) {
    let lowered = Lowered::parse(text, false);
    comments::kernel_positions(text).for_each(drop);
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
    values::bytes_of(text.as_bytes(), "a");
    Expansion::find(&Export("A".to_owned()), text.as_bytes());
}
