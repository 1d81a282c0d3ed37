//! Builds the definitions of the structs, unions and enums that a source's host functions use.

use super::debug_info::{DebugInfo, Die, TypeOf};
use super::layout::{self, Bare, Layouts, Use};
use super::lookup::{Fields, Placed};
use super::names::{TypeName, name_in_source};
use crate::stage::interface::{replace_unpackable, sort_and_drop_overlaps};
use cuda_image::__private::manifest::{Body, Field, InitialValue, TypeDef};
use cuda_image::__private::{list, parse_type};
use cuda_image::{MAX_TYPE_DEPTH, Scalar, Type};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// The definitions refer to each other by key, which is the number of the entry.
pub struct Types<'a> {
    pub info: &'a DebugInfo<'a>,
    pub layouts: Layouts,
    definitions: BTreeMap<String, TypeDef>,
    /// The structs whose fields are yet to be read, by key.
    pending: BTreeMap<String, Die<'a>>,
    spellings: BTreeMap<String, String>,
    warnings: Vec<String>,
}

pub struct Finished {
    /// The C++ that names each struct and union in its own source, by key.
    pub spellings: BTreeMap<String, String>,
    pub definitions: BTreeMap<String, TypeDef>,
    pub warnings: Vec<String>,
}

impl<'a> Types<'a> {
    pub fn new(info: &'a DebugInfo<'a>) -> Self {
        Self {
            info,
            layouts: Layouts::default(),
            definitions: BTreeMap::new(),
            pending: BTreeMap::new(),
            spellings: BTreeMap::new(),
            warnings: Vec::new(),
        }
    }

    /// The type, or `None` if Rust has nothing like it. A pointer to such a type is a pointer to `void`.
    pub fn read(&mut self, ty: TypeOf<'a>) -> Option<Type> {
        self.read_bare(Bare::of(ty), MAX_TYPE_DEPTH)
    }

    fn read_bare(&mut self, Bare { ty, typedefs, .. }: Bare<'a>, depth_left: usize) -> Option<Type> {
        let die = match ty {
            TypeOf::Void => return Some(Type::Void),
            TypeOf::Entry(die) => die,
            TypeOf::Unreadable => return None,
        };
        // A struct or enum with no name of its own goes by the typedef that gives it one.
        let named = typedefs.last().filter(|_| die.name().is_none()).unwrap_or(&die);
        match die.tag() {
            gimli::DW_TAG_base_type => Some(Type::Scalar(with_width_of_pointer(layout::scalar(&die)?, &typedefs))),
            gimli::DW_TAG_enumeration_type => self.add_enum(&die, named),
            gimli::DW_TAG_array_type => {
                let lengths = layout::array_lengths(&die)?;
                let Some(depth_left) = depth_left.checked_sub(lengths.len()) else { return self.past_limit() };
                let element = self.read_bare(Bare::of(die.ty()), depth_left)?;
                let element = Some(element).filter(|element| *element != Type::Void)?;
                Some(lengths.into_iter().rev().fold(element, |element, len| Type::Array(Box::new(element), len)))
            }
            _ if layout::is_pointer(&die) && depth_left == 0 => self.past_limit(),
            _ if layout::is_pointer(&die) => self.pointer(&die, depth_left - 1),
            _ if die.is_record() => self.add_record(&die, named),
            _ => None,
        }
    }

    fn past_limit(&mut self) -> Option<Type> {
        let warning = format!("a type is `void` where it nests deeper than the limit of {MAX_TYPE_DEPTH}");
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
        None
    }

    fn pointer(&mut self, die: &Die<'a>, depth_left: usize) -> Option<Type> {
        let pointee = Bare::of(die.ty());
        let entry = pointee.ty.clone().entry();
        let is_function = entry.as_ref().is_some_and(|entry| entry.tag() == gimli::DW_TAG_subroutine_type);
        let is_array = entry.as_ref().is_some_and(|entry| entry.tag() == gimli::DW_TAG_array_type);
        let has_const_elements = is_array && entry.is_some_and(|array| Bare::of(array.ty()).is_const);
        let is_const = pointee.is_const || is_function || has_const_elements;
        Some(self.read_bare(pointee, depth_left).unwrap_or(Type::Void).pointer(is_const))
    }

    fn add_enum(&mut self, die: &Die<'a>, named: &Die<'a>) -> Option<Type> {
        // An enum over `bool` has the values 0 and 1.
        let repr = layout::scalar(die).map(|repr| if repr == Scalar::Bool { Scalar::U8 } else { repr })?;
        let key = die.id().to_string();
        if !self.definitions.contains_key(&key) {
            let enumerator = |die: &Die<'_>| Some((die.name()?.to_owned(), die.constant()?.to_string()));
            let body =
                Body::Enum { repr: Type::Scalar(repr), values: die.children().iter().filter_map(enumerator).collect() };
            self.define(&key, named, repr.size(), repr.size(), body);
        }
        Some(Type::named(&key, repr.size(), repr.size()))
    }

    /// A class that is not plain data is left opaque, because Rust could not make a value of it.
    fn add_record(&mut self, die: &Die<'a>, named: &Die<'a>) -> Option<Type> {
        if let Some(name @ ("__half" | "__nv_bfloat16" | "__nv_fp8_e4m3" | "__nv_fp8_e5m2")) = die.name() {
            return Some(parse_type(name));
        }
        let Some(is_plain) = self.layouts.is_plain(die, Use::InMemory) else { return self.past_limit() };
        let size = die.number(gimli::DW_AT_byte_size).filter(|size| *size > 0 && is_plain)?;
        let own_align = self.layouts.alignment(die).filter(|align| size % align == 0)?;
        let of_typedef =
            named.number(gimli::DW_AT_alignment).filter(|align| align.is_power_of_two() && size % align == 0);
        let align = own_align.max(of_typedef.unwrap_or(1));
        let key = die.id().to_string();
        if !self.definitions.contains_key(&key) {
            self.define(&key, named, size, align, Body::Record { fields: Vec::new(), partial: true });
            self.pending.insert(key.clone(), die.clone());
            // The keyword finds it behind a function of the same name.
            let keyword = match named.tag() {
                gimli::DW_TAG_typedef => "",
                gimli::DW_TAG_union_type => "union",
                _ => "struct",
            };
            self.spellings
                .extend(named.name().map(|_| (key.clone(), format!("{keyword} ::{}", name_in_source(named)))));
        }
        Some(Type::named(&key, size, align))
    }

    fn define(&mut self, key: &str, named: &Die<'_>, size: u64, align: u64, body: Body) {
        let TypeName { cpp, path } = TypeName::of(named);
        self.definitions
            .insert(key.to_owned(), TypeDef { path, name: cpp, size, align, body, initial: InitialValue::Zeros });
    }

    /// The whole definition of a type that [`read`](Self::read) has given.
    pub fn definition(&mut self, key: &str) -> Option<&TypeDef> {
        if let Some(die) = self.pending.remove(key) {
            self.read_fields(key, &die);
        }
        self.definitions.get(key)
    }

    fn read_fields(&mut self, key: &str, die: &Die<'a>) {
        let Fields { by_name, all, is_partial } = Fields::of(die);
        let mut fields = Vec::new();
        let mut untyped = BTreeSet::new();
        for Placed { die, offset } in &all {
            let name = die.name().unwrap_or_default();
            let is_visible =
                by_name[name].as_ref().is_some_and(|visible| visible.die.id() == die.id() && visible.offset == *offset);
            let ty = if is_visible { self.read(die.ty()) } else { None };
            match ty.filter(|ty| *ty != Type::Void && ty.size() < 1 << 48) {
                Some(ty) => fields.push(Field { name: name.to_owned(), offset: *offset, ty }),
                None => untyped.extend([name.to_owned()]),
            }
        }
        let Some(definition) = self.definitions.get_mut(key) else { return };

        // An empty member can share its place with one that has data.
        fields.sort_by_key(|field| Reverse(field.ty.size()));
        sort_and_drop_overlaps(&mut fields, definition.size);
        untyped.extend(replace_unpackable(&mut fields, definition.align));
        if !untyped.is_empty() {
            let names = list(untyped.iter().map(|name| format!("`{name}`")));
            let name = &definition.name;
            self.warnings.push(format!("`{name}` has bytes in place of {names}, which Rust cannot express"));
        }
        let partial = is_partial || fields.len() < all.len() || self.info.is_exhausted();
        definition.body = Body::Record { fields, partial };
    }

    pub fn finish(mut self) -> Finished {
        while let Some((key, die)) = self.pending.pop_first() {
            self.read_fields(&key, &die);
        }
        Finished { definitions: self.definitions, spellings: self.spellings, warnings: self.warnings }
    }
}

/// `usize` or `isize` for an integer that is reached through a typedef like `size_t`.
fn with_width_of_pointer(scalar: Scalar, typedefs: &[Die<'_>]) -> Scalar {
    let is_through = |names: &[&str]| typedefs.iter().filter_map(Die::name).any(|name| names.contains(&name));
    match scalar {
        Scalar::U64 if is_through(&["size_t", "uintptr_t"]) => Scalar::Usize,
        Scalar::I64 if is_through(&["ptrdiff_t", "ssize_t", "intptr_t"]) => Scalar::Isize,
        other => other,
    }
}
