//! Puts the PTX of independent files in one module. What is private to a file gets another name if it clashes.

use crate::syntax::ptx::{Definition, Kind, Linkage, Module};
use cuda_image::Ptx;
use std::collections::{HashMap, HashSet};

/// The PTX of all the `files`, unless they are for different targets or record the sources' lines.
pub fn combine(files: &[&[u8]]) -> Option<Vec<u8>> {
    let modules: Vec<_> = files.iter().map(|ptx| Module::parse(ptx).ok()).collect::<Option<_>>()?;
    let headers: Vec<_> =
        modules.iter().map(|module| Ptx::parse(module.header.as_bytes()).ok()).collect::<Option<_>>()?;
    let (newest, _) = headers.iter().enumerate().max_by_key(|(_, header)| header.version())?;
    if headers.iter().any(|header| header.arch() != headers[0].arch()) || modules.iter().any(|module| module.has_lines)
    {
        return None;
    }

    let all = || modules.iter().flat_map(|module| &module.definitions);
    let mut taken: HashSet<_> = all().filter(|one| is_common(one)).map(|one| one.name).collect();
    let mut new_names = Vec::new();
    for (index, module) in modules.iter().enumerate() {
        let clashing = module.definitions.iter().filter(|one| !is_common(one) && !taken.insert(one.name));
        new_names.push(HashMap::<_, _>::from_iter(clashing.map(|one| (one.name, private_name(one.name, index)))));
    }

    let mut written = HashSet::new();
    let mut definitions = Vec::new();
    for (module, names) in modules.iter().zip(&new_names) {
        let first_copies = module.definitions.iter().filter(|one| !is_common(one) || written.insert(one.name));
        definitions.extend(first_copies.map(|one| one.renamed(|name| names.get(name).map_or(name, String::as_str))));
    }
    Some(Module { definitions, ..modules[newest] }.to_text().into_bytes())
}

/// Whether its name means the same in every file.
fn is_common(definition: &Definition<'_>) -> bool {
    match definition.kind {
        Kind::Kernel | Kind::Variable => definition.linkage != Linkage::Private,
        Kind::Function => definition.linkage == Linkage::External,
        Kind::SharedVariable => false,
    }
}

/// It has the form that nvcc gives a `static` in a link, so it is demangled as before.
fn private_name(name: &str, file: usize) -> String {
    let module = format!("file{file}");
    format!("__nv_static_{}_{module}_{name}", module.len())
}

#[test]
fn private_names_are_kept_apart_and_common_ones_are_there_once() {
    let file = |version: &str, kernel: &str| {
        format!(
            ".version {version}\n.target sm_80\n.address_size 64\n.extern .func vprintf();\n.global .b8 $str[1];\n\
             .weak .global .u32 count;\n.visible .entry {kernel}() {{ mov.u64 %rd1, $str; st.u32 [count], 1; }}\n"
        )
    };
    let combined = combine(&[file("8.0", "a").as_bytes(), file("8.4", "b").as_bytes()]).unwrap();
    let module = Module::parse(&combined).unwrap();
    let names = Vec::from_iter(module.definitions.iter().map(|definition| definition.name));
    assert_eq!(names, ["vprintf", "$str", "count", "__nv_static_5_file1_$str", "a", "b"]);
    assert_eq!(module.definitions[5].addressed, ["__nv_static_5_file1_$str", "count"]);
    assert!(module.header.starts_with(".version 8.4"));
    assert!(combine(&[file("8.0", "a").as_bytes(), file("8.0", "b").replace("sm_80", "sm_75").as_bytes()]).is_none());
}
