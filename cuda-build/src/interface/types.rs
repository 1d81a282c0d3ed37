//! Joins the lowered C's types with the probe's layouts.

use super::probe::Answers;
use crate::api::type_path;
use cuda_image::__private::manifest::{Body, Field, TypeDef};
use cuda_image::{Scalar, Type};
use std::collections::BTreeMap;

/// The definitions of all the types that were resolved.
pub struct Types<'a> {
    answers: &'a Answers,
    definitions: BTreeMap<String, Option<TypeDef>>,
    /// Structs whose fields are yet to be read.
    pending: Vec<Type>,
}

impl<'a> Types<'a> {
    pub fn new(answers: &'a Answers) -> Self {
        Self { answers, definitions: BTreeMap::new(), pending: Vec::new() }
    }

    /// `lowered` with its layout filled in, and its leaf corrected by the same type in a `mangled` name.
    /// A leaf whose layout is unknown becomes `void`.
    pub fn resolve(&mut self, lowered: &Type, mangled: Option<&Type>) -> Type {
        let enums = &self.answers.lowered.enums;
        let leaf = match (lowered.leaf(), mangled.map(Type::leaf)) {
            (Type::Scalar(_), Some(wide @ Type::Scalar(Scalar::I128 | Scalar::U128))) => wide.clone(),
            (Type::Scalar(repr), Some(Type::Named { name, .. })) if enums.contains_key(name) => {
                self.add_enum(name, *repr)
            }
            (Type::Named { name, .. }, _) => match self.answers.layout(name) {
                None => Type::Void,
                Some((size, _, signed)) if enums.contains_key(name) => {
                    integer(size, signed).map_or(Type::Void, |repr| self.add_enum(name, repr))
                }
                Some((size, align, _)) => {
                    let record = Type::named(name, size, align);
                    if !self.definitions.contains_key(name) {
                        self.definitions.insert(name.clone(), None);
                        self.pending.push(record.clone());
                    }
                    record
                }
            },
            (leaf, _) => leaf.clone(),
        };
        lowered.with_leaf(leaf)
    }

    fn define(&mut self, name: &str, (size, align): (u64, u64), body: Body) {
        let path = type_path(name, &self.answers.lowered.classes);
        self.definitions.insert(
            name.to_owned(),
            Some(TypeDef { path, former_path: None, name: name.to_owned(), size, align, body }),
        );
    }

    fn add_enum(&mut self, name: &str, repr: Scalar) -> Type {
        // An enum over `bool` has the values 0 and 1.
        let repr = if repr == Scalar::Bool { Scalar::U8 } else { repr };
        let values =
            self.answers.lowered.enums[name].iter().map(|(name, value)| (name.clone(), value.to_string())).collect();
        self.define(name, (repr.size(), repr.size()), Body::Enum { repr: Type::Scalar(repr.fixed_width()), values });
        Type::named(name, repr.size(), repr.size())
    }

    fn record(&mut self, name: &str, size: u64, align: u64) -> Body {
        let Some(record) = self.answers.lowered.definition(name) else {
            return Body::Record { fields: Vec::new(), partial: true };
        };
        let mut fields = Vec::new();
        for field in &record.fields {
            let Some((offset, field_size, mangled)) = self.answers.field(name, &field.name) else { continue };
            let mut ty = self.resolve(&field.ty, Some(&mangled));
            if ty.size() != field_size {
                // `long4` and its kin follow the host's `long`.
                ty = match ty {
                    Type::Scalar(scalar @ (Scalar::I64 | Scalar::U64)) if field_size == 4 => {
                        integer(4, scalar == Scalar::I64).map_or(Type::Void, Type::Scalar)
                    }
                    _ => continue,
                };
            }
            fields.push(Field { name: field.name.clone(), offset, ty });
        }
        fields.sort_by_key(|field| field.offset);
        let mut end = 0;
        fields.retain(|field| {
            let fits = field.offset >= end && field.offset + field.ty.size() <= size;
            end = if fits { field.offset + field.ty.size() } else { end };
            fits
        });

        // Rust packs a whole struct to one alignment, and cannot pack a type that has an alignment attribute.
        let packed = fields.iter().any(|field| field.ty.align() > align);
        for field in &mut fields {
            let holds_record = matches!(innermost_element(&field.ty), Type::Named { .. });
            if field.offset % field.ty.align().min(align) != 0 || (packed && holds_record) {
                field.ty = Type::Array(Box::new(Type::Scalar(Scalar::U8)), field.ty.size());
            }
        }
        Body::Record { partial: record.partial || fields.len() < record.fields.len(), fields }
    }

    pub fn finish(mut self) -> Vec<TypeDef> {
        while let Some(Type::Named { name, size, align, .. }) = self.pending.pop() {
            let body = self.record(&name, size, align);
            self.define(&name, (size, align), body);
        }
        self.definitions.into_values().flatten().collect()
    }
}

fn innermost_element(ty: &Type) -> &Type {
    if let Type::Array(element, _) = ty { innermost_element(element) } else { ty }
}

fn integer(size: u64, signed: bool) -> Option<Scalar> {
    use Scalar::*;
    let candidates = if signed { [I8, I16, I32, I64] } else { [U8, U16, U32, U64] };
    candidates.into_iter().find(|scalar| scalar.size() == size)
}
