//! Finds the field that each name leads to in a struct with bases, as C++ looks it up.

use super::debug_info::Die;
use super::layout::{self, Bare, Member};
use cuda_image::MAX_TYPE_DEPTH;
use std::collections::BTreeMap;

#[derive(Clone)]
pub struct Placed<'a> {
    pub die: Die<'a>,
    /// From the start of the whole struct.
    pub offset: u64,
}

#[derive(Default)]
pub struct Fields<'a> {
    /// A name leads to nothing if two bases have it, or if it is that of a bit-field or of one of several in an anonymous union.
    pub by_name: BTreeMap<&'a str, Option<Placed<'a>>>,
    /// Every field with a name and a place, whether or not that name leads to it.
    pub all: Vec<Placed<'a>>,
    /// Whether the struct has data beside `all`.
    pub is_partial: bool,
}

impl<'a> Fields<'a> {
    pub fn of(record: &Die<'a>) -> Self {
        Self::at(record, 0, MAX_TYPE_DEPTH)
    }

    /// Those of a `record` that starts at `start`.
    fn at(record: &Die<'a>, start: u64, depth_left: usize) -> Self {
        let mut fields = Self::default();
        if record.tag() == gimli::DW_TAG_union_type || depth_left == 0 {
            fields.is_partial = true;
            return fields;
        }
        let place = |offset: Option<u64>| offset?.checked_add(start).filter(|offset| *offset < 1 << 48);
        let (bases, own): (Vec<_>, Vec<_>) = layout::members(record).into_iter().partition(Member::is_base);
        for Member { die, offset } in bases {
            match (Bare::type_of(&die), place(offset)) {
                (Some(base), Some(offset)) => fields.inherit(Self::at(&base, offset, depth_left - 1)),
                _ => fields.is_partial = true,
            }
        }
        for imported in record.children().iter().filter_map(Die::imported) {
            fields.bring_in(&imported);
        }
        for Member { die, offset } in own.into_iter().map(Member::without_needless_union) {
            match (die.name(), place(offset)) {
                (Some(name), Some(offset)) => {
                    let placed = Placed { die, offset };
                    fields.all.push(placed.clone());
                    fields.by_name.insert(name, Some(placed));
                }
                _ => fields.hide_behind(&die, depth_left),
            }
        }
        fields
    }

    fn inherit(&mut self, base: Self) {
        for (name, placed) in base.by_name {
            let is_ambiguous = self.by_name.contains_key(name);
            self.by_name.insert(name, placed.filter(|_| !is_ambiguous));
        }
        self.all.extend(base.all);
        self.is_partial |= base.is_partial;
    }

    /// Follows a `using` of a base's member.
    fn bring_in(&mut self, member: &Die<'a>) {
        let Some(name) = member.name().filter(|name| self.by_name.contains_key(name)) else { return };
        let mut places = self.all.iter().filter(|placed| placed.die.id() == member.id());
        let first = places.next().cloned();
        self.by_name.insert(name, first.filter(|_| places.next().is_none()));
    }

    /// Takes note of a bit-field, or of an anonymous struct or union, whose names hide those of the bases.
    fn hide_behind(&mut self, member: &Die<'a>, depth_left: usize) {
        self.is_partial = true;
        if let Some(name) = member.name() {
            self.by_name.insert(name, None);
        } else if let Some(anonymous) = Bare::type_of(member).filter(|_| depth_left > 0) {
            for inner in layout::members(&anonymous) {
                self.hide_behind(&inner.die, depth_left - 1);
            }
        }
    }
}
