//! Kernels that are found by name at run time, with their parameter types stated as a Rust tuple.
//!
//! A [`Kernel`] wraps a [`Function`] whose parameters have been checked against that tuple. Its `launch` takes a tuple
//! of arguments, and turns each into a slot for the launch.

use super::{Arg, LaunchConfig};
use crate::error::Result;
use crate::order::Trust;
use crate::types::Shape;
use crate::{DeviceType, Function, Module, Signature, Stream};
use std::marker::PhantomData;

/// A kernel that was found by name, and whose parameters were checked to be the tuple `S`.
pub struct Kernel<S> {
    function: Function,
    signature: PhantomData<fn(S)>,
}

impl<S> Kernel<S> {
    #[inline]
    pub(crate) fn new(function: Function) -> Self {
        Self { function, signature: PhantomData }
    }

    /// Queues the kernel on `stream`, with a tuple of [`Arg`]s.
    ///
    /// # Safety
    ///
    /// With these arguments and this configuration, the kernel must stay within its buffers and be free of data races.
    /// A launch that is captured into a graph, in any way, runs whenever the graph does. The buffers must live until
    /// then, and so must a handle of a module that was loaded at run time, which is unloaded with its last one.
    #[inline]
    #[track_caller]
    pub unsafe fn launch(
        &self,
        stream: &(impl Stream + ?Sized),
        config: impl Into<LaunchConfig>,
        args: impl Args<S>,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { args.__launch(self, stream, &config.into()) }
    }
}

impl Module {
    /// Like [`Bundle::kernel`](crate::Bundle::kernel), in this module.
    pub fn kernel<S: Signature>(&self, name: &str) -> Result<Kernel<S>> {
        let index = self.loaded.catalog.find::<S>(name)?;
        Function::resolve(self.clone(), index, None).map(Kernel::new)
    }
}

impl<S> std::ops::Deref for Kernel<S> {
    type Target = Function;

    #[inline]
    fn deref(&self) -> &Function {
        &self.function
    }
}

impl<S> Clone for Kernel<S> {
    fn clone(&self) -> Self {
        Self::new(self.function.clone())
    }
}

impl<S> std::fmt::Debug for Kernel<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.function.fmt(f)
    }
}

/// A tuple with an [`Arg`] for each parameter in the [`Signature`] `S`.
///
/// # Safety
///
/// A launch trusts the arguments to be those of `S`, so only this crate implements the trait.
#[diagnostic::on_unimplemented(message = "a kernel with the parameters `{S}` does not take `{Self}`")]
pub unsafe trait Args<S> {
    #[doc(hidden)]
    unsafe fn __launch(self, kernel: &Kernel<S>, stream: &(impl Stream + ?Sized), config: &LaunchConfig) -> Result<()>;
}

/// Implements [`Signature`] and [`Args`] for tuples of every length up to that of the list. Each element of the list is
/// a tuple index, a name for the parameter's type and a name for the argument's type.
macro_rules! tuples {
    // Implements the traits for the elements in brackets, and then moves one more element into them.
    ([$($done:tt)*] $index:tt $param:ident $arg:ident $($rest:tt)*) => {
        tuples!([$($done)*]);
        tuples!([$($done)* $index $param $arg] $($rest)*);
    };
    ([$($index:tt $param:ident $arg:ident)*]) => {
        // SAFETY: each shape is that of its parameter.
        unsafe impl<$($param: DeviceType),*> Signature for ($($param,)*) {
            const __SHAPES: &[Shape] = &[$($param::__SHAPE),*];
        }

        // SAFETY: each argument is one for its parameter.
        unsafe impl<$($param, $arg: Arg<$param>),*> Args<($($param,)*)> for ($($arg,)*) {
            #[inline]
            #[track_caller]
            #[allow(unused_mut, reason = "the empty tuple lends nothing")]
            unsafe fn __launch(
                mut self,
                kernel: &Kernel<($($param,)*)>,
                stream: &(impl Stream + ?Sized),
                config: &LaunchConfig,
            ) -> Result<()> {
                // SAFETY: the parameters were checked when the handle was made, and the caller vouches for the values.
                unsafe { kernel.launch_slots(stream, config, Trust::Caller, [$(self.$index.__slot()),*]) }
            }
        }
    };
}

tuples! {
    []
    0 P0 A0
    1 P1 A1
    2 P2 A2
    3 P3 A3
    4 P4 A4
    5 P5 A5
    6 P6 A6
    7 P7 A7
    8 P8 A8
    9 P9 A9
    10 P10 A10
    11 P11 A11
    12 P12 A12
    13 P13 A13
    14 P14 A14
    15 P15 A15
    16 P16 A16
    17 P17 A17
    18 P18 A18
    19 P19 A19
    20 P20 A20
    21 P21 A21
    22 P22 A22
    23 P23 A23
    24 P24 A24
    25 P25 A25
    26 P26 A26
    27 P27 A27
    28 P28 A28
    29 P29 A29
    30 P30 A30
    31 P31 A31
}
