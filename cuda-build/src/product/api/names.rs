//! Gives each kernel, variable and type of a manifest a Rust path that no other has.
//!
//! Crates depend on the order in which names are given.

use crate::stage::interface::{item_path, type_words};
use cuda_image::__private::manifest::{Body, Exported, Library, Manifest, TypeDef};
use cuda_image::__private::{canonical_name, split_outside_brackets};
use std::collections::{BTreeSet, HashMap, HashSet};

/// Names that generated code needs for itself, or that no Rust item can have.
const RESERVED: &[&str] = &[
    "BUNDLE", "self", "Self", "super", "crate", "_", "bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64",
    "i128", "u128", "isize", "usize", "f32", "f64",
];

/// The parameters that generated functions have of their own.
const GENERATED_PARAMETERS: [&str; 3] = ["stream", "config", "target"];

/// The paths that are in use.
#[derive(Default)]
struct Taken {
    paths: HashSet<Vec<String>>,
    /// The module of each C++ namespace.
    modules: HashMap<Vec<String>, Vec<String>>,
}

impl Taken {
    /// The first free name in the module `parent`.
    fn claim(&mut self, parent: &[String], name: &str) -> Vec<String> {
        let mut name = name.to_owned();
        if !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            name.insert(0, '_');
        }
        loop {
            let mut path = parent.to_vec();
            path.push(name.clone());
            let is_reserved = RESERVED.contains(&name.as_str());
            if !is_reserved && self.paths.insert(path.clone()) {
                return path;
            }
            name.push('_');
        }
    }

    fn claim_in_namespace(&mut self, wanted: &[String]) -> Vec<String> {
        let (namespace, own) = wanted.split_at(wanted.len() - 1);
        self.claim(&self.modules.get(namespace).cloned().unwrap_or_default(), &own[0])
    }

    /// Makes each path free: first the modules of all, then the items in order.
    fn claim_all(&mut self, paths: Vec<&mut Vec<String>>) {
        let namespaces: BTreeSet<_> =
            paths.iter().flat_map(|path| (1..path.len()).map(|len| path[..len].to_vec())).collect();
        for namespace in namespaces {
            if !self.modules.contains_key(&namespace) {
                let module = self.claim_in_namespace(&namespace);
                self.modules.insert(namespace, module);
            }
        }
        for path in paths {
            *path = self.claim_in_namespace(path);
        }
    }
}

/// Gives every item a path that no other has. `aliased` tells which kernels the user named.
pub fn assign(manifest: &mut Manifest, aliased: &[bool]) {
    let mut overloads: HashMap<String, usize> = HashMap::new();
    for kernel in &manifest.kernels {
        *overloads.entry(kernel.info.name().to_owned()).or_default() += 1;
    }
    let mut taken = Taken::default();
    let mut paths = Vec::new();
    for (kernel, &aliased) in manifest.kernels.iter_mut().zip(aliased) {
        if aliased {
            kernel.path = taken.claim(&[], &kernel.path[0]);
            continue;
        }
        kernel.path = item_path(kernel.info.name());
        let is_overloaded = overloads[kernel.info.name()] > 1;
        if is_overloaded && let Some(own) = kernel.path.last_mut() {
            own.extend(kernel.info.params().iter().map(|param| format!("_{}", type_words(param.ty()))));
        }
        paths.push(&mut kernel.path);
    }
    for variable in &mut manifest.variables {
        variable.path = item_path(&variable.name);
        paths.push(&mut variable.path);
    }
    paths.extend(type_paths(&mut manifest.types));
    taken.claim_all(paths);
    name_exports(&mut taken, &mut manifest.exported, &manifest.types);
}

/// Gives each export its path, and drops each that only asks for a type under that type's own name.
fn name_exports(taken: &mut Taken, exported: &mut Vec<Exported>, types: &[TypeDef]) {
    let type_called =
        |name: &str| types.iter().find(|definition| canonical_name(&definition.name) == canonical_name(name));
    exported.retain(|one| one.value.is_some() || type_called(&one.name).is_none());
    let mut free = Vec::new();
    for Exported { path, name, value, .. } in exported {
        *path = item_path(name);
        let own = path.last_mut().expect("a name has a last part");
        if GENERATED_PARAMETERS.contains(&own.as_str()) {
            own.push('_');
        }
        let scopes = split_outside_brackets(name, "::");
        match type_called(&scopes[..scopes.len() - 1].join("::")) {
            Some(owner) if value.is_some() => *path = taken.claim(&owner.path, own),
            Some(owner) => {
                let (owner, modules) = owner.path.split_last().expect("a path has a last part");
                *path = taken.claim(modules, &format!("{owner}_{own}"));
            }
            None => free.push(path),
        }
    }
    taken.claim_all(free);
}

/// The path of each type. An enum is a tuple struct, whose name no parameter beside it can have.
fn type_paths(types: &mut [TypeDef]) -> Vec<&mut Vec<String>> {
    let mut paths = Vec::new();
    for TypeDef { path, body, .. } in types {
        if let (Body::Enum { .. }, Some(own)) = (body, path.last_mut())
            && GENERATED_PARAMETERS.contains(&own.as_str())
        {
            own.push('_');
        }
        paths.push(path);
    }
    paths
}

/// Gives each function and type of a library a name that no other has. The functions come first.
pub fn assign_in_library(library: &mut Library) {
    let mut taken = Taken::default();
    // Functions have names apart from those of modules, so one of them may be called `raw` too.
    for function in &mut library.functions {
        function.name = taken.claim(&[], &function.name).concat();
    }
    taken.paths.insert(vec!["raw".to_owned()]);
    taken.claim_all(type_paths(&mut library.types));
    name_exports(&mut taken, &mut library.exported, &library.types);
}
