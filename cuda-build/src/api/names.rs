//! The Rust names of C++ things. `docs/launching.md` states these rules, and crates depend on them.

use cuda_image::__private::manifest::Manifest;
use cuda_image::__private::{parse_type, split_outside_brackets};
use cuda_image::Type;
use std::collections::{BTreeSet, HashMap, HashSet};

/// Names that generated code needs for itself, or that no Rust item can have.
const RESERVED: &str =
    "BUNDLE self Self super crate _ bool i8 u8 i16 u16 i32 u32 i64 u64 i128 u128 isize usize f32 f64";

/// The words that stand for C++ text in a name: `reduce<float, 256>` gives `reduce_f32_256`.
fn words(text: &str) -> String {
    type_words(&parse_type(text))
}

fn type_words(ty: &Type) -> String {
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

/// Gives every item a path that no other has. `aliased` tells which kernels the user named.
pub fn assign(manifest: &mut Manifest, aliased: &[bool]) {
    let mut overloads: HashMap<String, usize> = HashMap::new();
    for kernel in &manifest.kernels {
        *overloads.entry(kernel.info.name().to_owned()).or_default() += 1;
    }
    let (mut chosen, mut derived) = (Vec::new(), Vec::new());
    for (kernel, &aliased) in manifest.kernels.iter_mut().zip(aliased) {
        if !aliased {
            kernel.path = item_path(kernel.info.name());
            if let Some(own) = kernel.path.last_mut().filter(|_| overloads[kernel.info.name()] > 1) {
                own.extend(kernel.info.params().iter().map(|param| format!("_{}", type_words(param.ty()))));
            }
        }
        if aliased { &mut chosen } else { &mut derived }.push(&mut kernel.path);
    }
    for variable in &mut manifest.variables {
        variable.path = item_path(&variable.name);
        derived.push(&mut variable.path);
    }
    derived.extend(manifest.types.iter_mut().map(|ty| &mut ty.path));

    let mut taken = HashSet::new();
    let mut claim = |parent: &[String], name: &str| {
        let mut path = [parent, &[name.to_owned()]].concat();
        let own = parent.len();
        if !path[own].starts_with(|c: char| c.is_alphabetic() || c == '_') {
            path[own].insert(0, '_');
        }
        while RESERVED.split(' ').any(|reserved| reserved == path[own]) || !taken.insert(path.clone()) {
            path[own].push('_');
        }
        path
    };
    for path in chosen {
        *path = claim(&[], &path[0]);
    }
    let namespaces: BTreeSet<_> =
        derived.iter().flat_map(|path| (1..path.len()).map(|len| path[..len].to_vec())).collect();
    let mut modules = HashMap::from([(Vec::new(), Vec::new())]);
    for namespace in namespaces {
        let (parent, own) = namespace.split_at(namespace.len() - 1);
        let module = claim(&modules[parent], &own[0]);
        modules.insert(namespace, module);
    }
    for path in derived {
        let (parent, own) = path.split_at(path.len() - 1);
        *path = claim(&modules[parent], &own[0]);
    }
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
