//! Lists the fields of a struct that the user has written, at any depth.
//!
//! A type comes in as syntax, and the names of its fields go out. rustc cannot list a struct's fields for a macro, and they
//! need not have the names that C++ gives them. Only those names and the primitives' are read here. rustc gives the offsets.

use super::definition::{self, Definition};
use crate::user_type;
use std::path::Path;
use syn::ext::IdentExt;
use syn::{Member, Type};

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

/// The fields of a type in the macro's input, if it is a struct whose definition can be found.
pub fn fields(ty: &Type) -> Option<Vec<UserField>> {
    let calling_file = proc_macro::Span::call_site().local_file()?;
    fields_within(ty, &calling_file, MAX_DEPTH)
}

/// The type is written in `file`.
fn fields_within(ty: &Type, file: &Path, depth_left: usize) -> Option<Vec<UserField>> {
    let depth_left = depth_left.checked_sub(1)?;
    let Definition { item, file } = definition::find(ty, file)?;
    let mut fields = Vec::new();
    for (field, member) in item.fields.iter().zip(item.fields.members()) {
        let holds = holds(&field.ty);
        let nested = if holds == Holds::Unknown {
            fields_within(user_type::ungrouped(&field.ty), &file, depth_left)
        } else {
            None
        };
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
