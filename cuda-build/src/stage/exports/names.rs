//! Writes the C++ names of the debug information's types.

use super::debug_info::{Die, TypeOf};
use crate::stage::interface::type_path;
use cuda_image::__private::{list, without_hidden_namespaces};
use cuda_image::MAX_TYPE_DEPTH;
use std::collections::BTreeSet;

/// How many callbacks may take callbacks in turn. A deeper one is a pointer to `void`.
pub const MAX_CALLBACK_DEPTH: usize = 2;
/// The demangler's word for a type that has no name.
const UNNAMED: &str = "{unnamed type#1}";
/// gcc's spellings of the integers, each with the demangler's. A longer one comes before those in it.
const INTEGERS: [(&str, &str); 7] = [
    ("long long unsigned int", "unsigned long long"),
    ("long long int", "long long"),
    ("long unsigned int", "unsigned long"),
    ("long int", "long"),
    ("short unsigned int", "unsigned short"),
    ("short int", "short"),
    ("__int128 unsigned", "unsigned __int128"),
];

/// The names of a struct, union, enum or typedef.
pub struct TypeName {
    pub cpp: String,
    /// The Rust type's path.
    pub path: Vec<String>,
}

impl TypeName {
    pub fn of(die: &Die<'_>) -> Self {
        let mut name = String::new();
        let mut classes = BTreeSet::new();
        for ancestor in die.ancestors() {
            let is_namespace = ancestor.tag() == gimli::DW_TAG_namespace;
            name += ancestor.name().unwrap_or(if is_namespace { "(anonymous namespace)" } else { UNNAMED });
            if !is_namespace {
                classes.insert(tidy(&name));
            }
            name += "::";
        }
        let cpp = tidy(&(name + die.name().unwrap_or(UNNAMED)));
        Self { path: type_path(&cpp, &classes), cpp }
    }
}

/// The name that reaches an entry in its own source, with its namespaces and classes.
pub fn name_in_source(die: &Die<'_>) -> String {
    let ancestors = die.ancestors();
    let parts = Vec::from_iter(ancestors.iter().chain([die]).filter_map(Die::name));
    parts.join("::").replace("{anonymous}::", "").replace("(anonymous namespace)::", "")
}

fn tidy(name: &str) -> String {
    let name = without_hidden_namespaces(name).replace(" >", ">");
    INTEGERS.iter().fold(name, |name, (of_gcc, usual)| name.replace(of_gcc, usual))
}

/// The declaration of `name` with this type, as its author would write it. `name` may be empty.
pub fn declaration(ty: TypeOf<'_>, name: &str) -> String {
    declaration_within(ty, name, MAX_CALLBACK_DEPTH)
}

fn declaration_within(mut ty: TypeOf<'_>, name: &str, callbacks_left: usize) -> String {
    let mut declarator = name.to_owned();
    let mut qualifier = "";
    for _ in 0..MAX_TYPE_DEPTH {
        let Some(die) = ty.entry() else { break };
        let suffix = |declarator: &str, suffix: &str| match declarator.starts_with(['*', '&']) {
            true => format!("({declarator}){suffix}"),
            false => format!("{declarator}{suffix}"),
        };
        match die.tag() {
            gimli::DW_TAG_const_type => qualifier = "const ",
            gimli::DW_TAG_volatile_type | gimli::DW_TAG_restrict_type => {}
            gimli::DW_TAG_pointer_type => declarator = format!("*{}{declarator}", std::mem::take(&mut qualifier)),
            gimli::DW_TAG_reference_type => declarator.insert(0, '&'),
            gimli::DW_TAG_rvalue_reference_type => declarator.insert_str(0, "&&"),
            gimli::DW_TAG_subroutine_type => {
                let parameter = |die: &Die<'_>| match callbacks_left.checked_sub(1) {
                    Some(left) if die.tag() == gimli::DW_TAG_formal_parameter => declaration_within(die.ty(), "", left),
                    _ => "...".to_owned(),
                };
                declarator = suffix(&declarator, &format!("({})", list(die.children().iter().map(parameter))));
            }
            gimli::DW_TAG_array_type => {
                let lengths = super::layout::array_lengths(&die).unwrap_or_default();
                declarator = suffix(&declarator, &String::from_iter(lengths.iter().map(|len| format!("[{len}]"))));
            }
            _ => return format!("{qualifier}{} {declarator}", TypeName::of(&die).cpp).trim_end().to_owned(),
        }
        ty = die.ty();
    }
    format!("{qualifier}void {declarator}").trim_end().to_owned()
}
