//! Lets generated code find out the layout of a Rust type that does not implement [`Layout`].
//!
//! A macro sees only a type's name, and not even that of a field's type. So it holds each type as a [`Probe`], and moves to the
//! next by a closure whose result rustc infers. No closure is called, because a constant cannot call one.

use super::{Form, Invalid, Kind, Layout, Link};
use crate::Element;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit, needs_drop};
use std::ops::Deref;

/// Stands for the type `T`.
pub struct Probe<T>(PhantomData<T>);

impl<T> Clone for Probe<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Probe<T> {}

impl<T> Probe<T> {
    /// The probe of `T`.
    pub const NEW: Self = Self(PhantomData);

    /// What is known of `T`, where an [`Element`] of `E` is as good as the C++ type. `pick` is `|pair| (&&&&pair).__describe()`.
    pub const fn describe<E, D: Description>(self, _expected: Probe<E>, _pick: fn(Pair<T, E>) -> D) -> Probe<D> {
        Probe::NEW
    }

    /// The type that `project` leads to.
    pub const fn project<F>(self, _project: fn(&T) -> *const F) -> Probe<F> {
        Probe::NEW
    }

    /// Room for a value, in which offsets can be measured.
    pub const fn room(self) -> MaybeUninit<T> {
        MaybeUninit::uninit()
    }

    /// The field that `project` leads to, and the start of `room`.
    ///
    /// If there is no such field then the start has no type either, so that rustc reports only the closure.
    pub const fn field<F>(
        self,
        room: &MaybeUninit<T>,
        _project: fn(&DeriveLayoutOrMarkUnchecked<T>) -> *const F,
    ) -> (Probe<F>, <F as Then<*const T>>::Next) {
        (Probe::NEW, room.as_ptr())
    }
}

impl<D: Description> Probe<D> {
    /// The type itself. `expected` is the C++ type.
    pub const fn form(self, expected: Link<'_>) -> Form<'_> {
        match D::LINK {
            Some(link) => *link.form(),
            None => *expected.form(),
        }
    }

    /// The type itself, where no C++ type is expected.
    pub const fn link(self) -> Link<'static> {
        D::LINK.expect("no type is an element of `Unexpected`")
    }

    /// Its pointee or its element, if that is still to be looked into.
    pub const fn inner(self) -> Probe<D::Inner> {
        Probe::NEW
    }

    /// The type itself if its fields are still to be looked for, and otherwise `Spare`, which has them all.
    pub const fn or<Spare>(self) -> Probe<D::Or<Spare>> {
        Probe::NEW
    }
}

/// Its name is the advice that rustc prints with a field that is missing.
pub struct DeriveLayoutOrMarkUnchecked<T>(T);

impl<T> Deref for DeriveLayoutOrMarkUnchecked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Makes the type `N` depend on another.
pub trait Then<N> {
    /// `N`.
    type Next;
}

impl<T, N> Then<N> for T {
    type Next = N;
}

/// Chooses a type by a constant.
pub struct If<const HOLDS: bool>;

/// The choice of an [`If`].
pub trait Choose<Yes, No> {
    /// `Yes` or `No`.
    type Chosen;
}

impl<Yes, No> Choose<Yes, No> for If<true> {
    type Chosen = Yes;
}

impl<Yes, No> Choose<Yes, No> for If<false> {
    type Chosen = No;
}

/// A part that the Rust type lacks, or that need not be looked into.
pub struct Absent;

// SAFETY: it is not compared.
unsafe impl Layout for Absent {
    const __LINK: Link<'static> = Link::to(&Form::of::<Self>("", Kind::Absent));
}

/// Stands where no Rust type is known to be the C++ type.
pub enum Unexpected {}

/// A pointer or an array, of any type.
pub trait Holder {
    /// Its pointee or its element.
    type Inner;
    /// Its form, in which that type is undescribed.
    const FORM: Form<'static>;
}

/// What is known of a type.
pub trait Description {
    /// `None` if it is as good as the C++ type.
    const LINK: Option<Link<'static>>;
    /// Whether its fields are still to be looked for.
    const IS_UNDESCRIBED: bool = false;
    /// See [`Probe::inner`].
    type Inner;
    /// See [`Probe::or`].
    type Or<Spare>;
}

impl<D: Description> Probe<D> {
    /// Whether the type's fields are still to be looked for.
    pub const fn is_undescribed(self) -> bool {
        D::IS_UNDESCRIBED
    }
}

/// A type that is as good as the C++ type.
pub struct Expected;
/// A type that implements [`Layout`].
pub struct Described<T>(PhantomData<T>);
/// A pointer to, or an array of, a type that does not.
pub struct Holding<T>(PhantomData<T>);
/// Any other type.
pub struct Undescribed<T>(PhantomData<T>);

impl Description for Expected {
    const LINK: Option<Link<'static>> = None;
    type Inner = Absent;
    type Or<Spare> = Spare;
}

impl<T: Layout> Description for Described<T> {
    const LINK: Option<Link<'static>> = Some(T::__LINK);
    type Inner = Absent;
    type Or<Spare> = Spare;
}

impl<T: Holder> Description for Holding<T> {
    const LINK: Option<Link<'static>> = Some(Link::to(&T::FORM));
    type Inner = T::Inner;
    type Or<Spare> = Spare;
}

impl<T> Description for Undescribed<T> {
    const LINK: Option<Link<'static>> = Some(Link::to(&Self::FORM));
    const IS_UNDESCRIBED: bool = true;
    type Inner = Absent;
    type Or<Spare> = T;
}

impl<T> Undescribed<T> {
    /// What rustc tells of any type. One that is as small as an integer and has invalid values can hold no float.
    pub(super) const FORM: Form<'static> = {
        let form = Form::of::<T>("", Kind::Unknown);
        let kind = match form.invalid {
            Invalid::Some if needs_drop::<T>() => Kind::Owner,
            Invalid::Some if form.size == form.align && form.size <= size_of::<u64>() => Kind::Enum(&[]),
            _ => Kind::Unknown,
        };
        Form { kind, ..form }
    };
}

impl<T> Probe<T> {
    /// The type of a field that is marked `#[unchecked]`.
    pub const fn accepted(self) -> Link<'static> {
        Link::to(const { &Form::of::<T>("", Kind::Accepted) })
    }

    /// The type, with nothing said of what it holds.
    pub const fn unknown(self) -> Link<'static> {
        Link::to(const { &Form::of::<T>("", Kind::Unknown) })
    }
}

impl<T> Probe<T> {
    /// The value of `item`, which is `T`'s item of some name, if that is a variant. Otherwise it is `usual`.
    pub const fn value_of<V>(self, item: V, usual: i128) -> i128 {
        let item = ManuallyDrop::new(item);
        if !matches!(Undescribed::<T>::FORM.kind, Kind::Enum(_)) || size_of::<V>() != size_of::<T>() {
            return usual;
        }
        let mut bytes = [0; size_of::<i128>()];
        // SAFETY: such an enum has at most 8 bytes, and the compiler checks that they are set.
        unsafe { (&raw const item).cast::<u8>().copy_to(bytes.as_mut_ptr(), size_of::<T>()) };
        i128::from_le_bytes(bytes)
    }
}

/// The Rust type `T`, beside the type `E` that is known to be right.
pub struct Pair<T, E>(PhantomData<(T, E)>);

/// The traits that give a [`Pair`] the method `__describe`. rustc takes the first that applies, by the number of references.
pub mod choices {
    use super::{Described, Element, Expected, Holder, Holding, Layout, Pair, PhantomData, Undescribed};

    /// The first choice.
    pub trait AsExpected {
        /// The description.
        fn __describe(&self) -> Expected {
            Expected
        }
    }

    /// The second choice.
    pub trait AsDescribed<T> {
        /// The description.
        fn __describe(&self) -> Described<T> {
            Described(PhantomData)
        }
    }

    /// The third choice.
    pub trait AsHolding<T> {
        /// The description.
        fn __describe(&self) -> Holding<T> {
            Holding(PhantomData)
        }
    }

    /// The last choice.
    pub trait AsUndescribed<T> {
        /// The description.
        fn __describe(&self) -> Undescribed<T> {
            Undescribed(PhantomData)
        }
    }

    impl<T: Element<E>, E> AsExpected for &&&Pair<T, E> {}
    impl<T: Layout, E> AsDescribed<T> for &&Pair<T, E> {}
    impl<T: Holder, E> AsHolding<T> for &Pair<T, E> {}
    impl<T, E> AsUndescribed<T> for Pair<T, E> {}
}
