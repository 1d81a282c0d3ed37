//! Compares the forms of a C++ type and a Rust type, and says what is wrong.
//!
//! The comparison goes by the bytes. For each number or pointer in the C++ type it finds what the Rust type has at that offset,
//! so the two may group their fields differently. [`leaves`] compares what it finds, and [`names`] looks for swapped fields.

mod finding;
mod leaves;
mod names;
mod request;
mod state;

pub use request::{Check, Place, Rigor};

use super::form::Within;
use super::passing::{self, Passing, REGISTER_BYTES};
use super::report::Report;
use super::{Form, Gaps, Kind, Link, Record};
use finding::{Doubt, Fault};
use state::{Comparison, MAX_DEPTH, MAX_POINTEES, Step};

impl Check {
    /// What is wrong with `rust` in the place of `cpp`.
    pub const fn run(&self, cpp: Link<'_>, rust: Link<'_>) -> Report {
        let mut comparison = Comparison {
            check: self,
            report: Report::EMPTY,
            has_fault: false,
            path: [Step::Element; MAX_DEPTH],
            depth: 0,
            pointees: [(0, 0); MAX_POINTEES],
            pointee_count: 0,
        };
        comparison.whole(cpp.form(), rust.form(), self.rigor, self.place);
        comparison.report
    }
}

impl<'a> Comparison<'a> {
    /// Goes one step further in, unless there is no point or no room. The caller comes back by lowering `depth`.
    const fn enter(&mut self, step: Step<'a>) -> bool {
        if self.depth == MAX_DEPTH {
            self.doubt(Doubt::TooLarge);
        }
        if self.depth == MAX_DEPTH || self.has_fault {
            return false;
        }
        self.path[self.depth] = step;
        self.depth += 1;
        true
    }

    /// Compares a parameter, a result or a pointee.
    const fn whole(&mut self, cpp: &'a Form<'a>, rust: &Form<'_>, rigor: Rigor, place: Place) {
        let is_loose = matches!(rigor, Rigor::Loose);
        let is_aligned = match place {
            _ if matches!(cpp.kind, Kind::Unknown) => true,
            Place::Memory if is_loose => {
                rust.align >= cpp.align || !matches!(rust.kind, Kind::Record(_) | Kind::Unknown)
            }
            Place::ToCpp | Place::FromCpp if is_loose && cpp.align <= REGISTER_BYTES => rust.align <= REGISTER_BYTES,
            _ => rust.align == cpp.align,
        };
        if let (Kind::Record(record), Kind::Number(_) | Kind::Pointer { .. } | Kind::Void) = (cpp.kind, rust.kind)
            && (record.fields.len() > 1 || !is_loose)
        {
            return self.fault(Fault::NoStruct);
        }
        if cpp.size != rust.size || !is_aligned {
            let is_other_number = cpp.is_leaf() && !matches!(cpp.kind, Kind::Unknown) && cpp.size != rust.size;
            return self.fault(if is_other_number { Fault::Type { cpp, rust, rigor } } else { Fault::Size(cpp) });
        }
        match (place, rust.kind) {
            // Every `bool` is a byte, but not the reverse.
            (Place::ToCpp, Kind::Number(cuda_image::Scalar::Bool)) if is_loose && cpp.is_bytes() => {}
            _ => self.part(cpp, Within::start_of(rust), rigor, 0),
        }
        if !matches!(place, Place::Memory) && !self.has_fault {
            match passing::compare(cpp, rust) {
                Passing::Differs(start) => self.fault(Fault::Register(start)),
                Passing::WidenedOtherwise if matches!(place, Place::ToCpp) => self.fault(Fault::Widening(cpp)),
                Passing::Unknown => self.doubt(Doubt::RustType),
                Passing::Alike | Passing::WidenedOtherwise => {}
            }
        }
    }

    /// Compares `cpp`, which is the field at `index` of its struct, with what Rust has at `place`.
    const fn part(&mut self, cpp: &'a Form<'a>, place: Within<'_>, rigor: Rigor, index: usize) {
        if cpp.size == 0 || is_same_record(cpp, place) {
            return;
        }
        let place = place.narrowed(cpp.size, index);
        match (cpp.kind, place.form.kind) {
            (_, Kind::Accepted) => {}
            (_, Kind::Owner) => self.fault(Fault::Owner),
            (Kind::Unknown, _) => self.untyped(place),
            (Kind::Array(_) | Kind::Record(_), Kind::Unknown) => self.doubt(Doubt::RustType),
            (Kind::Array(element), _) => self.elements(cpp, element.form(), place, rigor),
            (Kind::Record(record), _) => self.fields(cpp, record, place, rigor),
            _ => self.leaf(cpp, place.form, rigor),
        }
    }

    /// Where C++ has bytes of unknown meaning, only Rust's bytes claim no more than is known.
    const fn untyped(&mut self, place: Within<'_>) {
        if !place.form.is_bytes() && !matches!(place.form.kind, Kind::Accepted) {
            self.doubt(Doubt::CppType);
        }
    }

    const fn elements(&mut self, cpp: &Form<'_>, element: &'a Form<'a>, place: Within<'_>, rigor: Rigor) {
        if !self.enter(Step::Element) {
            return;
        }
        // Rows of another length have the same bytes, but other indices.
        if let (Kind::Array(_), Kind::Array(row)) = (element.kind, place.form.kind)
            && matches!(row.form().kind, Kind::Array(_))
            && row.form().size != element.size
        {
            self.fault(Fault::Type { cpp, rust: place.form, rigor });
        }
        let mut offset = 0;
        while offset < cpp.size && !self.has_fault {
            self.part(element, place.add(offset), rigor, 0);
            offset += element.size;
            // From here on, both arrays repeat.
            if matches!(place.form.kind, Kind::Array(other) if offset.is_multiple_of(other.form().size)) {
                break;
            }
        }
        self.depth -= 1;
    }

    const fn fields(&mut self, cpp: &Form<'_>, record: Record<'a>, place: Within<'_>, rigor: Rigor) {
        if let Some(field) = names::moved_field(cpp, record.fields, place)
            && self.enter(Step::Field(field.name))
        {
            self.fault(Fault::Offset(field.offset));
            self.depth -= 1;
        }
        // A type that was generated from another bundle's struct of that name has the same gaps.
        let has_hidden_data = matches!(record.gaps, Gaps::Data)
            && !(matches!(place.form.kind, Kind::Record(Record { gaps: Gaps::Data, .. }))
                && names::are_equal(cpp.name, place.form.name));
        let mut end = 0;
        let mut index = 0;
        while index <= record.fields.len() {
            let next = if index < record.fields.len() { record.fields[index].offset } else { cpp.size };
            if has_hidden_data && end < next {
                // Bit-fields may fill only the start of a gap.
                let start = place.add(end).narrowed(1, index);
                self.untyped(if matches!(start.form.kind, Kind::Accepted) {
                    start
                } else {
                    place.add(end).narrowed(next - end, index)
                });
            }
            if index < record.fields.len() && self.enter(Step::Field(record.fields[index].name)) {
                let field = record.fields[index].link.form();
                self.part(field, place.add(next), rigor, index);
                self.depth -= 1;
                end = next + field.size;
            }
            index += 1;
        }
    }

    /// Whether these two pointees are still to be compared. From now on they count as compared.
    const fn is_new_pair(&mut self, cpp: &Form<'_>, rust: &Form<'_>) -> bool {
        let (Some(one), Some(other)) = (identity_of(cpp), identity_of(rust)) else { return true };
        let mut index = 0;
        while index < self.pointee_count {
            if self.pointees[index].0 == one && self.pointees[index].1 == other {
                return false;
            }
            index += 1;
        }
        if index == MAX_POINTEES {
            self.doubt(Doubt::TooLarge);
            return false;
        }
        self.pointees[index] = (one, other);
        self.pointee_count += 1;
        true
    }
}

const fn identity_of(form: &Form<'_>) -> Option<u64> {
    if let Kind::Record(record) = form.kind { record.identity } else { None }
}

/// Whether Rust has the type that was generated from `cpp`.
const fn is_same_record(cpp: &Form<'_>, place: Within<'_>) -> bool {
    matches!((identity_of(cpp), identity_of(place.form)), (Some(one), Some(other)) if one == other) && place.offset == 0
}
