//! Finds a field or a variant that Rust has in another place than C++. Between two fields of one type, only their names show that.

use crate::layout::form::Within;
use crate::layout::{Enumerator, Field, Form, Kind};
use cuda_image::__private::differ_only_in_style;

/// An enumerator of a C++ enum of `size` bytes, whose name a Rust variant has with another value.
pub const fn moved_enumerator<'a>(
    enumerators: &'a [Enumerator<'a>],
    mut variants: &[Enumerator<'_>],
    size: usize,
) -> Option<&'a Enumerator<'a>> {
    let unused_bits = 8 * size_of::<i128>().saturating_sub(size);
    while let [variant, later @ ..] = variants {
        let mut moved = None;
        let mut rest = enumerators;
        while let [one, others @ ..] = rest {
            if differ_only_in_style(one.name, variant.name) || differ_only_in_style(one.short_name, variant.name) {
                let has_its_value = (one.value ^ variant.value) << unused_bits == 0;
                moved = if has_its_value { None } else { Some(one) };
                if has_its_value || are_equal(one.name, variant.name) {
                    break;
                }
            }
            rest = others;
        }
        if moved.is_some() {
            return moved;
        }
        variants = later;
    }
    None
}

/// A field of the C++ struct whose name the Rust type, which has the struct at `place`, gives to other bytes.
pub const fn moved_field<'a>(cpp: &Form<'_>, fields: &'a [Field<'a>], place: Within<'_>) -> Option<&'a Field<'a>> {
    moved_within(cpp, fields, place.form, -(place.offset as isize))
}

/// `rust` starts at `start` within the C++ struct.
const fn moved_within<'a>(
    cpp: &Form<'_>,
    fields: &'a [Field<'a>],
    rust: &Form<'_>,
    start: isize,
) -> Option<&'a Field<'a>> {
    let Kind::Record(record) = rust.kind else { return None };
    let mut next = 0;
    while next < record.fields.len() {
        let (index, own) = (next, &record.fields[next]);
        next += 1;
        let offset = start + own.offset as isize;
        let size = own.link.form().size;
        if size == 0 || offset + size as isize <= 0 || offset >= cpp.size as isize {
            continue;
        }
        let moved = match namesake(fields, own.name, index) {
            Some(field) if field.offset as isize != offset && offset >= 0 => Some(field),
            Some(_) => None,
            // The fields of a C++ base count as the struct's own, while Rust has a field for the base.
            None if !has_field_at(fields, offset, size) => moved_within(cpp, fields, own.link.form(), offset),
            None => None,
        };
        if moved.is_some() {
            return moved;
        }
    }
    None
}

const fn has_field_at(mut fields: &[Field<'_>], offset: isize, size: usize) -> bool {
    while let [field, later @ ..] = fields {
        if field.offset as isize <= offset && offset + size as isize <= (field.offset + field.link.form().size) as isize
        {
            return true;
        }
        fields = later;
    }
    false
}

/// The field with this name, or else the only one with it in another style. That at `likely_index` is tried first.
const fn namesake<'a>(fields: &'a [Field<'a>], name: &str, likely_index: usize) -> Option<&'a Field<'a>> {
    let mut alike = None;
    let mut alike_count = 0;
    let mut tried = 0;
    while tried < fields.len() {
        let field = &fields[(likely_index + tried) % fields.len()];
        if are_equal(field.name, name) {
            return Some(field);
        }
        if differ_only_in_style(field.name, name) {
            alike = Some(field);
            alike_count += 1;
        }
        tried += 1;
    }
    if alike_count == 1 { alike } else { None }
}

pub const fn are_equal(one: &str, other: &str) -> bool {
    let (mut one, mut other) = (one.as_bytes(), other.as_bytes());
    while let ([first, rest @ ..], [other_first, other_rest @ ..]) = (one, other) {
        if *first != *other_first {
            return false;
        }
        (one, other) = (rest, other_rest);
    }
    one.is_empty() && other.is_empty()
}
