//! Layout IDs. Two bundles can each have a struct called `Params`, and only the ID tells whether a handle of one
//! may be used with the other's code.

use crate::Type;
use crate::manifest::{Body, Manifest, TypeDef};
use crate::table::{Header, Table, content_id};
use std::collections::HashMap;
use std::fmt::Write;

/// Gives the layout IDs of one bundle's types.
pub struct LayoutIds<'a> {
    definitions: HashMap<&'a str, &'a TypeDef>,
}

impl<'a> LayoutIds<'a> {
    /// The IDs of the types in `manifest`.
    pub fn new(manifest: &'a Manifest) -> Self {
        Self { definitions: manifest.types.iter().map(|definition| (definition.name.as_str(), definition)).collect() }
    }

    /// A hash of the fields and enumerators of the type called `name`, and of every type that they lead to.
    pub fn of_name(&self, name: &str) -> u64 {
        let mut reached = Vec::from_iter(self.definitions.get(name).copied());
        let mut numbers = HashMap::from([(name, 0)]);
        let mut text = String::new();
        let mut next = 0;
        while let Some(definition) = reached.get(next) {
            next += 1;
            let _ = write!(text, "\n{} {}", definition.size, definition.align);
            let fields = match &definition.body {
                Body::Record { fields, .. } => fields,
                Body::Enum { repr, values } => {
                    let _ = write!(text, " {repr} {values:?}");
                    continue;
                }
            };
            for field in fields {
                // A type stands for itself by its place in the walk, so that its name does not count.
                let mut ty = field.ty.fixed_width();
                if let Type::Named { name, .. } = field.ty.leaf() {
                    let count = numbers.len();
                    let number = *numbers.entry(name).or_insert(count);
                    if number == count {
                        reached.extend(self.definitions.get(name.as_str()));
                    }
                    ty = ty.with_leaf(Type::named(&number.to_string(), 0, 1));
                }
                let _ = write!(text, " {} {} {ty}", field.name, field.offset);
            }
        }
        content_id(text.as_bytes())
    }

    /// The ID of the struct or enum under the pointers and arrays of `ty`, or 0 if there is none.
    fn of_leaf(&self, ty: &Type) -> u64 {
        match ty.leaf() {
            Type::Named { name, .. } => self.of_name(name),
            _ => 0,
        }
    }

    /// The ID of a variable's type.
    fn of_variable(&self, ty: &Type) -> u64 {
        content_id(format!("{} {}", ty.fixed_width(), self.of_leaf(ty)).as_bytes())
    }
}

impl Manifest {
    /// The text of the table that is embedded beside the fatbin with this [`content_id`].
    pub fn table(&self, fatbin_id: u64) -> String {
        let Self { toolkit, relocatable, fixed_blocks, .. } = *self;
        let header = Header { kernels: self.kernels.len(), toolkit, relocatable, fixed_blocks, fatbin_id };
        let ids = LayoutIds::new(self);
        let mut table = Table::new(header);
        for kernel in &self.kernels {
            let layout_ids: Vec<_> = kernel.info.params().iter().map(|param| ids.of_leaf(param.ty())).collect();
            table.push_kernel(&kernel.info, &layout_ids);
        }
        for variable in &self.variables {
            table.push_variable(&variable.symbol, ids.of_variable(&variable.ty));
        }
        table.into_text()
    }
}
