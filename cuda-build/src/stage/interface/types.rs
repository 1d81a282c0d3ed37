//! Builds the definitions of the structs, unions and enums that a source's kernels and variables use.

use super::lowered::Record;
use super::probe::{MAX_INSTANCE_POINTERS, MAX_POINTEES, Probe, has_pointer, is_invented};
use super::question::{FieldAnswer, Layout, Leaf};
use super::rust_names::type_path;
use cuda_image::__private::manifest::{Body, Field, InitialValue, TypeDef};
use cuda_image::__private::{demangle, demangle_in_full, list, parse_type};
use cuda_image::{MAX_TYPE_DEPTH, Scalar, Type};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The definitions of all the types that were resolved. They refer to each other by tag.
pub struct Types<'a> {
    probe: &'a Probe<'a>,
    /// The tags of the enums, by their full C++ name. Unnamed ones can share that.
    enums_by_name: HashMap<String, Vec<&'a str>>,
    /// The C++ name of every struct and union, with and without escapes.
    classes: BTreeSet<String>,
    definitions: BTreeMap<String, TypeDef>,
    /// The structs whose fields are yet to be read.
    pending: BTreeMap<String, Layout>,
    warnings: Vec<String>,
    /// How many pointers and fields lead past a limit.
    past_limit: usize,
}

/// The finished definitions, by tag.
pub struct Finished {
    pub definitions: BTreeMap<String, TypeDef>,
    pub warnings: Vec<String>,
}

/// What the leaf of a lowered type turns out to be.
pub enum Resolved {
    Known(Type),
    /// The source only declares it.
    Incomplete,
    PastLimit,
    Unknown,
}

impl<'a> Types<'a> {
    pub fn new(probe: &'a Probe<'a>) -> Self {
        let mut enums_by_name: HashMap<_, Vec<_>> = HashMap::new();
        for tag in probe.definitions.enums.keys() {
            enums_by_name.entry(demangle_in_full(tag).name).or_default().push(tag.as_str());
        }
        let classes =
            probe.definitions.classes.iter().flat_map(|name| [name.clone(), probe.escapes.undo(name)]).collect();
        Self {
            probe,
            enums_by_name,
            classes,
            definitions: BTreeMap::new(),
            pending: BTreeMap::new(),
            warnings: Vec::new(),
            past_limit: 0,
        }
    }

    /// `lowered` around its true leaf, or around `void`. A pointer that loses its type gets a warning about `what`.
    pub fn complete(&mut self, lowered: &Type, leaf: Resolved, what: impl Fn() -> String) -> Type {
        match leaf {
            Resolved::Known(leaf) => return lowered.with_leaf(leaf),
            Resolved::PastLimit => self.past_limit += 1,
            Resolved::Unknown if has_pointer(lowered) => {
                self.warnings.push(format!("{} is a `void` pointer, because its pointee is not understood", what()));
            }
            Resolved::Unknown | Resolved::Incomplete => {}
        }
        lowered.with_leaf(Type::Void)
    }

    /// The struct, union or enum with this tag.
    pub fn tagged(&mut self, tag: &str) -> Resolved {
        let Some(leaf) = self.probe.tagged(tag) else {
            return if self.probe.past_limit.contains(tag) { Resolved::PastLimit } else { Resolved::Unknown };
        };
        let Some(layout) = leaf.layout else { return Resolved::Incomplete };
        if self.probe.definitions.enums.contains_key(tag) {
            let repr = integer(layout.size, leaf.is_signed_enum);
            return repr.map_or(Resolved::Unknown, |repr| Resolved::Known(self.add_enum(tag, repr)));
        }
        if !self.definitions.contains_key(tag) {
            self.pending.insert(tag.to_owned(), layout);
        }
        Resolved::Known(Type::named(tag, layout.size, layout.align))
    }

    /// The number that the lowered C calls `lowered`, or the enum that it stands for.
    pub fn number_or_enum(&mut self, lowered: Scalar, leaf: &Leaf) -> Resolved {
        let Some(number) = true_number(lowered, leaf) else { return Resolved::Unknown };
        let mut tags = self.enums_named(&witnessed_name(leaf));
        if tags.len() > 1 {
            tags.retain(|tag| unnamed_type_numbers(tag) == unnamed_type_numbers(&leaf.witness));
        }
        Resolved::Known(self.only_enum(&tags, number))
    }

    /// The enum with this full name, which the lowered C calls `number`; or else that number.
    pub fn enum_or(&mut self, name: &str, number: Scalar) -> Type {
        self.only_enum(&self.enums_named(name), number)
    }

    fn enums_named(&self, name: &str) -> Vec<&'a str> {
        self.enums_by_name.get(name).cloned().unwrap_or_default()
    }

    fn only_enum(&mut self, tags: &[&str], number: Scalar) -> Type {
        match tags {
            [tag] => self.add_enum(tag, number),
            _ => Type::Scalar(number),
        }
    }

    fn name(&self, tag: &str) -> String {
        self.probe.escapes.undo(&demangle(tag).name)
    }

    fn define(&mut self, tag: &str, Layout { size, align }: Layout, body: Body) {
        let name = self.name(tag);
        let path = type_path(&name, &self.classes);

        self.definitions
            .insert(tag.to_owned(), TypeDef { path, name, size, align, body, initial: InitialValue::Zeros });
    }

    fn add_enum(&mut self, tag: &str, repr: Scalar) -> Type {
        // An enum over `bool` has the values 0 and 1.
        let repr = if repr == Scalar::Bool { Scalar::U8 } else { repr.fixed_width() };
        let enumerators = &self.probe.definitions.enums[tag];
        let values =
            enumerators.iter().map(|one| (self.probe.escapes.undo(&one.name), one.value.to_string())).collect();
        let layout = Layout { size: repr.size(), align: repr.size() };
        self.define(tag, layout, Body::Enum { repr: Type::Scalar(repr), values });
        Type::named(tag, layout.size, layout.align)
    }

    /// A field, if the compiler vouches for all of it. `declared` is its type in the struct's definition.
    fn field(&mut self, tag: &str, name: &str, declared: &Type) -> Option<Field> {
        let answer = self.probe.field(tag, name)?;
        // The name may lead to another field than the one declared. If not, the declaration also tells `size_t`.
        let answered = answer.ty.fixed_width();
        let lowered = if declared.fixed_width() == answered { declared } else { &answered };
        let leaf = match lowered.leaf() {
            Type::Named { name: tag, .. } => self.tagged(tag),
            Type::Scalar(scalar) => self.number_or_enum(*scalar, &answer.leaf),
            other => Resolved::Known(other.clone()),
        };
        let owner = self.name(tag);
        let ty = self.complete(lowered, leaf, || format!("the field `{name}` of `{owner}`"));
        if ty == Type::Void || ty.size() != answer.size {
            return None;
        }
        Some(Field { name: name.to_owned(), offset: answer.offset, ty })
    }

    /// The type of an exported constant, or an exported type, if the compiler vouches for all of it.
    pub fn of_export(&mut self, answer: &FieldAnswer) -> Option<Type> {
        let is_unnamed = |name: &str| name.contains('{') || is_invented(name);
        let leaf = match answer.ty.leaf() {
            // The enumerators of an enum that has no name are numbers.
            Type::Named { name: tag, .. }
                if is_unnamed(&demangle_in_full(tag).name) && answer.leaf.layout.is_some() =>
            {
                Resolved::Known(Type::Scalar(integer(answer.leaf.layout?.size, answer.leaf.is_signed_enum)?))
            }
            Type::Named { name: tag, .. } => self.tagged(tag),
            Type::Scalar(scalar) if is_unnamed(&witnessed_name(&answer.leaf)) => Resolved::Known(Type::Scalar(*scalar)),
            Type::Scalar(scalar) => self.number_or_enum(*scalar, &answer.leaf),
            other => Resolved::Known(other.clone()),
        };
        let Resolved::Known(leaf) = leaf else { return None };
        Some(answer.ty.with_leaf(leaf)).filter(|ty| *ty != Type::Void && ty.size() == answer.size)
    }

    /// The body of a struct or union, with the fields that Rust can have.
    fn record(&mut self, tag: &str, Layout { size, align }: Layout) -> Body {
        let Some(Record { fields: declared, partial, left_out, has_untyped_part }) = self.probe.definitions.record(tag)
        else {
            self.warnings.push(format!("`{}` is bytes, because its fields are not understood", self.name(tag)));
            return Body::Record { fields: Vec::new(), partial: true };
        };
        if has_untyped_part {
            self.warnings
                .push(format!("`{}` has bytes in place of an anonymous struct or a virtual base", self.name(tag)));
        }
        let names: Vec<_> = declared.iter().map(|field| self.probe.escapes.undo(&field.name)).collect();
        let mut fields: Vec<_> =
            declared.iter().zip(&names).filter_map(|(field, name)| self.field(tag, name, &field.ty)).collect();
        sort_and_drop_overlaps(&mut fields, size);

        let mut untyped: BTreeSet<_> = left_out.iter().map(|name| self.probe.escapes.undo(name)).collect();
        untyped.extend(names.into_iter().filter(|name| fields.iter().all(|field| field.name != *name)));
        self.warn_of_bytes(tag, &untyped, "is hidden or its type is not understood");

        let unpackable = replace_unpackable(&mut fields, align);
        self.warn_of_bytes(tag, &unpackable, "is packed in a way that Rust cannot express");
        Body::Record { partial: partial || fields.len() < declared.len(), fields }
    }

    fn warn_of_bytes(&mut self, tag: &str, fields: &BTreeSet<String>, reason: &str) {
        if !fields.is_empty() {
            let fields = list(fields.iter().map(|name| format!("`{name}`")));
            self.warnings
                .push(format!("`{}` has bytes in place of {fields}, because the field {reason}", self.name(tag)));
        }
    }

    pub fn finish(mut self) -> Finished {
        while let Some((tag, layout)) = self.pending.pop_first() {
            let body = self.record(&tag, layout);
            self.define(&tag, layout, body);
            // A struct can point to itself.
            self.pending.remove(&tag);
        }
        if self.past_limit > 0 {
            self.warnings.insert(0, format!(
                "{} fields lead to opaque types, past the limit of {MAX_TYPE_DEPTH} levels, of {MAX_INSTANCE_POINTERS} pointers \
                 to templates in a row or of {MAX_POINTEES} types behind pointers in structs",
                self.past_limit
            ));
        }
        Finished { definitions: self.definitions, warnings: self.warnings }
    }
}

/// Sorts fields by offset, and drops each that overlaps an earlier one or ends past `struct_size`.
pub fn sort_and_drop_overlaps(fields: &mut Vec<Field>, struct_size: u64) {
    fields.sort_by_key(|field| field.offset);
    let mut end = 0;
    fields.retain(|field| {
        let fits = field.offset >= end && field.offset + field.ty.size() <= struct_size;
        if fits {
            end = field.offset + field.ty.size();
        }
        fits
    });
}

/// Turns into bytes the fields that Rust cannot place, and returns their names.
///
/// Rust packs a whole struct to one alignment, and cannot pack a type that has an alignment attribute.
pub fn replace_unpackable(fields: &mut [Field], struct_align: u64) -> BTreeSet<String> {
    let is_packed = fields.iter().any(|field| field.ty.align() > struct_align);
    let mut unpackable = BTreeSet::new();
    for field in fields {
        let is_misaligned = field.offset % field.ty.align().min(struct_align) != 0;
        let holds_record = matches!(innermost_element(&field.ty), Type::Named { .. });
        if is_misaligned || (is_packed && holds_record) {
            field.ty = Type::Array(Box::new(Type::Scalar(Scalar::U8)), field.ty.size());
            unpackable.insert(field.name.clone());
        }
    }
    unpackable
}

/// The number that the lowered C calls `lowered`, if it is one. The lowered C has no integers of 128 bits.
pub fn true_number(lowered: Scalar, leaf: &Leaf) -> Option<Scalar> {
    let is_a_struct_in_cpp = matches!(lowered, Scalar::F16 | Scalar::Bf16 | Scalar::F8E4M3 | Scalar::F8E5M2);
    if is_a_struct_in_cpp || leaf.layout?.size == lowered.size() {
        return Some(lowered);
    }
    match (lowered.fixed_width(), parse_type(&witnessed_name(leaf))) {
        (Scalar::I64 | Scalar::U64, Type::Scalar(wide @ (Scalar::I128 | Scalar::U128))) => Some(wide),
        (Scalar::I64 | Scalar::U64, Type::Named { name, .. }) if !name.contains("__vector") => {
            integer(leaf.layout?.size, leaf.is_signed_enum)
        }
        _ => None,
    }
}

/// The full C++ name of the true type.
fn witnessed_name(leaf: &Leaf) -> String {
    let instance = demangle_in_full(&leaf.witness).name;
    instance.split_once('<').and_then(|(_, name)| name.strip_suffix('>')).unwrap_or_default().to_owned()
}

/// The numbers of the unnamed types in a mangled name. The demangler prints the first two, `Ut_` and `Ut0_`, alike.
fn unnamed_type_numbers(mangled: &str) -> Vec<&str> {
    let numbers = mangled.split("Ut").skip(1).filter_map(|rest| Some(rest.split_once('_')?.0));
    numbers.filter(|number| number.bytes().all(|byte| byte.is_ascii_digit())).collect()
}

fn innermost_element(ty: &Type) -> &Type {
    if let Type::Array(element, _) = ty { innermost_element(element) } else { ty }
}

/// The integer of this size and sign.
pub fn integer(size: u64, signed: bool) -> Option<Scalar> {
    use Scalar::*;
    let candidates = if signed { [I8, I16, I32, I64, I128] } else { [U8, U16, U32, U64, U128] };
    candidates.into_iter().find(|scalar| scalar.size() == size)
}
