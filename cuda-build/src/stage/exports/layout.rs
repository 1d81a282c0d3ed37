//! Tells how a type of the debug information is laid out.

use super::debug_info::{Die, TypeOf};
use crate::stage::interface::integer;
use cuda_image::{MAX_TYPE_DEPTH, Scalar};
use std::cell::RefCell;
use std::collections::HashMap;

/// A type without its typedefs and qualifiers.
pub struct Bare<'a> {
    pub ty: TypeOf<'a>,
    pub is_const: bool,
    /// Outermost first.
    pub typedefs: Vec<Die<'a>>,
}

impl<'a> Bare<'a> {
    pub fn of(mut ty: TypeOf<'a>) -> Self {
        let mut is_const = false;
        let mut typedefs = Vec::new();
        for _ in 0..MAX_TYPE_DEPTH {
            let TypeOf::Entry(die) = &ty else { return Self { ty, is_const, typedefs } };
            match die.tag() {
                gimli::DW_TAG_typedef => typedefs.push(die.clone()),
                gimli::DW_TAG_const_type => is_const = true,
                gimli::DW_TAG_volatile_type | gimli::DW_TAG_restrict_type => {}
                _ => return Self { ty, is_const, typedefs },
            }
            ty = die.ty();
        }
        Self { ty: TypeOf::Unreadable, is_const, typedefs }
    }

    /// The entry under the type of `die`.
    pub fn type_of(die: &Die<'a>) -> Option<Die<'a>> {
        Self::of(die.ty()).ty.entry()
    }
}

pub fn is_pointer(die: &Die<'_>) -> bool {
    matches!(die.tag(), gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type)
}

/// The number that a built-in type or an enum is.
pub fn scalar(die: &Die<'_>) -> Option<Scalar> {
    let underlying = Bare::type_of(die).filter(|_| die.tag() == gimli::DW_TAG_enumeration_type);
    let die = underlying.as_ref().unwrap_or(die);
    let size = die.number(gimli::DW_AT_byte_size)?;
    match (gimli::DwAte(die.number(gimli::DW_AT_encoding)?.try_into().ok()?), size) {
        (gimli::DW_ATE_boolean, 1) => Some(Scalar::Bool),
        (gimli::DW_ATE_float, 4) => Some(Scalar::F32),
        (gimli::DW_ATE_float, 8) => Some(Scalar::F64),
        (gimli::DW_ATE_signed | gimli::DW_ATE_signed_char, _) => integer(size, true),
        (gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF, _) => integer(size, false),
        _ => None,
    }
}

/// The lengths of an array, outermost first. A vector type is no array, and one with no length has none.
pub fn array_lengths(die: &Die<'_>) -> Option<Vec<u64>> {
    let length = |range: &Die<'_>| {
        range.number(gimli::DW_AT_count).or_else(|| range.number(gimli::DW_AT_upper_bound)?.checked_add(1))
    };
    let lengths: Vec<u64> = die.children().iter().map(length).collect::<Option<_>>()?;
    (!die.has(gimli::DW_AT_GNU_vector) && (1..MAX_TYPE_DEPTH).contains(&lengths.len())).then_some(lengths)
}

/// A base class or a field of a struct or union.
pub struct Member<'a> {
    pub die: Die<'a>,
    /// `None` for a bit-field or a virtual base.
    pub offset: Option<u64>,
}

impl Member<'_> {
    pub fn is_base(&self) -> bool {
        self.die.tag() == gimli::DW_TAG_inheritance
    }

    /// An anonymous union with one member stands for that member, as it does in a bundle.
    pub fn without_needless_union(self) -> Self {
        let is_anonymous_union = |ty: &Die<'_>| self.die.name().is_none() && ty.tag() == gimli::DW_TAG_union_type;
        let inside = Bare::type_of(&self.die).filter(is_anonymous_union).map(|union| members(&union));
        match inside.as_deref() {
            Some([Member { die, offset: Some(0) }]) => Self { die: die.clone(), offset: self.offset },
            _ => self,
        }
    }
}

pub fn members<'a>(record: &Die<'a>) -> Vec<Member<'a>> {
    let is_data = |die: &Die<'_>| {
        die.tag() == gimli::DW_TAG_inheritance
            || (die.tag() == gimli::DW_TAG_member && !die.has(gimli::DW_AT_declaration))
    };
    let member = |die: Die<'a>| {
        let offset = match die.has(gimli::DW_AT_data_member_location) {
            true => die.number(gimli::DW_AT_data_member_location),
            // The members of a union may have none.
            false => Some(0),
        };
        Member { offset: offset.filter(|_| !die.has(gimli::DW_AT_bit_size)), die }
    };
    record.children().into_iter().filter(is_data).map(member).collect()
}

/// What is done with a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Use {
    /// It is an argument or a result.
    ByValue,
    /// It stays where it is, behind a pointer. How it would be copied does not matter then, as with `__half2`.
    InMemory,
}

/// Remembers what takes a walk through a whole struct to find out.
#[derive(Default)]
pub struct Layouts {
    alignments: RefCell<HashMap<usize, Option<u64>>>,
    plain: RefCell<HashMap<(usize, Use), Option<bool>>>,
}

impl Layouts {
    /// The alignment of a bare type.
    pub fn alignment(&self, die: &Die<'_>) -> Option<u64> {
        self.alignment_within(die, MAX_TYPE_DEPTH)
    }

    fn alignment_within(&self, die: &Die<'_>, depth_left: usize) -> Option<u64> {
        let depth_left = depth_left.checked_sub(1)?;
        if let Some(&known) = self.alignments.borrow().get(&die.id()) {
            return known;
        }
        let size = die.number(gimli::DW_AT_byte_size);
        let is_complex = die.number(gimli::DW_AT_encoding) == Some(gimli::DW_ATE_complex_float.0.into());
        let natural = match die.tag() {
            _ if die.is_record() => self.record_alignment(die, depth_left),
            _ if is_pointer(die) => Some(8),
            gimli::DW_TAG_ptr_to_member_type | gimli::DW_TAG_unspecified_type => Some(8),
            gimli::DW_TAG_array_type if die.has(gimli::DW_AT_GNU_vector) => vector_size(die),
            gimli::DW_TAG_array_type | gimli::DW_TAG_atomic_type => {
                self.alignment_within(&Bare::type_of(die)?, depth_left)
            }
            _ if is_complex => size.map(|size| size / 2),
            _ => size,
        };
        let stated = die.number(gimli::DW_AT_alignment).unwrap_or(1);
        let alignment = natural.map(|natural| natural.max(stated)).filter(|alignment| alignment.is_power_of_two());
        self.alignments.borrow_mut().insert(die.id(), alignment);
        alignment
    }

    /// The debug information does not say that a struct is packed. That shows only where it moves a field or the end.
    fn record_alignment(&self, record: &Die<'_>, depth_left: usize) -> Option<u64> {
        let size = record.number(gimli::DW_AT_byte_size)?;
        let mut natural = 1;
        let mut packing = if size == 0 { u64::MAX } else { 1 << size.trailing_zeros() };
        for Member { die, offset } in members(record) {
            let Bare { ty, typedefs, .. } = Bare::of(die.ty());
            let stated = typedefs.iter().chain([&die]).filter_map(|die| die.number(gimli::DW_AT_alignment));
            let alignment = stated.fold(self.alignment_within(&ty.entry()?, depth_left)?, u64::max);
            natural = natural.max(alignment);
            if let Some(offset) = offset.filter(|offset| offset % alignment != 0) {
                packing = packing.min(1 << offset.trailing_zeros());
            }
        }
        Some(natural.min(packing))
    }

    /// Whether a bare type is no more than its bytes. C++ passes any other class by a hidden pointer, and Rust could not make
    /// one. It gives `None` for a type that nests too deeply to tell.
    pub fn is_plain(&self, die: &Die<'_>, usage: Use) -> Option<bool> {
        self.is_plain_within(die, usage, MAX_TYPE_DEPTH)
    }

    fn is_plain_within(&self, die: &Die<'_>, usage: Use, depth_left: usize) -> Option<bool> {
        let depth_left = depth_left.checked_sub(1)?;
        let holds_plain =
            |die: &Die<'_>| Bare::type_of(die).map_or(Some(false), |ty| self.is_plain_within(&ty, usage, depth_left));
        if !die.is_record() {
            return if die.tag() == gimli::DW_TAG_array_type { holds_plain(die) } else { Some(true) };
        }
        if let Some(&known) = self.plain.borrow().get(&(die.id(), usage)) {
            return known;
        }
        // Only clang says how a class is passed.
        let is_plain = match die.number(gimli::DW_AT_calling_convention) {
            Some(convention) if convention == u64::from(gimli::DW_CC_pass_by_value.0) => {
                members(die).iter().all(|member| holds_plain(&member.die).is_some()).then_some(true)
            }
            Some(_) if usage == Use::ByValue => Some(false),
            _ if die.has(gimli::DW_AT_declaration) || !has_no_code_of_its_own(die, usage) => Some(false),
            _ => members(die)
                .iter()
                .map(|member| holds_plain(&member.die))
                .find(|is_plain| *is_plain != Some(true))
                .unwrap_or(Some(true)),
        };
        self.plain.borrow_mut().insert((die.id(), usage), is_plain);
        is_plain
    }
}

fn vector_size(die: &Die<'_>) -> Option<u64> {
    let lanes = die.children().first().and_then(|range| {
        range.number(gimli::DW_AT_count).or_else(|| range.number(gimli::DW_AT_upper_bound)?.checked_add(1))
    })?;
    Bare::type_of(die)?.number(gimli::DW_AT_byte_size)?.checked_mul(lanes)
}

/// Whether the class's own functions leave it to be used as its bytes.
fn has_no_code_of_its_own(class: &Die<'_>, usage: Use) -> bool {
    let mut has_move_assignment = false;
    let mut has_defaulted_constructor = false;
    for child in class.children() {
        if child.has(gimli::DW_AT_virtuality) {
            return false;
        }
        let is_defaulted = child.number(gimli::DW_AT_defaulted) == Some(gimli::DW_DEFAULTED_in_class.0.into());
        match Special::of(class, &child) {
            Some(Special::Destructor) if !is_defaulted => return false,
            _ if usage == Use::InMemory => {}
            Some(Special::CopyOrMoveConstructor) if !is_defaulted => return false,
            Some(Special::CopyOrMoveConstructor) => has_defaulted_constructor = true,
            Some(Special::MoveAssignment) => has_move_assignment = true,
            Some(Special::Destructor) | None => {}
        }
    }
    // Declaring a move assignment deletes the constructors that would otherwise be implied.
    has_defaulted_constructor || !has_move_assignment
}

/// A member function that bears on how its class is passed.
enum Special {
    Destructor,
    CopyOrMoveConstructor,
    MoveAssignment,
}

impl Special {
    /// `None` also for a function that the user has not declared.
    fn of(class: &Die<'_>, child: &Die<'_>) -> Option<Self> {
        let is_written = |die: &Die<'_>, tag| die.tag() == tag && !die.has(gimli::DW_AT_artificial);
        let name = child.name().filter(|_| is_written(child, gimli::DW_TAG_subprogram))?;
        if name.starts_with('~') {
            return Some(Self::Destructor);
        }
        let first = child.children().into_iter().find(|die| is_written(die, gimli::DW_TAG_formal_parameter))?;
        let reference = Bare::type_of(&first).filter(|ty| is_pointer(ty) && ty.tag() != gimli::DW_TAG_pointer_type)?;
        if Bare::type_of(&reference)?.id() != class.id() {
            return None;
        }
        if name == "operator=" {
            return (reference.tag() == gimli::DW_TAG_rvalue_reference_type).then_some(Self::MoveAssignment);
        }
        (class.name()?.split('<').next() == Some(name)).then_some(Self::CopyOrMoveConstructor)
    }
}
