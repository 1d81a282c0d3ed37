//! What a comparison can find, and the words for it.

use super::request::Rigor;
use super::state::{Comparison, Step};
use crate::layout::passing::REGISTER_BYTES;
use crate::layout::report::Report;
use crate::layout::{Enumerator, Form, Kind};
use cuda_image::Scalar;

pub const fn is_small_float(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::F16 | Scalar::Bf16 | Scalar::F8E4M3 | Scalar::F8E5M2)
}

pub const fn is_integer(scalar: Scalar) -> bool {
    !is_small_float(scalar) && !matches!(scalar, Scalar::F32 | Scalar::F64)
}

/// A difference.
pub enum Fault<'a> {
    /// Rust has something else for a number, an enum, a pointer or a callback.
    Type {
        cpp: &'a Form<'a>,
        rust: &'a Form<'a>,
        rigor: Rigor,
    },
    /// The size or the alignment is not that of this C++ type.
    Size(&'a Form<'a>),
    /// The field is not at this offset.
    Offset(usize),
    /// The variant with this enumerator's name has another value.
    Value(&'a Enumerator<'a>),
    NoStruct,
    Owner,
    /// The bytes from this offset on are passed elsewhere.
    Register(usize),
    Widening(&'a Form<'a>),
}

/// Why a part cannot be checked.
pub enum Doubt {
    RustType,
    CppType,
    Function,
    TooLarge,
}

impl Comparison<'_> {
    pub(super) const fn is_in_field(&self) -> bool {
        let mut index = 0;
        while index < self.depth {
            if matches!(self.path[index], Step::Field(_)) {
                return true;
            }
            index += 1;
        }
        false
    }

    pub(super) const fn fault(&mut self, fault: Fault<'_>) {
        if self.has_fault {
            return;
        }
        self.has_fault = true;
        self.report = Report::EMPTY;
        self.report.text(self.check.subject).text(", so ");
        self.name_part();
        let report = self.report.text(" must ");
        match fault {
            Fault::Type { cpp, rust, rigor } => name_type(report.text("be "), cpp, rust, rigor),
            Fault::Size(Form { kind: Kind::Unknown, size, .. }) => report.text("have ").number(*size).text(" bytes"),
            Fault::Size(cpp) => {
                report.text("have ").number(cpp.size).text(" bytes and be aligned to ").number(cpp.align)
            }
            Fault::Offset(offset) => report.text("be at byte ").number(offset),
            Fault::Value(Enumerator { name, value, .. }) => {
                let sign = if *value < 0 { "-" } else { "" };
                report.text("give ").code(name).text(" the value ").text(sign).number(value.unsigned_abs() as usize)
            }
            Fault::NoStruct => report.text("be a struct"),
            Fault::Owner => report.text("be plain data, but it owns memory of the host's"),
            Fault::Register(start) => report
                .text("be passed in the same registers, but its bytes from ")
                .number(start)
                .text(" on are not; remove any field that C++ lacks, as one for padding"),
            Fault::Widening(cpp) => {
                report.text("be ").code(cpp.name).text(", because a call widens a small integer by its sign")
            }
        };
        self.report.text("\n").text(self.check.note);
    }

    pub(super) const fn doubt(&mut self, doubt: Doubt) {
        if self.check.accepts_doubt || self.report.message().is_some() {
            return;
        }
        self.report.text(self.check.subject).text(", but ");
        self.name_part();
        self.report.text(" cannot be checked, because ").text(match doubt {
            Doubt::RustType => "the Rust type's fields are unknown; add `#[derive(cuda_rt::Layout)]` to that type, or",
            Doubt::CppType => "the compiled code does not tell what all its bytes are;",
            Doubt::Function => {
                "it is no `extern \"C\" fn` whose types all implement `cuda_rt::Layout` and are no references; make it one, or"
            }
            Doubt::TooLarge => "it is more than 32 levels deep, or comes after 256 other structs;",
        });
        self.report.text(" mark the parameter, the import or the field `#[unchecked]`\n").text(self.check.note);
    }

    /// Such as "what its field `inner.p` points to".
    const fn name_part(&mut self) {
        let report = &mut self.report;
        let mut steps = self.path.split_at(self.depth).0;
        while let [earlier @ .., Step::Element] = steps {
            steps = earlier;
        }
        let is_pointee = matches!(steps, [.., Step::Pointee]);
        report.text(if is_pointee { "what " } else { "" });
        let mut is_named = false;
        let mut has_field = false;
        while let [step, later @ ..] = steps {
            match *step {
                Step::Field(name) => {
                    let start = if is_named { "'s field `" } else { "its field `" };
                    report.text(if has_field { "." } else { start }).text(name);
                    has_field = true;
                }
                Step::Parameter(index) => {
                    _ = report.text(if is_named { "'s" } else { "its" }).text(" parameter ").number(index + 1)
                }
                Step::Result => _ = report.text(if is_named { "'s" } else { "its" }).text(" result"),
                Step::Element | Step::Pointee => {}
            }
            is_named |= !matches!(step, Step::Element | Step::Pointee);
            steps = later;
        }
        report.text(if has_field { "`" } else { "" }).text(if is_named { "" } else { "this type" });
        report.text(if is_pointee { " points to" } else { "" });
    }
}

const fn name_type<'r>(report: &'r mut Report, cpp: &Form<'_>, rust: &Form<'_>, rigor: Rigor) -> &'r mut Report {
    report.code(cpp.name);
    let takes_any_integer = match (cpp.kind, rigor) {
        (Kind::Number(number), Rigor::Loose) => is_integer(number),
        (Kind::Pointer { .. }, Rigor::Loose) | (Kind::Enum(_), _) => true,
        _ => false,
    };
    if takes_any_integer {
        let or_pointer =
            if cpp.size == REGISTER_BYTES && !matches!(cpp.kind, Kind::Enum(_)) { " or a pointer" } else { "" };
        report.text(", or else an integer").text(or_pointer).text(" of ").number(8 * cpp.size).text(" bits");
    }
    if rust.is_leaf() && !rust.name.is_empty() {
        report.text(", not ").code(rust.name);
    }
    report
}
