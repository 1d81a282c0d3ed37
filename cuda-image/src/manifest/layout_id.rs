//! Layout IDs, which are hashes that tell types of the same name apart.
//!
//! Two bundles can each have a struct called `Params`, and only the ID tells whether a handle of one may be used with
//! the other's code. [`LayoutIds`] takes a manifest and gives the ID of any type in it.

use crate::Type;
use crate::manifest::{Body, Manifest, TypeDef};
use crate::table::content_id;
use std::collections::{HashMap, VecDeque};

/// Gives the layout IDs of one bundle's types.
pub struct LayoutIds<'a> {
    definitions: HashMap<&'a str, &'a TypeDef>,
}

impl<'a> LayoutIds<'a> {
    /// The IDs of the types in `manifest`.
    pub fn new(manifest: &'a Manifest) -> Self {
        let mut definitions = HashMap::new();
        for definition in &manifest.types {
            definitions.insert(definition.name.as_str(), definition);
        }
        Self { definitions }
    }

    /// A hash of the fields and enumerators of the type called `name`, and of every type that they lead to.
    pub fn of_name(&self, name: &str) -> u64 {
        let mut walk = Walk { definitions: &self.definitions, numbers: HashMap::new(), pending: VecDeque::new() };
        walk.reach(name);

        let mut description = String::new();
        while let Some(definition) = walk.pending.pop_front() {
            description += &format!("\n{} {}", definition.size, definition.align);
            match &definition.body {
                Body::Enum { repr, values } => description += &format!(" {repr} {values:?}"),
                Body::Record { fields, .. } => {
                    for field in fields {
                        let ty = walk.without_name(&field.ty);
                        description += &format!(" {} {} {ty}", field.name, field.offset);
                    }
                }
            }
        }
        content_id(description.as_bytes())
    }

    /// The ID of the struct or enum under the pointers and arrays of `ty`, or 0 if there is none.
    pub(crate) fn of_leaf(&self, ty: &Type) -> u64 {
        match ty.leaf() {
            Type::Named { name, .. } => self.of_name(name),
            _ => 0,
        }
    }

    /// The ID of a variable's type.
    pub(crate) fn of_variable(&self, ty: &Type) -> u64 {
        let description = format!("{} {}", ty.fixed_width(), self.of_leaf(ty));
        content_id(description.as_bytes())
    }
}

/// A breadth-first walk over the types that one type leads to.
struct Walk<'a> {
    definitions: &'a HashMap<&'a str, &'a TypeDef>,
    /// Each name that has been reached, numbered in the order of reaching.
    numbers: HashMap<&'a str, usize>,
    /// The definitions that have been reached but not yet described.
    pending: VecDeque<&'a TypeDef>,
}

impl<'a> Walk<'a> {
    /// The number of the type called `name`. The first time, its definition is queued.
    fn reach(&mut self, name: &'a str) -> usize {
        if let Some(&number) = self.numbers.get(name) {
            return number;
        }
        let number = self.numbers.len();
        self.numbers.insert(name, number);
        if let Some(definition) = self.definitions.get(name) {
            self.pending.push_back(definition);
        }
        number
    }

    /// `ty` as it is hashed. A struct or enum goes by its number in the walk, so that its name does not count.
    fn without_name(&mut self, ty: &'a Type) -> Type {
        let fixed_width = ty.fixed_width();
        let Type::Named { name, .. } = ty.leaf() else {
            return fixed_width;
        };
        let number = self.reach(name);
        fixed_width.with_leaf(Type::named(&number.to_string(), 0, 1))
    }
}
