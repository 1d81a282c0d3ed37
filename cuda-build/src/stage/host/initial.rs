//! Has the host's compiler work out what `T{}` is, for each struct of a library's functions. The debug information does not say.

use super::object::{HostCompile, OBJECT_FILE};
use super::source::HostSource;
use crate::base::error::{Cause, Result};
use crate::plan::InputKind;
use crate::stage::exports::Exports;
use crate::stage::interface::{INITIALISATION, Initialisation, MAX_VALUE_BYTES};
use cuda_image::__private::manifest::{Body, InitialValue};
use object::{Object, ObjectSection, ObjectSymbol};

const PREFIX: &str = "__cuda_build_";

/// `@answer<T>` starts with the number of an [`Initialisation`] and, if that says so, ends with the value.
const ANSWER: &str = "
template <class T, int N = @initial<T>::value> struct @answer { char kind = N; };
template <class T> struct @answer<T, 1> { char kind = 1; T value{}; };
";

pub fn add_initial_values(compiler: HostCompile<'_>, source: &HostSource<'_>, exports: &mut Exports) -> Result<()> {
    // C has no initialisers in a struct.
    if source.unit.input.kind == InputKind::C {
        return Ok(());
    }
    let (mut asked, mut spellings) = (Vec::new(), Vec::new());
    for (key, definition) in exports.types.iter_mut().filter(|(_, one)| matches!(one.body, Body::Record { .. })) {
        definition.initial = InitialValue::Unknown;
        if let Some(spelling) = exports.spellings.get(key) {
            spellings.push(spelling.as_str());
            asked.push(definition);
        }
    }
    for (definition, answer) in asked.into_iter().zip(answers(compiler, source, &spellings)?) {
        let Some(answer @ [kind, ..]) = answer.as_deref() else { continue };
        definition.initial = match Initialisation::of_number((*kind).into()) {
            Initialisation::Zeros => InitialValue::Zeros,
            Initialisation::Constant if definition.size <= MAX_VALUE_BYTES && answer.len() as u64 > definition.size => {
                InitialValue::of_bytes(&answer[answer.len() - definition.size as usize..])
            }
            _ => InitialValue::Unknown,
        };
    }
    Ok(())
}

/// The bytes of each type's answer, unless the compiler refuses its name or the value holds an address.
fn answers(compiler: HostCompile<'_>, source: &HostSource<'_>, types: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
    if types.is_empty() {
        return Ok(Vec::new());
    }
    let symbol = |index| format!("{PREFIX}initial_{index}");
    let mut questions = [INITIALISATION, ANSWER].concat().replace('@', PREFIX);
    for (index, ty) in types.iter().enumerate() {
        let name = symbol(index);
        questions +=
            &format!("__attribute__((used)) constexpr {PREFIX}answer<{ty} > {name} __asm__(\"{name}\"){{}};\n");
    }
    match compiler.tools.runner.run(&compiler.asking_step("evaluate the structs of", source, &questions)?) {
        Ok(mut outputs) => {
            let object = outputs.take(OBJECT_FILE)?;
            let file = object::File::parse(&*object).ok();
            Ok((0..types.len()).map(|index| plain_bytes(file.as_ref()?, &symbol(index))).collect())
        }
        Err(error) if error.cause() != Cause::Rejected => Err(error),
        Err(_) if types.len() == 1 => Ok(vec![None]),
        Err(_) => {
            let (first, second) = types.split_at(types.len() / 2);
            Ok([answers(compiler, source, first)?, answers(compiler, source, second)?].concat())
        }
    }
}

/// A variable's bytes, unless the linker is to fill in some of them.
fn plain_bytes(file: &object::File<'_>, name: &str) -> Option<Vec<u8>> {
    let symbol = file.symbol_by_name(name)?;
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    let place = symbol.address()..symbol.address() + symbol.size();
    if section.relocations().any(|(offset, _)| place.contains(&offset)) {
        return None;
    }
    section.data_range(symbol.address(), symbol.size()).ok()?.map(<[u8]>::to_vec)
}
