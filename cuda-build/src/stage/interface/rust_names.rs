//! Chooses the Rust names for C++ names.
//!
//! `docs/types.md` states these rules, and crates depend on them.

use cuda_image::__private::{parse_type, split_outside_brackets};
use cuda_image::Type;
use std::collections::BTreeSet;

/// The words that stand for C++ text in a name: `reduce<float, 256>` gives `reduce_f32_256`.
fn words(text: &str) -> String {
    type_words(&parse_type(text))
}

pub fn type_words(ty: &Type) -> String {
    match ty {
        Type::ConstPointer(pointee) => format!("cptr_{}", type_words(pointee)),
        Type::MutPointer(pointee) => format!("ptr_{}", type_words(pointee)),
        Type::Array(element, len) => format!("{}x{len}", type_words(element)),
        Type::Scalar(scalar) => scalar.fixed_width().name().to_lowercase(),
        Type::Named { name, .. } => {
            let name = without_cast(name);
            let unqualified = split_outside_brackets(name, "::").pop().unwrap_or(name);
            segment_words(unqualified).trim_start_matches('_').to_owned()
        }
        Type::Untyped(size) => format!("bytes{size}"),
        _ => "void".to_owned(),
    }
}

/// A literal is printed with a cast, as in `(unsigned int)4`.
fn without_cast(name: &str) -> &str {
    match name.strip_prefix('(').and_then(|rest| rest.rsplit_once(')')) {
        Some((_cast, value)) => value,
        None => name,
    }
}

/// The words for one segment of a path, with its template arguments.
fn segment_words(segment: &str) -> String {
    let (base, arguments) = segment.strip_suffix('>').and_then(|rest| rest.split_once('<')).unwrap_or((segment, ""));
    let base = base.replace('-', "neg").replace(|c: char| !c.is_alphanumeric() && c != '_', " ");
    let mut parts: Vec<_> = base.split_whitespace().map(str::to_owned).collect();
    for argument in split_outside_brackets(arguments, ",") {
        if !argument.is_empty() {
            parts.push(words(argument));
        }
    }
    parts.join("_")
}

/// The path of a kernel or variable: a module for each namespace.
pub fn item_path(name: &str) -> Vec<String> {
    split_outside_brackets(name, "::").into_iter().map(segment_words).collect()
}

/// The path of a type. One that is nested in one of `classes` joins their names with `_`.
pub fn type_path(name: &str, classes: &BTreeSet<String>) -> Vec<String> {
    let segments = split_outside_brackets(name, "::");
    let is_class = |len: usize| classes.contains(&segments[..len].join("::"));
    let namespaces = (1..segments.len()).take_while(|&len| !is_class(len)).count();
    let mut path = item_path(if name == "CUtensorMap_st" { "CUtensorMap" } else { name });
    let own = path.split_off(namespaces).join("_");
    path.push(own.strip_prefix("__").unwrap_or(&own).to_owned());
    path
}

#[test]
fn template_arguments_become_words() {
    for (name, path) in [
        ("ops::reduce<float, 256>", "ops::reduce_f32_256"),
        ("k<unsigned long, (unsigned int)4, -1, true>", "k_u64_4_neg1_true"),
        ("a::b::k<__half const*, ns::Pair<int, char>>", "a::b::k_cptr_f16_Pair_i32_i8"),
    ] {
        assert_eq!(item_path(name).join("::"), path);
    }
    let classes = BTreeSet::from(["ns::Outer<int>".to_owned()]);
    assert_eq!(type_path("ns::Outer<int>::Inner", &classes), ["ns", "Outer_i32_Inner"]);
}
