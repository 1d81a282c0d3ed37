//! The Rust name that a C++ name asks for. `docs/types.md` states these rules, and crates depend on them.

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
            // A literal is printed with a cast, as in `(unsigned int)4`.
            let name =
                name.strip_prefix('(').and_then(|cast| cast.rsplit_once(')')).map_or(&name[..], |(_, value)| value);
            segment_words(split_outside_brackets(name, "::").pop().unwrap_or(name)).trim_start_matches('_').to_owned()
        }
        Type::Untyped(size) => format!("bytes{size}"),
        _ => "void".to_owned(),
    }
}

fn segment_words(segment: &str) -> String {
    let (base, arguments) = segment.strip_suffix('>').and_then(|rest| rest.split_once('<')).unwrap_or((segment, ""));
    let base = base.replace('-', "neg").replace(|c: char| !c.is_alphanumeric() && c != '_', " ");
    let arguments =
        split_outside_brackets(arguments, ",").into_iter().filter(|argument| !argument.is_empty()).map(words);
    base.split_whitespace().map(str::to_owned).chain(arguments).collect::<Vec<_>>().join("_")
}

/// The path of a kernel or variable: a module for each namespace.
pub fn item_path(name: &str) -> Vec<String> {
    split_outside_brackets(name, "::").into_iter().map(segment_words).collect()
}

/// The path of a type. One that is nested in one of `classes` joins their names with `_`.
pub fn type_path(name: &str, classes: &BTreeSet<String>) -> Vec<String> {
    let segments = split_outside_brackets(name, "::");
    let namespaces = (1..segments.len()).take_while(|&len| !classes.contains(&segments[..len].join("::"))).count();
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
