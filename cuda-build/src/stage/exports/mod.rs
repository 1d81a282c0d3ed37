//! The exports stage: finds the host functions that a library's source defines, so that Rust can be generated for them.
//!
//! The names are the symbols of an object with debug information. The types are the host compiler's own account of them, so
//! they are those of the target, wherever in the source a function is.
//!
//! [`debug_info`] reads that account, [`layout`] and [`types`] make our types of it, and [`passing`] decides whether Rust
//! would pass a value as C++ does.

mod debug_info;
mod function;
mod layout;
mod lookup;
mod names;
mod passing;
mod symbols;
mod types;

pub use function::{Claim, Function};
pub use passing::{Convention, Leaf, Passing};
pub use symbols::{InstanceVariable, Known};

use crate::base::error::{Error, Result};
use crate::runner::cache::Key;
use crate::runner::{Runner, Step};
use cuda_image::__private::manifest::TypeDef;
use debug_info::{DebugInfo, Sections};
use function::{Definitions, FunctionReader};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use types::Types;

/// What one source exports.
///
/// Everywhere in it, the name of a named type is a key of `types`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Exports {
    pub functions: Vec<Function>,
    pub unbound: Vec<Unbound>,
    pub types: BTreeMap<String, TypeDef>,
    /// The C++ that names each struct and union that has a name, by its key.
    pub spellings: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

/// A function that gets no binding.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unbound {
    pub name: String,
    pub reason: String,
}

/// Reads the object that `step` writes. Only the result is cached, because the object is large.
pub fn describe(runner: &Runner, step: &Step<'_>, known: &Known) -> Result<Exports> {
    let key = Key::of_this_revision("exports").digest(step.key()).debug(known).finish();
    if let Some(exports) = runner.cache.get_record(key) {
        return Ok(exports);
    }
    let object = runner.run_uncached(step)?.take(step.outputs[0])?;
    let exports = runner.time("read the functions of", &step.subject, || read(&object, known))?;
    runner.cache.put_record(key, &exports);
    Ok(exports)
}

/// The exports of an ELF object. A function that its debug information does not describe is unbound.
pub fn read(object: &[u8], known: &Known) -> Result<Exports> {
    let file =
        object::File::parse(object).map_err(|error| Error::new(format!("cannot read a host object: {error}")))?;
    let wanted = symbols::wanted(&file, known);
    let sections = Sections::relocated(&file);
    let Some(info) = DebugInfo::parse(&sections) else {
        let undescribed = |one: symbols::Wanted| Unbound { name: one.name, reason: function::UNDESCRIBED.to_owned() };
        return Ok(Exports { unbound: wanted.into_iter().map(undescribed).collect(), ..Exports::default() });
    };

    let is_x86 = object::Object::architecture(&file) == object::Architecture::X86_64;
    let definitions = Definitions::index(&info);
    let mut types = Types::new(&info);
    let mut exports = Exports::default();
    for one in wanted {
        match (FunctionReader { definitions: &definitions, types: &mut types, is_x86, claims: Vec::new() }).read(&one) {
            Ok(function) => exports.functions.extend(function),
            Err(reason) => exports.unbound.push(Unbound { name: one.name, reason }),
        }
    }
    let finished = types.finish();
    Ok(Exports { types: finished.definitions, spellings: finished.spellings, warnings: finished.warnings, ..exports })
}

/// Reads an object, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let instance = InstanceVariable { symbol: "instance".into(), cpp: "f<1>".into(), rust_name: "f".into() };
    let _ = read(bytes, &Known { instances: vec![instance], ..Known::default() });
}
