//! Finds a bare address in a kernel's parameter, which a safe `call` could not vouch for.

use crate::user_type::{as_pointer, is_named, is_primitive, ungrouped};
use cuda_image::__private::manifest::{Body, TypeDef};
use cuda_image::Type;

const ADDRESS_BYTES: u64 = 8;
/// The C++ name of `CUtensorMap`.
pub const TENSOR_MAP: &str = "CUtensorMap_st";

/// The end of a sentence about the parameter, if it may hold an address beside that of its own buffer.
pub fn objection(written: &syn::Type, compiled: &Type, types: &[TypeDef]) -> Option<String> {
    let written = ungrouped(written);
    if is_named(written, &["TensorMap"]) {
        return None;
    }
    if matches!(compiled, Type::Named { name, .. } if name == TENSOR_MAP) {
        return Some(
            "holds a bare address; declare it as `TensorMap<&[f32], 2>`, with its element and its dimensions"
                .to_owned(),
        );
    }
    let pointee = as_pointer(written).map(|pointer| ungrouped(pointer.pointee));
    let value = pointee.unwrap_or(written);
    if is_named(value, &["c_void", "Void", "Untyped"]) {
        return Some("has no type that `call` could count or trust; give it one, such as `&[u8]`".to_owned());
    }
    let compiled_value = match compiled {
        Type::ConstPointer(pointee) | Type::MutPointer(pointee) => pointee,
        other => other,
    };
    let place = match compiled_value {
        // Only the user's own type says what is there.
        Type::Void | Type::Untyped(_) if is_primitive(value) || is_small_float(value) => return None,
        Type::Void | Type::Untyped(_) => "a type that cannot be looked into".to_owned(),
        _ => address_in(compiled_value, types)?,
    };
    Some(format!("may hold a bare address, in {place}; pass each buffer as a parameter of its own, or use `launch`"))
}

fn is_small_float(ty: &syn::Type) -> bool {
    is_named(ty, &["f16", "bf16", "F16", "Bf16", "F8E4M3", "F8E5M2"])
}

/// Where a value of this type may have an address.
fn address_in(ty: &Type, types: &[TypeDef]) -> Option<String> {
    match ty {
        Type::Scalar(_) => None,
        Type::Array(element, _) => address_in(element, types),
        Type::Untyped(size) if *size < ADDRESS_BYTES => None,
        Type::Named { name, .. } => match types.iter().find(|definition| definition.name == *name) {
            Some(definition) => address_in_definition(definition, types),
            None => Some(format!("`{name}`")),
        },
        _ => Some(format!("`{ty}`")),
    }
}

fn address_in_definition(definition: &TypeDef, types: &[TypeDef]) -> Option<String> {
    let Body::Record { fields, partial } = &definition.body else { return None };
    let name = &definition.name;
    // A tensor map keeps its address in what looks like integers.
    if name == TENSOR_MAP {
        return Some("`CUtensorMap`".to_owned());
    }
    if let Some(field) = fields.iter().find(|field| address_in(&field.ty, types).is_some()) {
        return Some(format!("the field `{}` of `{name}`", field.name));
    }
    let ends = [0].into_iter().chain(fields.iter().map(|field| field.offset + field.ty.size()));
    let starts = fields.iter().map(|field| field.offset).chain([definition.size]);
    let has_room = ends.zip(starts).any(|(end, next)| next.saturating_sub(end) >= ADDRESS_BYTES);
    (*partial && has_room).then(|| format!("the untyped bytes of `{name}`"))
}
