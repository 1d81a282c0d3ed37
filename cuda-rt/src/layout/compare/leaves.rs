//! Compares a number, an enum, a pointer or a callback of C++ with what Rust has in its place.

use super::finding::{Doubt, Fault, is_integer, is_small_float};
use super::state::{Comparison, Step};
use super::{Place, Rigor, names};
use crate::layout::{Form, Kind, Link};
use cuda_image::Scalar;

/// The two have one size.
const fn are_alike(cpp: Scalar, rust: Scalar, rigor: Rigor) -> bool {
    if cpp.fixed_width() as u8 == rust.fixed_width() as u8 {
        return true;
    }
    // Rust has no small floats, so programs keep their bits in integers.
    matches!(rigor, Rigor::Loose)
        && is_integer(rust)
        && !matches!(rust, Scalar::Bool)
        && (is_integer(cpp) || is_small_float(cpp))
}

impl<'a> Comparison<'a> {
    pub(super) const fn leaf(&mut self, cpp: &'a Form<'a>, rust: &Form<'_>, rigor: Rigor) {
        let is_loose = matches!(rigor, Rigor::Loose);
        // A struct often keeps an address as an integer, or as a pointer of any constness.
        let pointer_rigor = if self.is_in_field() { Rigor::Loose } else { rigor };
        let mixes_addresses = matches!(pointer_rigor, Rigor::Loose);
        let is_right = match (cpp.kind, rust.kind) {
            // It is too small to be, or to hold, a float of Rust's.
            (_, Kind::Unknown) if is_loose && rust.size == cpp.size && rust.size < size_of::<f32>() => true,
            (_, Kind::Unknown) => return self.doubt(Doubt::RustType),
            _ if cpp.size != rust.size => false,
            (Kind::Number(one), Kind::Number(other)) => are_alike(one, other, rigor),
            (Kind::Number(number), Kind::Enum(_)) | (Kind::Enum(_), Kind::Number(number)) => is_integer(number),
            (Kind::Enum(enumerators), Kind::Enum(variants)) => {
                match names::moved_enumerator(enumerators, variants, cpp.size) {
                    Some(enumerator) => return self.fault(Fault::Value(enumerator)),
                    None => true,
                }
            }
            (Kind::Number(number), Kind::Pointer { .. }) | (Kind::Pointer { .. }, Kind::Number(number)) => {
                is_integer(number) && mixes_addresses
            }
            (Kind::Pointer { is_mutable: one, .. }, Kind::Pointer { is_mutable: other, .. })
                if one != other && !mixes_addresses =>
            {
                false
            }
            (Kind::Pointer { pointee, .. }, Kind::Pointer { pointee: other, .. }) => {
                return self.pointees(pointee.form(), other.form(), pointer_rigor);
            }
            (Kind::Callback { .. }, Kind::Callback { .. }) => return self.callbacks(cpp, rust, rigor),
            (Kind::Callback { .. }, Kind::Number(number)) if !is_integer(number) => false,
            (Kind::Callback { .. }, _) => return self.doubt(Doubt::Function),
            (Kind::Pointer { .. } | Kind::Number(Scalar::U64 | Scalar::I64 | Scalar::Usize), Kind::Callback { .. }) => {
                return self.doubt(Doubt::CppType);
            }
            (Kind::Pointer { .. }, Kind::Enum(_)) => return self.doubt(Doubt::RustType),
            _ => false,
        };
        if !is_right {
            self.fault(Fault::Type {
                cpp,
                rust,
                rigor: if matches!(cpp.kind, Kind::Pointer { .. }) { pointer_rigor } else { rigor },
            });
        }
    }

    const fn pointees(&mut self, cpp: &'a Form<'a>, rust: &Form<'_>, rigor: Rigor) {
        // A struct with no fields is how bindgen writes one that it does not know.
        let is_opaque =
            matches!(rust.kind, Kind::Void) || (rust.size == 0 && matches!(cpp.kind, Kind::Void | Kind::Record(_)));
        let needs_no_look = match (rigor, cpp.kind) {
            (Rigor::Strict, Kind::Void) => is_opaque,
            (_, Kind::Void) => true,
            (Rigor::Loose, _) => is_opaque || (rust.is_leaf() && rust.is_bytes()) || (cpp.is_leaf() && cpp.is_bytes()),
            _ => false,
        };
        if needs_no_look || !self.is_new_pair(cpp, rust) || !self.enter(Step::Pointee) {
            return;
        }
        // A buffer of `float4`s is also one of floats, and the reverse.
        match (rigor, cpp.kind, rust.kind) {
            (Rigor::Loose, Kind::Record(_) | Kind::Array(_), Kind::Number(_)) if cpp.size.is_multiple_of(rust.size) => {
                let numbers = Form { size: cpp.size, kind: Kind::Array(Link::to(rust)), ..*rust };
                self.whole(cpp, &numbers, rigor, Place::Memory);
            }
            (Rigor::Loose, Kind::Number(_), Kind::Record(_) | Kind::Array(_)) if rust.size.is_multiple_of(cpp.size) => {
                self.elements(rust, cpp, super::Within::start_of(rust), rigor);
            }
            _ => self.whole(cpp, rust, rigor, Place::Memory),
        }
        self.depth -= 1;
    }

    const fn callbacks(&mut self, cpp: &'a Form<'a>, rust: &Form<'_>, rigor: Rigor) {
        let (
            Kind::Callback { params, is_variadic, result },
            Kind::Callback { params: rust_params, is_variadic: is_rust_variadic, result: rust_result },
        ) = (cpp.kind, rust.kind)
        else {
            return;
        };
        if params.len() != rust_params.len() || is_variadic != is_rust_variadic {
            return self.fault(Fault::Type { cpp, rust, rigor });
        }
        let mut index = 0;
        while index < params.len() && self.enter(Step::Parameter(index)) {
            self.whole(params[index].form(), rust_params[index].form(), rigor, Place::FromCpp);
            self.depth -= 1;
            index += 1;
        }
        if self.enter(Step::Result) {
            self.whole(result.form(), rust_result.form(), rigor, Place::ToCpp);
            self.depth -= 1;
        }
    }
}
