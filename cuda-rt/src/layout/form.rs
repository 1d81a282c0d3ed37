//! The description of a type's layout, which is the same for Rust and C++.

use cuda_image::Scalar;
use std::marker::PhantomData;

/// A type whose layout can be compared with that of a C++ type, whatever its fields are called.
///
/// [Derive](macro@crate::Layout) it. Numbers, pointers, arrays and generated types have it, and a struct whose fields have
/// the names of the C++ ones does not need it.
///
/// # Safety
///
/// The checks believe what the type says of itself, so only the derive may implement the trait.
pub unsafe trait Layout {
    #[doc(hidden)]
    const __LINK: Link<'static>;
}

/// Leads to a [`Form`]. It is no reference, because rustc follows those when it checks a constant, and types can form a cycle.
#[derive(Clone, Copy)]
pub struct Link<'a>(*const Form<'a>, PhantomData<&'a Form<'a>>);

// SAFETY: it stands for a shared reference to plain data.
unsafe impl Sync for Link<'_> {}

impl<'a> Link<'a> {
    /// The link to `form`.
    pub const fn to(form: &'a Form<'a>) -> Self {
        Self(form, PhantomData)
    }

    /// What it leads to.
    pub const fn form(self) -> &'a Form<'a> {
        // SAFETY: it was made from a reference with this lifetime.
        unsafe { &*self.0 }
    }
}

/// A type.
#[derive(Clone, Copy)]
pub struct Form<'a> {
    /// What messages call it. A Rust type may have none.
    pub name: &'a str,
    /// In bytes.
    pub size: usize,
    /// In bytes.
    pub align: usize,
    /// Which bytes are no value of it.
    pub invalid: Invalid,
    /// What it holds.
    pub kind: Kind<'a>,
}

/// Which bytes are no value of a Rust type.
#[derive(Clone, Copy)]
pub enum Invalid {
    /// All are values.
    Nothing,
    /// Some are not, but zeros are.
    SomeButZeros,
    /// Some are not, and zeros may be among them.
    Some,
}

/// What a type holds.
#[derive(Clone, Copy)]
pub enum Kind<'a> {
    /// `void`, or a Rust type that has no data.
    Void,
    /// A number or a `bool`.
    Number(Scalar),
    /// An integer of either sign that stands for a choice, with those of the choices that are known.
    Enum(&'a [Enumerator<'a>]),
    /// An address.
    Pointer {
        /// Whether it may be written through.
        is_mutable: bool,
        /// What is there.
        pointee: Link<'a>,
    },
    /// Elements of this type, which fill it.
    Array(Link<'a>),
    /// The address of a function that has the C calling convention.
    Callback {
        /// What it takes.
        params: &'a [Link<'a>],
        /// Whether `...` follows them.
        is_variadic: bool,
        /// What it returns.
        result: Link<'a>,
    },
    /// A struct or a union.
    Record(Record<'a>),
    /// A Rust type that owns memory of the host's, as a `String`, a `Vec` or a `Box` does.
    Owner,
    /// Nothing is known of it but its size.
    Unknown,
    /// A field that the user has marked `#[unchecked]`.
    Accepted,
    /// There is no such type: a [`Probe`](super::Probe) has looked for a part that the Rust type lacks.
    Absent,
}

/// A struct or a union.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// Tells it from every other type. One that can lead back to itself has one.
    pub identity: Option<u64>,
    /// In any order. Those of a Rust union overlap.
    pub fields: &'a [Field<'a>],
    /// What is in its other bytes.
    pub gaps: Gaps,
    /// Whether it is `repr(transparent)`.
    pub is_transparent: bool,
}

/// What a record has in the bytes that belong to none of its listed fields.
#[derive(Clone, Copy)]
pub enum Gaps {
    /// Nothing.
    Padding,
    /// A C++ union or bit-fields.
    Data,
    /// Perhaps Rust fields, whose names C++ does not have.
    Unseen,
}

/// A choice of an enum.
#[derive(Clone, Copy)]
pub struct Enumerator<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its name without a start that all of the enum's have, such as `DTYPE_`.
    pub short_name: &'a str,
    /// Only the bits that the enum has count.
    pub value: i128,
}

/// A field of a record.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    /// Its name.
    pub name: &'a str,
    /// In bytes.
    pub offset: usize,
    /// Its type.
    pub link: Link<'a>,
}

/// A place within a type.
#[derive(Clone, Copy)]
pub(super) struct Within<'a> {
    pub form: &'a Form<'a>,
    pub offset: usize,
}

impl<'a> Form<'a> {
    /// The Rust type `T`.
    pub const fn of<T>(name: &'a str, kind: Kind<'a>) -> Self {
        // rustc keeps the tag of an `Option` in bytes that are no value.
        let invalid = if size_of::<Option<T>>() == size_of::<T>() { Invalid::Some } else { Invalid::Nothing };
        Self { name, size: size_of::<T>(), align: align_of::<T>(), invalid, kind }
    }

    /// The same type, of which zeros are known to be a value if `has_zero` is set.
    pub const fn with_zero(self, has_zero: bool) -> Self {
        match self.invalid {
            Invalid::Some if has_zero => Self { invalid: Invalid::SomeButZeros, ..self },
            _ => self,
        }
    }

    /// The same pointer or array, of what a probe has found in it.
    pub const fn with_inner(self, inner: Link<'a>) -> Self {
        let kind = match (self.kind, inner.form().kind) {
            (kind, Kind::Absent) => kind,
            (Kind::Pointer { is_mutable, .. }, _) => Kind::Pointer { is_mutable, pointee: inner },
            (Kind::Array(_), _) => Kind::Array(inner),
            (kind, _) => kind,
        };
        Self { kind, ..self }
    }

    /// The same type with the fields that a probe has found in it, unless it has described itself.
    pub const fn with_fields(self, fields: &'a [Field<'a>], gaps: Gaps) -> Self {
        match fields {
            [first, ..] if !matches!(first.link.form().kind, Kind::Absent) => {
                Self { kind: Kind::Record(Record { identity: None, fields, gaps, is_transparent: false }), ..self }
            }
            _ => self,
        }
    }

    /// The same type with the variants that have been found in it, if it is an enum that has not described itself.
    pub const fn with_variants(self, variants: &'a [Enumerator<'a>]) -> Self {
        if matches!(self.kind, Kind::Enum([])) { Self { kind: Kind::Enum(variants), ..self } } else { self }
    }

    /// Whether it is a `u8`, an `i8` or an array of them, which say nothing of what they hold.
    pub(super) const fn is_bytes(&self) -> bool {
        match self.kind {
            Kind::Array(element) => element.form().is_bytes(),
            kind => matches!(kind, Kind::Number(Scalar::U8 | Scalar::I8)),
        }
    }

    /// Whether it has no parts.
    pub(super) const fn is_leaf(&self) -> bool {
        !matches!(self.kind, Kind::Array(_) | Kind::Record(_))
    }
}

impl<'a> Within<'a> {
    pub const fn start_of(form: &'a Form<'a>) -> Self {
        Self { form, offset: 0 }
    }

    pub const fn add(self, bytes: usize) -> Self {
        Self { form: self.form, offset: self.offset + bytes }
    }

    /// The same place in the smallest part that has `size` bytes from there on. The field at `likely_index` is tried first.
    pub const fn narrowed(mut self, size: usize, likely_index: usize) -> Self {
        while let Some(inner) = self.part(size, likely_index) {
            self = inner;
        }
        self
    }

    const fn part(self, size: usize, likely_index: usize) -> Option<Self> {
        match self.form.kind {
            Kind::Array(element) if element.form().size > 0 => {
                let inner = Self { form: element.form(), offset: self.offset % element.form().size };
                if inner.offset + size <= inner.form.size { Some(inner) } else { None }
            }
            Kind::Record(Record { fields, .. }) => {
                let mut tried = 0;
                while tried < fields.len() {
                    let field = &fields[(likely_index + tried) % fields.len()];
                    if field.offset <= self.offset && self.offset + size <= field.offset + field.link.form().size {
                        return Some(Self { form: field.link.form(), offset: self.offset - field.offset });
                    }
                    tried += 1;
                }
                None
            }
            _ => None,
        }
    }
}

/// A record's identity, from a text that only it has. The hash is FNV-1a, which is short enough to run at compile time.
pub const fn identity(text: &str) -> u64 {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    let mut rest = text.as_bytes();
    while let [byte, later @ ..] = rest {
        hash = (hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
        rest = later;
    }
    hash
}
