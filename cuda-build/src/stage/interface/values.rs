//! Has the compiler work out constants: those that are exported, and the values of structs with member initialisers.
//!
//! Each becomes a variable after the source, whose bytes are then read from the PTX.

use super::expansion::Expansion;
use super::probe::{Probe, has_pointer};
use super::question::{self, FILE, Initialisation};
use super::tokens::PREFIX;
use super::types::Types;
use crate::base::error::{Cause, Error, Result, bail};
use crate::stage::front_end::FrontEnd;
use cuda_image::__private::manifest::{Exported, InitialValue, TypeDef};
use cuda_image::Type;
use memchr::memmem;
use std::collections::BTreeMap;

/// The most bytes of one value. Each is a token of generated Rust.
pub const MAX_VALUE_BYTES: u64 = 1 << 20;

/// A variable's `bytes` are those of its struct. A bare number would be written in another way.
const BOX: &str = "template <class T> struct @box { T value; };\n";
/// An array cannot be copied by an initialiser. This needs C++14, so it is there only for one.
const ARRAY_BOX: &str = "
template <class T> constexpr void @copy(T &to, const T &from) { to = from; }
template <class T, decltype(sizeof 0) N> constexpr void @copy(T (&to)[N], const T (&from)[N]) {
    for (decltype(N) i = 0; i < N; i++) @copy(to[i], from[i]);
}
template <class T> constexpr @box<T> @boxed(const T &from) { @box<T> to{}; @copy(to.value, from); return to; }
";

/// An export whose type is known, and whose value is not yet.
pub struct Typed<'a> {
    expansion: &'a Expansion,
    ty: Type,
    /// The C++ for that type, if it is a constant's.
    of_value: Option<String>,
}

impl<'a> Typed<'a> {
    pub fn new(expansion: &'a Expansion, source: &str, probe: &Probe<'_>, types: &mut Types<'_>) -> Result<Self> {
        let refuse = |reason: &str| Error::new(format!("cannot export `{}` from {source}: {reason}", expansion.name));
        let unknown = || {
            probe
                .failure
                .clone()
                .unwrap_or_else(|| refuse("Rust has no type for it; export a number, an enum, a struct or an array"))
        };
        let (reading, answer) = probe.export(expansion).ok_or_else(unknown)?;
        let ty = types.of_export(answer).ok_or_else(unknown)?;
        if reading.is_value && has_pointer(&ty) {
            return Err(refuse("an address is no constant; for a text, export an array of `char` or a macro"));
        }
        if reading.is_value && ty.size() > MAX_VALUE_BYTES {
            return Err(refuse(&format!("it has more than {MAX_VALUE_BYTES} bytes; make it a `__device__` variable")));
        }
        Ok(Self { expansion, ty, of_value: reading.is_value.then_some(reading.ty) })
    }
}

/// One constant to work out.
enum Wanted<'a> {
    Export {
        text: &'a str,
        cpp_type: &'a str,
        is_array: bool,
    },
    /// With the C++ that gives the struct a name.
    Initial {
        typedef: &'a dyn Fn(&str) -> String,
    },
}

/// Gives the exports their values, and each of `types` its initial one.
pub fn evaluate(
    front_end: &FrontEnd<'_>,
    probe: &Probe<'_>,
    typed: &[Typed<'_>],
    types: &mut BTreeMap<String, TypeDef>,
) -> Result<Vec<Exported>> {
    let mut initialised = Vec::new();
    for (tag, definition) in types.iter_mut() {
        let initialisation = probe.tagged(tag).map_or(Initialisation::Zeros, |leaf| leaf.initialisation);
        if initialisation != Initialisation::Zeros {
            definition.initial = InitialValue::Unknown;
        }
        if let Some(spelling) = probe
            .spelling(tag)
            .filter(|_| initialisation == Initialisation::Constant && definition.size <= MAX_VALUE_BYTES)
        {
            initialised.push((definition, move |alias: &str| spelling.typedef(alias)));
        }
    }
    let constants = typed.iter().filter_map(|Typed { expansion, ty, of_value }| {
        Some(Wanted::Export {
            text: &expansion.text,
            cpp_type: of_value.as_ref()?,
            is_array: matches!(ty, Type::Array(..)),
        })
    });
    let wanted = Vec::from_iter(constants.chain(initialised.iter().map(|(_, typedef)| Wanted::Initial { typedef })));
    let mut values = work_out(front_end, &wanted)?.into_iter();

    let mut exported = Vec::new();
    for Typed { expansion: Expansion { name, .. }, ty, of_value } in typed {
        let value = match of_value.as_ref().map(|_| values.next().flatten()) {
            None => None,
            Some(Some(mut bytes)) => {
                bytes.resize(ty.size() as usize, 0);
                Some(bytes)
            }
            Some(None) => bail!(
                "cannot export `{name}` from {}: the compiler does not know its value, or that holds an address; make it `constexpr`",
                front_end.text.unit.input.label
            ),
        };
        exported.push(Exported { path: Vec::new(), name: name.clone(), ty: ty.clone(), value });
    }
    for ((definition, _), value) in initialised.into_iter().zip(values) {
        definition.initial = value.map_or(InitialValue::Unknown, |bytes| InitialValue::of_bytes(&bytes));
    }
    Ok(exported)
}

/// The bytes of each, without the zeros at their end, or `None` where the compiler gives none.
fn work_out(front_end: &FrontEnd<'_>, wanted: &[Wanted<'_>]) -> Result<Vec<Option<Vec<u8>>>> {
    let mut is_asked = vec![true; wanted.len()];
    while is_asked.contains(&true) {
        match front_end.evaluate(&source(wanted, &is_asked, front_end.tools.toolkit.host.msvc)) {
            Ok(ptx) => {
                return Ok((0..wanted.len()).map(|index| bytes_of(&ptx, &format!("{PREFIX}value{index}"))).collect());
            }
            Err(error) if error.cause() == Cause::Rejected => {
                let refused = question::refused(&error.to_string()).into_iter();
                let refused = Vec::from_iter(refused.filter(|&index| is_asked.get(index) == Some(&true)));
                if refused.is_empty() {
                    // Some code compiles only if it is optimised. A struct can do without its value, and an export cannot.
                    return if matches!(wanted[0], Wanted::Export { .. }) {
                        Err(error)
                    } else {
                        Ok(vec![None; wanted.len()])
                    };
                }
                refused.into_iter().for_each(|index| is_asked[index] = false);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(vec![None; wanted.len()])
}

/// One line for each, which is empty if it is not asked for.
fn source(wanted: &[Wanted<'_>], is_asked: &[bool], msvc: bool) -> String {
    let device = question::device_attribute(msvc);
    let has_array = wanted.iter().any(|one| matches!(one, Wanted::Export { is_array: true, .. }));
    let prelude = [question::PRELUDE, BOX, if has_array { ARRAY_BOX } else { "" }].concat().replace('@', PREFIX);
    let mut text = format!("{prelude}#line 1 \"{FILE}\"\n");
    for (index, one) in wanted.iter().enumerate() {
        let (alias, variable) = (format!("{PREFIX}type{index}"), format!("{PREFIX}value{index}"));
        let line = match one {
            _ if !is_asked[index] => String::new(),
            Wanted::Export { text, is_array: true, .. } => {
                format!("extern \"C\" {{ extern {device} constexpr auto {variable} = {PREFIX}boxed({text}); }}")
            }
            Wanted::Export { text, cpp_type, .. } => {
                format!("extern \"C\" {{ {device} {PREFIX}box<{cpp_type}> {variable} = {{{text}}}; }}")
            }
            Wanted::Initial { typedef } => {
                format!(
                    "{} extern \"C\" {{ extern {device} constexpr {PREFIX}box<{alias}> {variable} = {{{alias}{{}}}}; }}",
                    typedef(&alias)
                )
            }
        };
        text += &(line + "\n");
    }
    text
}

/// The initialiser in a line like `.global .align 4 .b8 name[8] = {1, 0, 2};`. One that holds an address has another form.
pub(super) fn bytes_of(ptx: &[u8], name: &str) -> Option<Vec<u8>> {
    let rest = &ptx[memmem::find(ptx, format!(" .b8 {name}[").as_bytes())?..];
    let line = str::from_utf8(&rest[..memchr::memchr(b';', rest)?]).ok()?;
    let Some((_, list)) = line.split_once('{') else { return Some(Vec::new()) };
    list.strip_suffix('}')?.split(',').map(|number| number.trim().parse().ok()).collect()
}

#[test]
fn only_plain_bytes_are_a_value() {
    let ptx = b".global .align 4 .b8 a[8] = {3, 0, 205};\n.global .b8 b[4];\n.global .u64 c[1] = {generic(a)};\n.global .b8 d[8] = {0XFF(a)};";
    assert_eq!(
        ["a", "b", "c", "d", "e"].map(|name| bytes_of(ptx, name)),
        [Some(vec![3, 0, 205]), Some(vec![]), None, None, None]
    );
}
