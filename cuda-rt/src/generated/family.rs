//! Families: the kernels or host functions that one generic `#[cuda_kernel]` declaration stands for.
//!
//! Generated code has a [`Family`] as a table. The generic arguments choose one *instance* of it at compile time, and the
//! other keys one [`Member`] of that instance at run time.

use crate::error::{Error, ErrorKind, Result};
use cuda_image::__private::list;
use std::any::TypeId;
use std::fmt::Debug;

/// Says that a family has members for these generic arguments.
///
/// For a declaration `fn affine<T>(...)`, generic code states `where affine<T>: InFamily`.
///
/// # Safety
///
/// The members have been checked against the generic arguments, so only `#[cuda_kernel]` implements the trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not in its family",
    label = "`each(...)` does not list these generic arguments",
    note = "generic code can state `where {Self}: cuda_rt::InFamily`, or ask at run time with `try_get` or `try_select`"
)]
pub unsafe trait InFamily {
    #[doc(hidden)]
    const __INSTANCE: usize;
}

/// The table of one declaration. `T` says where a member's code is.
pub struct Family<T: 'static> {
    /// The declaration's.
    pub name: &'static str,
    /// The names of the keys that are chosen at run time.
    pub keys: &'static str,
    /// One for each list of generic arguments.
    pub instances: &'static [Instance<T>],
}

/// The members that have the same generic arguments.
pub struct Instance<T: 'static> {
    /// Such as `<f32, 4>`.
    pub arguments: &'static str,
    /// By the position of their run-time keys among those of the whole family.
    pub members: &'static [Option<Member<T>>],
}

/// One kernel or host function.
pub struct Member<T> {
    /// Its run-time keys, for messages.
    pub label: &'static str,
    /// Their values, for a contract. A text counts as 0.
    pub keys: &'static [i128],
    /// Where its code is.
    pub target: T,
}

impl<T> Family<T> {
    /// The index of the instance that the handle `H` stands for. `ids` has the handle of each instance.
    #[inline]
    pub fn instance_of<H: 'static>(&self, ids: &[TypeId]) -> Result<usize> {
        let found = ids.iter().position(|id| *id == TypeId::of::<H>());
        found.ok_or_else(|| self.no_instance(std::any::type_name::<H>()))
    }

    /// The member at `position`, which is `None` if no instance has these `keys`.
    #[inline]
    pub fn member(&self, instance: usize, position: Option<usize>, keys: &[&dyn Debug]) -> Result<&'static Member<T>> {
        let instance = &self.instances[instance];
        let member = position.and_then(|position| instance.members[position].as_ref());
        member.ok_or_else(|| self.no_member(instance, keys))
    }

    #[cold]
    fn no_instance(&self, handle: &str) -> Error {
        let name = self.name;
        let arguments = handle.find('<').map_or("", |start| &handle[start..]);
        let known = list(self.instances.iter().map(|instance| format!("`{name}{}`", instance.arguments)));
        Error::new(ErrorKind::NotFound, format!("`{name}{arguments}` is not in its family, which has {known}"))
    }

    #[cold]
    fn no_member(&self, instance: &Instance<T>, asked: &[&dyn Debug]) -> Error {
        let Self { name, keys, .. } = self;
        let values = list(asked.iter().map(|key| format!("{key:?}")));
        let asked = if asked.len() == 1 { values } else { format!("({values})") };
        let known = list(instance.members.iter().flatten().map(|member| member.label));
        let arguments = instance.arguments;
        Error::new(
            ErrorKind::NotFound,
            format!("`{name}{arguments}` has no member for {keys} = {asked}; it has {known}"),
        )
    }
}
