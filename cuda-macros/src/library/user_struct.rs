//! Finds the fields of a struct that the user has written, by reading the crate's sources.
//!
//! A type comes in as syntax, and the names of its fields go out. rustc cannot list a struct's fields for a macro, and they
//! need not have the names that C++ gives them. Only those names and the primitives' are read here. rustc gives the offsets.

use crate::user_type;
use std::path::{Path, PathBuf};
use std::{env, fs};
use syn::ext::IdentExt;
use syn::{Attribute, Item, ItemStruct, Member, Type, Visibility};

/// How deeply structs in structs are followed.
const MAX_DEPTH: usize = 4;
const FLOATS: &[&str] = &["f32", "f64", "c_float", "c_double"];
const C_INTEGERS: &[&str] = &[
    "c_char",
    "c_schar",
    "c_uchar",
    "c_short",
    "c_ushort",
    "c_int",
    "c_uint",
    "c_long",
    "c_ulong",
    "c_longlong",
    "c_ulonglong",
];

/// A field at any depth.
pub struct UserField {
    pub path: Vec<Member>,
    pub holds: Holds,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Floats,
    /// Integers or pointers.
    Integers,
    Unknown,
}

impl UserField {
    /// The names that lead to it, joined by `.`.
    pub fn name(&self) -> String {
        let text = |member: &Member| match member {
            Member::Named(name) => name.unraw().to_string(),
            Member::Unnamed(index) => index.index.to_string(),
        };
        Vec::from_iter(self.path.iter().map(text)).join(".")
    }
}

/// The type's fields, if it is the one struct of that name in the macro's own file or else in the crate's `src` folder.
pub fn fields(ty: &Type) -> Option<Vec<UserField>> {
    fields_within(ty, MAX_DEPTH)
}

fn fields_within(ty: &Type, depth_left: usize) -> Option<Vec<UserField>> {
    let depth_left = depth_left.checked_sub(1)?;
    let definition = find(ty)?;
    let mut fields = Vec::new();
    for (field, member) in definition.fields.iter().zip(definition.fields.members()) {
        let holds = holds(&field.ty);
        let nested =
            if holds == Holds::Unknown { fields_within(user_type::ungrouped(&field.ty), depth_left) } else { None };
        for UserField { path, holds } in nested.unwrap_or_else(|| vec![UserField { path: Vec::new(), holds }]) {
            fields.push(UserField { path: [vec![member.clone()], path].concat(), holds });
        }
    }
    Some(fields)
}

fn holds(ty: &Type) -> Holds {
    match user_type::ungrouped(ty) {
        Type::Array(array) => holds(&array.elem),
        Type::Ptr(_) | Type::Reference(_) => Holds::Integers,
        ty if user_type::is_named(ty, FLOATS) => Holds::Floats,
        ty if user_type::is_primitive(ty) || user_type::is_named(ty, C_INTEGERS) => Holds::Integers,
        _ => Holds::Unknown,
    }
}

fn find(ty: &Type) -> Option<ItemStruct> {
    let Type::Path(path) = ty else { return None };
    let segments = &path.path.segments;
    // A path like `ops::Shape` may lead to a generated type, or into another crate.
    let is_in_crate =
        segments.len() == 1 || (segments.len() == 2 && segments[0].ident == "super") || segments[0].ident == "crate";
    let name = segments.last().filter(|_| is_in_crate)?.ident.to_string();

    let own_file = proc_macro::Span::call_site().local_file();
    let mut found = own_file.iter().flat_map(|file| structs_in(file, &name, true)).collect::<Vec<_>>();
    if found.is_empty() {
        let mut files = Vec::new();
        add_sources(&Path::new(&env::var_os("CARGO_MANIFEST_DIR")?).join("src"), &mut files);
        found = files.iter().flat_map(|file| structs_in(file, &name, false)).collect();
    }
    let [only] = <[Found; 1]>::try_from(found).ok()?;
    only.is_usable.then_some(only.definition)
}

struct Found {
    definition: ItemStruct,
    /// Whether it has the same fields in every build, and the macro's code can reach them.
    is_usable: bool,
}

/// The structs called `name` in a file. With `is_own`, the macro is called in that file.
fn structs_in(file: &Path, name: &str, is_own: bool) -> Vec<Found> {
    let text = fs::read_to_string(file).ok().filter(|text| text.contains(&format!("struct {name}")));
    let mut found = Vec::new();
    if let Some(parsed) = text.and_then(|text| syn::parse_file(&text).ok()) {
        add_structs(parsed.items, name, is_own, &mut found);
    }
    found
}

/// With `sees_private`, the items are in a module that the macro's call is in too.
fn add_structs(items: Vec<Item>, name: &str, sees_private: bool, found: &mut Vec<Found>) {
    let is_conditional = |attributes: &[Attribute]| attributes.iter().any(|attribute| attribute.path().is_ident("cfg"));
    for item in items {
        match item {
            Item::Struct(definition) if definition.ident == name => {
                let is_reachable = |field: &syn::Field| {
                    !is_conditional(&field.attrs) && (sees_private || !matches!(field.vis, Visibility::Inherited))
                };
                let is_usable = definition.generics.params.is_empty()
                    && !is_conditional(&definition.attrs)
                    && definition.fields.iter().all(is_reachable);
                found.push(Found { definition, is_usable });
            }
            Item::Mod(module) => add_structs(module.content.map_or(Vec::new(), |(_, items)| items), name, false, found),
            _ => {}
        }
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
