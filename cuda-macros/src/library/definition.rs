//! Finds the definition of a struct that the user has written, by reading the crate's sources.
//!
//! A type comes in as syntax, with the file that it is written in. The definition goes out only if the type's path or that
//! file's `use` leads to it, because the checks of another struct with the same name would fail a correct program.

use std::path::{Path, PathBuf};
use std::{env, fs};
use syn::{Attribute, Field, Item, ItemStruct, Type, UseTree, Visibility};

/// The name that stands for the module of `lib.rs` or `main.rs`.
const ROOT: &str = "crate";

pub struct Definition {
    pub item: ItemStruct,
    pub file: PathBuf,
}

/// A struct, with the name of the module that it is in.
struct Candidate {
    definition: Definition,
    module: String,
    is_in_inline_module: bool,
}

/// What one `use` brings in.
struct Import {
    /// It ends with `*` for a glob.
    path: Vec<String>,
    /// The name in the importing file.
    name: String,
}

pub fn find(ty: &Type, file: &Path) -> Option<Definition> {
    let Type::Path(written) = ty else { return None };
    let path: Vec<_> = written.path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    let mut found = match path.as_slice() {
        [name] => by_name(name, file),
        _ => by_path(&path, file),
    };
    let only = found.pop().filter(|_| found.is_empty())?;
    only.is_usable().then_some(only.definition)
}

fn by_name(name: &str, file: &Path) -> Vec<Candidate> {
    let mut imports = Vec::new();
    add_imports(&items_of(file, ""), &mut imports);
    let named: Vec<_> = imports.iter().filter(|import| import.name == name).collect();
    let own = structs_in(file, name);
    match named.as_slice() {
        [] if !own.is_empty() => own,
        [] => {
            let globs = imports.iter().filter_map(|import| import.path.strip_suffix(&["*".to_owned()]));
            globs.flat_map(|module| by_path(&[module, &[name.to_owned()]].concat(), file)).collect()
        }
        // An inline module may import it from the file's top.
        [import] if import.path == ["super", name] && !own.is_empty() => own,
        [import] if own.iter().all(|own| own.is_in_inline_module) => by_path(&import.path, file),
        _ => Vec::new(),
    }
}

fn by_path(path: &[String], file: &Path) -> Vec<Candidate> {
    let [.., module, name] = path else { return Vec::new() };
    // Any other start may be a generated module, or another crate.
    if path.len() > 2 && !["crate", "super", "self"].contains(&path[0].as_str()) {
        return Vec::new();
    }
    let module = match module.as_str() {
        "self" => module_of(file),
        "super" if path.len() == 2 => parent_of(file),
        _ => module.clone(),
    };
    let mut files = Vec::new();
    add_sources(&source_folder(), &mut files);
    let candidates = files.iter().flat_map(|file| structs_in(file, name));
    candidates.filter(|candidate| candidate.module == module).collect()
}

impl Candidate {
    /// Whether it has the same fields in every build, and the macro's code can reach them.
    fn is_usable(&self) -> bool {
        let Definition { item, file } = &self.definition;
        let calling_file = proc_macro::Span::call_site().local_file();
        let sees_private = !self.is_in_inline_module && calling_file.as_ref() == Some(file);
        let is_conditional = |attributes: &[Attribute]| attributes.iter().any(|one| one.path().is_ident("cfg"));
        let is_visible = |field: &Field| match &field.vis {
            Visibility::Public(_) => true,
            Visibility::Restricted(restricted) if restricted.path.is_ident("crate") => true,
            _ => sees_private,
        };
        item.generics.params.is_empty()
            && !is_conditional(&item.attrs)
            && item.fields.iter().all(|field| is_visible(field) && !is_conditional(&field.attrs))
    }
}

fn source_folder() -> PathBuf {
    Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join("src")
}

/// The path of a file's module, as that of a folder.
fn module_path(file: &Path) -> PathBuf {
    let is_of_folder = ["mod.rs", "lib.rs", "main.rs"].iter().any(|name| file.ends_with(name));
    if is_of_folder { file.parent().unwrap_or(file).to_owned() } else { file.with_extension("") }
}

fn module_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if name == "src" { ROOT.to_owned() } else { name.into_owned() }
}

fn module_of(file: &Path) -> String {
    module_name(&module_path(file))
}

fn parent_of(file: &Path) -> String {
    module_path(file).parent().map(module_name).unwrap_or_default()
}

/// The file's items, if its text has `part`.
fn items_of(file: &Path, part: &str) -> Vec<Item> {
    let text = fs::read_to_string(file).ok().filter(|text| text.contains(part));
    text.and_then(|text| syn::parse_file(&text).ok()).map_or(Vec::new(), |parsed| parsed.items)
}

fn structs_in(file: &Path, name: &str) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    let mut pending = vec![(None, items_of(file, &format!("struct {name}")))];
    while let Some((inline_module, items)) = pending.pop() {
        for item in items {
            match item {
                Item::Struct(item) if item.ident == name => candidates.push(Candidate {
                    definition: Definition { item, file: file.to_owned() },
                    module: inline_module.clone().unwrap_or_else(|| module_of(file)),
                    is_in_inline_module: inline_module.is_some(),
                }),
                Item::Mod(module) => {
                    pending.extend(module.content.map(|(_, items)| (Some(module.ident.to_string()), items)))
                }
                _ => {}
            }
        }
    }
    candidates
}

fn add_imports(items: &[Item], imports: &mut Vec<Import>) {
    for item in items {
        match item {
            Item::Use(item) => add_tree(&item.tree, &[], imports),
            Item::Mod(module) => module.content.iter().for_each(|(_, items)| add_imports(items, imports)),
            _ => {}
        }
    }
}

fn add_tree(tree: &UseTree, start: &[String], imports: &mut Vec<Import>) {
    let with = |last: String| [start, &[last]].concat();
    match tree {
        UseTree::Path(path) => add_tree(&path.tree, &with(path.ident.to_string()), imports),
        UseTree::Group(group) => group.items.iter().for_each(|tree| add_tree(tree, start, imports)),
        UseTree::Name(one) => imports.push(Import { path: with(one.ident.to_string()), name: one.ident.to_string() }),
        UseTree::Rename(one) => {
            imports.push(Import { path: with(one.ident.to_string()), name: one.rename.to_string() })
        }
        UseTree::Glob(_) => imports.push(Import { path: with("*".to_owned()), name: String::new() }),
    }
}

fn add_sources(folder: &Path, files: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            add_sources(&path, files);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
}
