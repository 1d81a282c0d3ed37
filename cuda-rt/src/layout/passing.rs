//! Decides whether two types that are laid out alike are also passed to a host function alike.
//!
//! x86-64 puts each 8 bytes of a small struct in a register for floats if they hold nothing else. So a field in C++'s padding,
//! which does no harm in memory, can send the value to another register. Where this rule finds no difference, Arm has none.

use super::{Form, Gaps, Kind, Link, Record};
use cuda_image::Scalar;

pub(super) const REGISTER_BYTES: usize = 8;
/// A larger struct goes on the stack.
const MAX_IN_REGISTERS: usize = 16;

/// Where 8 bytes go. Of two that share them, the later one here decides.
#[derive(Clone, Copy)]
enum Class {
    Nowhere,
    Float,
    /// The user has vouched for it.
    Accepted,
    Unknown,
    Integer,
    Stack,
}

impl Class {
    const fn beside(self, other: Self) -> Self {
        if other as u8 > self as u8 { other } else { self }
    }
}

/// Whether two types are passed alike.
pub(super) enum Passing {
    Alike,
    /// The 8 bytes from this offset on go elsewhere.
    Differs(usize),
    /// A number narrower than an `int` is widened otherwise.
    WidenedOtherwise,
    Unknown,
}

pub(super) const fn compare(cpp: &Form<'_>, rust: &Form<'_>) -> Passing {
    if cpp.size < size_of::<i32>() && cpp.is_leaf() && cfg!(target_arch = "x86_64") && !is_widened_alike(cpp, rust) {
        return Passing::WidenedOtherwise;
    }
    let mut passing = Passing::Alike;
    let mut start = 0;
    while start < cpp.size && cpp.size <= MAX_IN_REGISTERS {
        match (class(cpp, 0, start), class(rust, 0, start)) {
            (_, Class::Accepted) => {}
            (_, Class::Unknown) => passing = Passing::Unknown,
            (one, other) if one as u8 != other as u8 => return Passing::Differs(start),
            _ => {}
        }
        start += REGISTER_BYTES;
    }
    passing
}

/// clang relies on the caller to widen a small integer by its sign, which Rust does not do for one in a struct.
const fn is_widened_alike(cpp: &Form<'_>, rust: &Form<'_>) -> bool {
    match (cpp.kind, rust.kind) {
        // These are structs in C++.
        (Kind::Number(Scalar::F16 | Scalar::Bf16 | Scalar::F8E4M3 | Scalar::F8E5M2), _) => true,
        (_, Kind::Record(Record { is_transparent: true, fields, .. })) => {
            let mut rest = fields;
            while let [field, later @ ..] = rest {
                if field.link.form().size > 0 {
                    return is_widened_alike(cpp, field.link.form());
                }
                rest = later;
            }
            true
        }
        (Kind::Number(Scalar::Bool), Kind::Number(_)) | (_, Kind::Number(Scalar::Bool)) => true,
        (Kind::Number(one), Kind::Number(other)) => {
            matches!(one, Scalar::I8 | Scalar::I16) == matches!(other, Scalar::I8 | Scalar::I16)
        }
        _ => rust.is_leaf(),
    }
}

/// Whether a further field in the padding of this C++ struct could change how it is passed.
pub const fn padding_decides(cpp: Link<'_>) -> bool {
    let cpp = cpp.form();
    let Kind::Record(record @ Record { gaps: Gaps::Padding, .. }) = cpp.kind else { return false };
    let unseen = Form { kind: Kind::Record(Record { gaps: Gaps::Unseen, ..record }), ..*cpp };
    matches!(compare(cpp, &unseen), Passing::Unknown)
}

/// How many of the `size` bytes at `offset` are among the 8 from `start` on.
const fn overlap(offset: usize, size: usize, start: usize) -> usize {
    let first = if offset > start { offset } else { start };
    let end = if offset + size < start + REGISTER_BYTES { offset + size } else { start + REGISTER_BYTES };
    end.saturating_sub(first)
}

/// The class that `form`, which is at `offset`, gives the 8 bytes from `start` on.
const fn class(form: &Form<'_>, offset: usize, start: usize) -> Class {
    let mut uncovered = overlap(offset, form.size, start);
    if uncovered == 0 {
        return Class::Nowhere;
    }
    let mut found = Class::Nowhere;
    match form.kind {
        Kind::Array(element) => {
            let mut within = 0;
            while within < form.size {
                found = found.beside(class(element.form(), offset + within, start));
                within += element.form().size;
            }
            found
        }
        Kind::Record(Record { mut fields, gaps, .. }) => {
            while let [field, later @ ..] = fields {
                found = found.beside(class(field.link.form(), offset + field.offset, start));
                uncovered = uncovered.saturating_sub(overlap(offset + field.offset, field.link.form().size, start));
                fields = later;
            }
            match gaps {
                // cuda-build describes a function only if such bytes are passed as integers.
                Gaps::Data if uncovered > 0 => found.beside(Class::Integer),
                Gaps::Unseen if uncovered > 0 => found.beside(Class::Unknown),
                _ => found,
            }
        }
        _ if !offset.is_multiple_of(form.align) => Class::Stack,
        Kind::Number(Scalar::F32 | Scalar::F64) => Class::Float,
        Kind::Unknown if form.size >= size_of::<f32>() => Class::Unknown,
        Kind::Accepted if form.size >= size_of::<f32>() => Class::Accepted,
        _ => Class::Integer,
    }
}
