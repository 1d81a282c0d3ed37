//! Gives each kernel, variable and type of a manifest a Rust path that no other has.
//!
//! The manifest comes in with C++ names, and its paths are filled in. Crates depend on the order in which names are
//! given.

use super::types::NUMBER_SIGN;
use crate::stage::interface::{item_path, type_words};
use cuda_image::__private::manifest::{Body, Library, Manifest, TypeDef};
use cuda_image::Type;
use std::collections::{BTreeSet, HashMap, HashSet};

/// Names that generated code needs for itself, or that no Rust item can have.
const RESERVED: &[&str] = &[
    "BUNDLE", "self", "Self", "super", "crate", "_", "bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64",
    "i128", "u128", "isize", "usize", "f32", "f64",
];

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

/// The names of the types that the first release gave a Rust type too. It gave none to a struct with a letter outside
/// ASCII in its name, to the second of two that print alike, or to what only those lead to.
fn types_of_first_release(manifest: &Manifest) -> HashSet<String> {
    let definitions: HashMap<&str, &TypeDef> = manifest.types.iter().map(|ty| (ty.name.as_str(), ty)).collect();
    let params = manifest.kernels.iter().flat_map(|kernel| kernel.info.params()).map(|param| param.ty());
    let mut pending: Vec<_> = params.chain(manifest.variables.iter().map(|variable| &variable.ty)).collect();
    let mut released = HashSet::new();
    while let Some(ty) = pending.pop() {
        let Type::Named { name, .. } = ty.leaf() else { continue };
        let Some(definition) = definitions.get(name.as_str()) else { continue };
        let is_numbered = name.rsplit_once(NUMBER_SIGN).is_some_and(|(_, number)| number.parse::<u32>().is_ok());
        let is_new = is_numbered || (!name.is_ascii() && definition.former_path.is_none());
        if !is_new
            && released.insert(name.clone())
            && let Body::Record { fields, .. } = &definition.body
        {
            pending.extend(fields.iter().map(|field| &field.ty));
        }
    }
    released
}

/// Gives every item a path that no other has. `aliased` tells which kernels the user named.
pub fn assign(manifest: &mut Manifest, aliased: &[bool]) {
    let released_types = types_of_first_release(manifest);
    let mut overloads: HashMap<String, usize> = HashMap::new();
    for kernel in &manifest.kernels {
        *overloads.entry(kernel.info.name().to_owned()).or_default() += 1;
    }
    let mut taken = Taken::default();
    let mut released = Vec::new();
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
        released.push(&mut kernel.path);
    }
    for variable in &mut manifest.variables {
        variable.path = item_path(&variable.name);
        released.push(&mut variable.path);
    }
    // A name that is new must never take the place of one that a program may use.
    let mut new = Vec::new();
    for TypeDef { name, path, former_path, .. } in &mut manifest.types {
        if !released_types.contains(name) {
            *former_path = None;
            new.push(path);
        } else if let Some(former_path) = former_path {
            released.push(former_path);
            new.push(path);
        } else {
            released.push(path);
        }
    }
    taken.claim_all(released);
    taken.claim_all(new);
}

/// Gives each function and type of a library a name that no other has. The functions come first.
pub fn assign_in_library(library: &mut Library) {
    let mut taken = Taken::default();
    // Functions have names apart from those of modules, so one of them may be called `raw` too.
    for function in &mut library.functions {
        function.name = taken.claim(&[], &function.name).concat();
    }
    taken.paths.insert(vec!["raw".to_owned()]);
    taken.claim_all(library.types.iter_mut().map(|definition| &mut definition.path).collect());
}
