//! Decides whether Rust would pass a value to a function as C++ does.
//!
//! A small struct travels in registers that are chosen by the kinds of its fields, and a generated struct has bytes in
//! place of some fields.

use super::debug_info::Die;
use super::layout::{self, Bare, Member};
use super::types::Types;
use cuda_image::__private::manifest::Body;
use cuda_image::{MAX_TYPE_DEPTH, Scalar, Type};
use serde::{Deserialize, Serialize};

/// No struct larger than this travels in integer registers.
const MAX_IN_INTEGER_REGISTERS: u64 = 16;
/// No struct larger than this travels in registers at all.
const MAX_IN_REGISTERS: u64 = 64;
/// x86-64 chooses a register for each part of this size.
const REGISTER_BYTES: u64 = 8;

/// How a function is called.
#[derive(Clone, Serialize, Deserialize)]
pub struct Convention {
    pub params: Vec<Passing>,
    pub returns: Passing,
    /// Whether the result is a `cudaError_t`.
    pub returns_status: bool,
}

/// How one value is passed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Passing {
    Nothing,
    /// A number, an enum or a pointer.
    Number(Number),
    /// A struct that is passed as an array of bytes would be.
    Bytes {
        size: u64,
        align: u64,
    },
    /// A small struct that has only these numbers, and the padding that they need.
    Fields {
        size: u64,
        align: u64,
        leaves: Vec<Leaf>,
    },
}

/// A [`Scalar`] that can be stored.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Number(Type);

impl Number {
    pub fn new(scalar: Scalar) -> Self {
        Self(Type::Scalar(scalar))
    }

    pub fn scalar(&self) -> Scalar {
        if let Type::Scalar(scalar) = self.0 { scalar } else { Scalar::U64 }
    }
}

/// A number at any depth in a struct.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Leaf {
    pub offset: u64,
    pub number: Number,
}

impl Leaf {
    fn is_float(&self) -> bool {
        matches!(self.number.scalar(), Scalar::F32 | Scalar::F64)
    }

    fn is_aligned(&self) -> bool {
        self.offset.is_multiple_of(self.number.scalar().size())
    }
}

impl Passing {
    pub fn pointer() -> Self {
        Self::Number(Number::new(Scalar::U64))
    }

    pub fn status() -> Self {
        Self::Number(Number::new(Scalar::U32))
    }

    /// How `ty` is passed, which was read from the bare entry `die`.
    pub fn of(ty: &Type, die: Option<&Die<'_>>, types: &mut Types<'_>, is_x86: bool) -> Option<Self> {
        match ty {
            Type::Void => Some(Self::Nothing),
            Type::ConstPointer(_) | Type::MutPointer(_) => Some(Self::pointer()),
            Type::Scalar(scalar) => Some(Self::Number(Number::new(*scalar))),
            Type::Named { .. } if !die?.is_record() => Some(Self::Number(Number::new(layout::scalar(die?)?))),
            Type::Named { .. } => Self::of_record(ty, die?, types, is_x86),
            _ => None,
        }
    }

    fn of_record(ty: &Type, die: &Die<'_>, types: &mut Types<'_>, is_x86: bool) -> Option<Self> {
        let size = ty.size();
        let align = ty.align();
        // On the stack, C++ ignores an alignment that only a typedef states.
        if types.layouts.alignment(die) != Some(align) {
            return None;
        }
        let bytes = Self::Bytes { size, align };
        if size > MAX_IN_REGISTERS {
            return Some(bytes);
        }
        let mut leaves = Vec::new();
        add_leaves(&mut leaves, die, 0, MAX_TYPE_DEPTH)?;
        leaves.sort_by_key(|leaf| leaf.offset);
        let is_in_memory = size > MAX_IN_INTEGER_REGISTERS && (is_x86 || !leaves.iter().all(Leaf::is_float));
        if is_in_memory {
            return Some(bytes);
        }
        // Arm goes by where in the struct an alignment is stated, which the Rust type does not keep.
        if (align > REGISTER_BYTES && !is_x86) || leaves.is_empty() || !leaves.iter().all(Leaf::is_aligned) {
            return None;
        }
        if has_only_typed_fields(ty, types, MAX_TYPE_DEPTH) {
            return Some(Self::Fields { size, align, leaves });
        }
        let has_integer =
            |part: u64| leaves.iter().any(|leaf| !leaf.is_float() && leaf.offset / REGISTER_BYTES == part);
        (0..size.div_ceil(REGISTER_BYTES)).all(has_integer).then_some(bytes)
    }
}

/// Adds the numbers in a bare type that starts at `start`, with those in unions and bit-fields, and gives its size.
fn add_leaves(leaves: &mut Vec<Leaf>, die: &Die<'_>, start: u64, depth_left: usize) -> Option<u64> {
    let depth_left = depth_left.checked_sub(1).filter(|_| start <= MAX_IN_REGISTERS)?;
    if die.is_record() {
        for Member { die, offset } in layout::members(die) {
            match offset {
                Some(offset) => {
                    add_leaves(leaves, &Bare::type_of(&die)?, start.checked_add(offset)?, depth_left)?;
                }
                None => {
                    let byte = bit_field_byte(&die)?.checked_add(start)?;
                    leaves.push(Leaf { offset: byte, number: Number::new(Scalar::U8) });
                }
            }
        }
        return die.number(gimli::DW_AT_byte_size);
    }
    if die.tag() == gimli::DW_TAG_array_type {
        let count = layout::array_lengths(die)?.into_iter().try_fold(1, u64::checked_mul)?;
        let element = Bare::type_of(die)?;
        let mut end = start;
        for _ in 0..count.min(MAX_IN_REGISTERS) {
            end = end.checked_add(add_leaves(leaves, &element, end, depth_left)?)?;
        }
        return Some(end - start);
    }
    let scalar = if layout::is_pointer(die) { Scalar::U64 } else { layout::scalar(die)? };
    leaves.push(Leaf { offset: start, number: Number::new(scalar) });
    Some(scalar.size())
}

/// A byte of the integer that holds a bit-field.
fn bit_field_byte(member: &Die<'_>) -> Option<u64> {
    let from_bits = member.number(gimli::DW_AT_data_bit_offset).map(|bit| bit / 8);
    from_bits.or_else(|| member.number(gimli::DW_AT_data_member_location)).or(Some(0))
}

/// Whether the Rust type has every field of the C++ one, and no field for padding.
fn has_only_typed_fields(ty: &Type, types: &mut Types<'_>, depth_left: usize) -> bool {
    let Some(depth_left) = depth_left.checked_sub(1) else { return false };
    let key = match ty {
        Type::Array(element, _) => return has_only_typed_fields(element, types, depth_left),
        Type::Named { name, .. } => name,
        _ => return true,
    };
    let Some(definition) = types.definition(key).cloned() else { return false };
    let Body::Record { fields, partial } = &definition.body else { return true };
    let mut end: u64 = 0;
    for field in fields {
        let is_next = end.next_multiple_of(field.ty.align()) == field.offset && field.ty.align() <= definition.align;
        if !is_next || !has_only_typed_fields(&field.ty, types, depth_left) {
            return false;
        }
        end = field.offset + field.ty.size();
    }
    !partial && end.next_multiple_of(definition.align) == definition.size
}
