//! Each crate's imports point one way: never to a higher layer, and never in a circle.
//!
//! An import is any path that starts with `crate` or `super`, or a `use` of a child module. It counts as an import of the
//! file that defines the item, whichever `pub use` it goes through.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use syn::visit::Visit;

/// From the bottom up.
const BUILD_LAYERS: &[&str] = &["base", "syntax", "plan", "runner", "toolkit", "stage", "product", "entry"];
/// From the bottom up.
const RUNTIME_LAYERS: &[&str] = &[
    "sync",
    "driver",
    "error",
    "contexts",
    "stream",
    "order",
    "types",
    "layout",
    "load",
    "function",
    "launch",
    "global",
    "graph",
    "bundle",
    "linker",
    "generated",
    "for_cudarc",
    "sys",
];

/// A path from the crate root, such as `["plan", "flags"]`.
type ItemPath = Vec<String>;

/// What one file says.
#[derive(Default)]
struct Module {
    path: ItemPath,
    children: BTreeSet<String>,
    imports: Vec<ItemPath>,
    /// Where each name that it exports with `pub use` comes from.
    exports: BTreeMap<String, ItemPath>,
    /// How many `mod name { ... }` blocks the visitor is in.
    inline_depth: usize,
}

impl Module {
    /// The path from the crate root, unless it leads to another crate or to an item of this file.
    fn absolute(&self, segments: &[String]) -> Option<ItemPath> {
        let supers = segments.iter().take_while(|segment| *segment == "super").count();
        match segments.first()?.as_str() {
            "crate" => Some(segments[1..].to_vec()),
            "super" => {
                let levels_up = supers.saturating_sub(self.inline_depth);
                Some([&self.path[..self.path.len() - levels_up], &segments[supers..]].concat())
            }
            first if self.children.contains(first) => Some([&self.path, segments].concat()),
            _ => None,
        }
    }
}

/// The whole paths in a `use`, whose segments so far are `prefix`.
fn paths_in(tree: &syn::UseTree, prefix: &[String]) -> Vec<ItemPath> {
    let with = |ident: &syn::Ident| [prefix, &[ident.to_string()]].concat();
    match tree {
        syn::UseTree::Path(path) => paths_in(&path.tree, &with(&path.ident)),
        syn::UseTree::Name(name) => vec![with(&name.ident)],
        syn::UseTree::Rename(rename) => vec![with(&rename.ident)],
        syn::UseTree::Glob(_) => vec![prefix.to_vec()],
        syn::UseTree::Group(group) => group.items.iter().flat_map(|tree| paths_in(tree, prefix)).collect(),
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.content.is_none() {
            self.children.insert(item.ident.to_string());
        }
        self.inline_depth += 1;
        syn::visit::visit_item_mod(self, item);
        self.inline_depth -= 1;
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        for path in paths_in(&item.tree, &[]) {
            let Some(path) = self.absolute(&path) else { continue };
            if matches!(item.vis, syn::Visibility::Public(_)) {
                self.exports.insert(path[path.len() - 1].clone(), path.clone());
            }
            self.imports.push(path);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        if segments.len() > 1 {
            self.imports.extend(self.absolute(&segments));
        }
        syn::visit::visit_path(self, path);
    }
}

/// The files of a crate, by their module paths.
#[derive(Default)]
struct Crate {
    modules: BTreeMap<ItemPath, Module>,
}

impl Crate {
    fn add(&mut self, path: ItemPath, source: &str) {
        let mut module = Module { path: path.clone(), ..Module::default() };
        module.visit_file(&syn::parse_file(source).unwrap());
        self.modules.insert(path, module);
    }

    /// Adds the module in `file`, and all those below it, which are in `folder`.
    fn read(&mut self, path: ItemPath, file: &Path, folder: &Path) {
        self.add(path.clone(), &std::fs::read_to_string(file).unwrap());
        for child in self.modules[&path].children.clone() {
            let folder = folder.join(&child);
            let file = if folder.is_dir() { folder.join("mod.rs") } else { folder.with_extension("rs") };
            self.read([&path[..], &[child]].concat(), &file, &folder);
        }
    }

    /// The module that defines the item at `path`.
    fn definer<'a>(&'a self, path: &[String]) -> &'a ItemPath {
        let module = (0..=path.len()).rev().find_map(|len| self.modules.get(&path[..len])).unwrap();
        match path.get(module.path.len()).and_then(|name| module.exports.get(name)) {
            Some(origin) => self.definer(origin),
            None => &module.path,
        }
    }

    fn imported_by(&self, module: &ItemPath) -> BTreeSet<&ItemPath> {
        let imports = self.modules[module].imports.iter().map(|path| self.definer(path));
        imports.filter(|imported| *imported != module).collect()
    }

    /// Every import that points up or closes a circle. With no `layers`, only circles count.
    fn violations(&self, layers: &[&str]) -> Vec<String> {
        // The crate root only exports, and stands above all.
        let layer = |module: &ItemPath| match module.first().filter(|_| !layers.is_empty()) {
            Some(top) => layers.iter().position(|layer| layer == top).unwrap_or_else(|| panic!("{top} is no layer")),
            None => layers.len(),
        };
        let mut violations = Vec::new();
        for module in self.modules.keys() {
            for imported in self.imported_by(module) {
                let import = format!("{} imports {}", module.join("::"), imported.join("::"));
                if layer(imported) > layer(module) {
                    violations.push(format!("{import}, which is above it"));
                } else if self.reaches(imported, module) {
                    violations.push(format!("{import}, which leads back to it"));
                }
            }
        }
        violations
    }

    fn reaches(&self, from: &ItemPath, to: &ItemPath) -> bool {
        let mut seen = BTreeSet::new();
        let mut pending = vec![from];
        while let Some(module) = pending.pop() {
            if seen.insert(module) {
                pending.extend(self.imported_by(module));
            }
        }
        seen.contains(to)
    }
}

fn sources_of(package: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(package).join("src")
}

/// The path and the text of each Rust file in a folder and below it.
fn files_in(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = glob::glob(folder.join("**/*.rs").to_str().unwrap()).unwrap().map(Result::unwrap);
    let files = Vec::from_iter(paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())));
    assert!(!files.is_empty());
    files
}

#[test]
fn imports_point_down_and_close_no_circle() {
    for (package, layers) in [("cuda-build", BUILD_LAYERS), ("cuda-rt", RUNTIME_LAYERS), ("cuda-image", &[])] {
        let source = sources_of(package);
        let mut this = Crate::default();
        this.read(Vec::new(), &source.join("lib.rs"), &source);
        assert!(this.modules.len() > 30);
        assert_eq!(this.violations(layers), [""; 0], "in {package}");
    }
}

#[test]
fn only_its_adapter_uses_cudarc() {
    let source = sources_of("cuda-rt");
    for (path, text) in files_in(&source).iter().filter(|(path, _)| !path.starts_with(source.join("for_cudarc"))) {
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        let uses = Vec::from_iter(code.filter(|line| line.replace("for_cudarc", "").contains("cudarc::")));
        assert_eq!(uses, [""; 0], "in {}", path.display());
    }
}

#[test]
fn the_check_finds_both_faults_through_a_re_export() {
    let mut faulty = Crate::default();
    for (path, source) in [
        ("", "mod base; mod plan;"),
        ("base", "fn f() { crate::plan::A::new(); }"),
        ("plan", "mod a; mod b; pub use a::A;"),
        ("plan a", "use super::b::B;"),
        ("plan b", "use crate::plan::{A as Other};"),
    ] {
        faulty.add(path.split_whitespace().map(String::from).collect(), source);
    }
    let expected = [
        "base imports plan::a, which is above it",
        "plan::a imports plan::b, which leads back to it",
        "plan::b imports plan::a, which leads back to it",
    ];
    assert_eq!(faulty.violations(BUILD_LAYERS), expected);
}

#[test]
fn the_runner_knows_nothing_of_cuda() {
    for (file, source) in files_in(&sources_of("cuda-build").join("runner")) {
        for word in ["cuda_image", "nvcc", "ptxas", "cubin", "crate::plan"] {
            assert!(!source.contains(word), "{} speaks of {word}", file.display());
        }
    }
}
