//! Merges the types of each source on each architecture into the one list of a bundle's types.
//!
//! Within a source a type is its tag, and must be the same on every architecture. Types with different tags, or of
//! different sources, share a Rust type only if their names and all their layouts agree, down through every pointer.

use super::conflict::{Declaration, Site, differs};
use crate::base::error::Result;
use cuda_image::__private::list;
use cuda_image::__private::manifest::{Body, InitialValue, TypeDef};
use cuda_image::Type;
use std::collections::{BTreeMap, HashMap};

/// What separates the C++ name of a type from the number that tells it from others of that name.
const NUMBER_SIGN: char = '#';

/// The types that one source has on one architecture, by tag.
#[derive(Clone, Copy)]
pub struct DeclaredTypes<'a> {
    pub site: Site<'a>,
    pub types: &'a BTreeMap<String, TypeDef>,
}

/// One source's definitions by tag.
type SourceTypes<'a> = BTreeMap<&'a str, SourceType<'a>>;

#[derive(Clone, Copy)]
struct SourceType<'a> {
    /// Where it was first seen.
    first: Site<'a>,
    definition: &'a TypeDef,
}

/// Tells one source's type from all others in the bundle.
#[derive(Clone, Copy)]
struct SourceTag<'a> {
    source: &'a str,
    tag: &'a str,
}

pub struct BundleTypes<'a> {
    /// Sorted by name.
    pub definitions: Vec<TypeDef>,
    /// The name in the bundle of each source's tags.
    names: HashMap<&'a str, HashMap<&'a str, String>>,
}

impl<'a> BundleTypes<'a> {
    pub fn merge(declared: impl IntoIterator<Item = DeclaredTypes<'a>>) -> Result<Self> {
        let declared = Vec::from_iter(declared);
        let sources = by_source(declared.iter().copied())?;
        let mut by_name: BTreeMap<&str, Vec<SourceTag<'_>>> = BTreeMap::new();
        for (source, types) in &sources {
            for (tag, SourceType { definition, .. }) in types {
                by_name.entry(&definition.name).or_default().push(SourceTag { source, tag });
            }
        }

        let mut merged = Self { definitions: Vec::new(), names: HashMap::new() };
        let mut representatives = Vec::new();
        for (name, alike) in by_name {
            let mut structures = Vec::new();
            for &SourceTag { source, tag } in &alike {
                let structure =
                    if alike.len() > 1 { structure(tag, |tag| sources[source][tag].definition) } else { String::new() };
                let number = structures.iter().position(|known| *known == structure).unwrap_or(structures.len());
                let unique = if number == 0 { name.to_owned() } else { format!("{name}{NUMBER_SIGN}{}", number + 1) };
                if number == structures.len() {
                    structures.push(structure);
                    representatives
                        .push((source, TypeDef { name: unique.clone(), ..sources[source][tag].definition.clone() }));
                }
                merged.names.entry(source).or_default().insert(tag, unique);
            }
        }
        // A struct that has several initial values has none in Rust.
        let name_of = |source: &str, tag: &str| &merged.names[source][tag];
        let mut initials = HashMap::new();
        for DeclaredTypes { site, types } in &declared {
            for (tag, TypeDef { initial, .. }) in *types {
                let known = initials.entry(name_of(site.source, tag).clone()).or_insert(initial);
                *known = if *known == initial { initial } else { &InitialValue::Unknown };
            }
        }
        for (source, mut definition) in representatives {
            definition.initial = initials[&definition.name].clone();
            if let Body::Record { fields, .. } = &mut definition.body {
                for field in fields {
                    field.ty = merged.rename(source, &field.ty);
                }
            }
            merged.definitions.push(definition);
        }
        Ok(merged)
    }

    /// A type of `source`, with the bundle's name in place of its tag.
    pub fn rename(&self, source: &str, ty: &Type) -> Type {
        match ty.leaf() {
            Type::Named { name: tag, size, align, .. } => {
                ty.with_leaf(Type::named(&self.names[source][tag.as_str()], *size, *align))
            }
            _ => ty.clone(),
        }
    }
}

fn by_source<'a>(declared: impl IntoIterator<Item = DeclaredTypes<'a>>) -> Result<BTreeMap<&'a str, SourceTypes<'a>>> {
    let mut sources: BTreeMap<&str, SourceTypes<'_>> = BTreeMap::new();
    for DeclaredTypes { site, types: definitions } in declared {
        let types = sources.entry(site.source).or_default();
        for (tag, definition) in definitions {
            let SourceType { first, definition: known } =
                *types.entry(tag).or_insert(SourceType { first: site, definition });
            if layout(known, str::to_owned) != layout(definition, str::to_owned) {
                let show = |definition| layout(definition, |tag| cuda_image::__private::demangle(tag).name);
                let what = format!("the type `{}`", known.name);
                let earlier = Declaration { site: first, text: show(known) };
                let later = Declaration { site, text: show(definition) };
                return Err(differs(&what, earlier, later));
            }
        }
    }
    Ok(sources)
}

/// A type's layout as text, in which `refer_to` writes the tags of other types.
fn layout(definition: &TypeDef, mut refer_to: impl FnMut(&str) -> String) -> String {
    let inside = match &definition.body {
        Body::Record { fields, .. } => list(fields.iter().map(|field| {
            let ty = match field.ty.leaf() {
                Type::Named { name: tag, .. } => field.ty.with_leaf(Type::named(&refer_to(tag), 0, 1)),
                _ => field.ty.fixed_width(),
            };
            format!("{}: {ty} at {}", field.name, field.offset)
        })),
        Body::Enum { repr, values } => list(values.iter().map(|(name, value)| format!("{name} = {value}{repr}"))),
    };
    format!("{} bytes, aligned to {} {{ {inside} }}", definition.size, definition.align)
}

/// One source's type as text that has the layouts of all that it leads to.
pub fn in_full(ty: &Type, types: &BTreeMap<String, TypeDef>) -> String {
    match ty.leaf() {
        Type::Named { name: tag, .. } => {
            ty.with_leaf(Type::named(&structure(tag, |tag| &types[tag]), 0, 1)).to_string()
        }
        _ => ty.fixed_width().to_string(),
    }
}

/// The names and layouts of a type and of all that it leads to, as text with no tag in it.
fn structure<'a>(tag: &str, definition_of: impl Fn(&str) -> &'a TypeDef) -> String {
    let mut reached = vec![tag.to_owned()];
    let mut numbers = HashMap::from([(tag.to_owned(), 0)]);
    let mut text = String::new();
    let mut next = 0;
    while let Some(tag) = reached.get(next) {
        next += 1;
        let definition = definition_of(tag);
        text += &format!("{} of ", definition.name);
        text += &layout(definition, |tag| {
            let number = numbers.entry(tag.to_owned()).or_insert_with(|| {
                reached.push(tag.to_owned());
                reached.len() - 1
            });
            number.to_string()
        });
    }
    text
}
