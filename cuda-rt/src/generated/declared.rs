//! What the handle of a family or of a contract holds.
//!
//! Generated code lives in the user's module, where it has no privacy. So the fields are here, and safe code cannot put one
//! kernel in the handle of another.

use super::family::Member;
use crate::error::{Result, bail};
use crate::launch::Callee;
use crate::{Bundle, Function, LoadTarget};
use std::marker::PhantomData;

/// Where a member's kernel is in its bundle.
pub struct KernelTarget {
    /// Its position in the manifest.
    pub index: usize,
    /// Its symbol.
    pub symbol: &'static str,
}

/// Gives a member's host function, unless this build has left it out.
pub type HostTarget = fn() -> Result<Callee>;

/// The kernel in a handle of the type `H`.
pub struct KernelHandle<H> {
    function: Function,
    member: &'static Member<KernelTarget>,
    /// Whether the code is that of the declaration's own bundle.
    is_own: bool,
    handle: PhantomData<fn(H) -> H>,
}

impl<H> KernelHandle<H> {
    /// Loads the member.
    ///
    /// # Safety
    ///
    /// It must be a kernel of `bundle`, and have been checked against the declaration that `H` stands for.
    #[inline]
    pub unsafe fn new(bundle: &Bundle, target: impl LoadTarget, member: &'static Member<KernelTarget>) -> Result<Self> {
        let module = target.__module(bundle)?;
        let KernelTarget { index, symbol } = member.target;
        let is_own = bundle.is_source_of(&module);
        // `Bundle::function` serves both, but returns through memory, which costs as much as choosing the member.
        let function =
            if is_own { Function::resolve(module, index, Some(symbol))? } else { bundle.counterpart(module, index)? };
        Ok(Self { function, member, is_own, handle: PhantomData })
    }

    /// The kernel.
    #[inline]
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// The kernel, if it is the code that the declaration's contract was written for.
    #[inline]
    pub fn vouched_for(&self) -> Result<&Function> {
        if !self.is_own {
            bail!(
                Contract,
                "cannot `call` {:?}: its contract vouches only for the code of the declaration's own bundle; get the \
                 handle from a context, or use `launch`",
                self.function
            );
        }
        Ok(&self.function)
    }

    /// The value of one of the member's run-time keys.
    #[inline]
    pub fn key(&self, position: usize) -> i128 {
        self.member.keys[position]
    }
}

impl<H> std::fmt::Debug for KernelHandle<H> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.function.fmt(f)
    }
}

impl<H> Clone for KernelHandle<H> {
    #[inline]
    fn clone(&self) -> Self {
        Self { function: self.function.clone(), ..*self }
    }
}

/// The host function in a handle of the type `H`.
pub struct HostHandle<H> {
    target: HostTarget,
    handle: PhantomData<fn(H) -> H>,
}

impl<H> HostHandle<H> {
    /// Fails if this build has left the member out.
    ///
    /// # Safety
    ///
    /// It must have been checked against the declaration that `H` stands for.
    #[inline]
    pub unsafe fn new(member: &Member<HostTarget>) -> Result<Self> {
        (member.target)()?;
        Ok(Self { target: member.target, handle: PhantomData })
    }

    /// The function.
    #[inline]
    pub fn callee(&self) -> Result<Callee> {
        (self.target)()
    }
}

impl<H> Clone for HostHandle<H> {
    #[inline]
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<H> std::fmt::Debug for HostHandle<H> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let callee = self.callee().map_err(|_| std::fmt::Error)?;
        write!(f, "the host function `{}`", callee.about.name)
    }
}
