//! The `macro_rules!` that define a kernel's handle, and the functions that generated code calls.
//!
//! The procedural macros read a bundle's manifest, and pass each kernel's name, parameters, index and symbol to the
//! macros here. Those expand to a type with `get` and `launch`, whose bodies call the functions here.
//!
//! Anyone can name a hidden item, so each that trusts its arguments is `unsafe`, and the macros ask for that word.

use crate::bundle::Storage;
use crate::launch::Slot;
use crate::order::Trust;
use crate::types::Values;
use crate::{Bundle, Function, Global, LaunchConfig, LoadTarget, Result, Stream};

/// Makes the [`Bundle`] that generated code keeps in a `static`.
///
/// # Safety
///
/// `id`, `storage` and `table` must be those that cuda-build wrote for one bundle.
pub const unsafe fn bundle(name: &'static str, id: u64, storage: Storage, table: &'static [u8]) -> Bundle {
    Bundle::new(name, id, storage, table)
}

/// The bundle's kernel at `index`.
///
/// # Safety
///
/// `symbol` must be that kernel's.
#[inline]
pub unsafe fn function(bundle: &Bundle, target: impl LoadTarget, index: usize, symbol: &str) -> Result<Function> {
    let module = target.__module(bundle)?;
    bundle.function(module, index, Some(symbol))
}

/// One of the bundle's variables.
///
/// # Safety
///
/// `values` must be those of `T`.
pub unsafe fn global<T: Copy>(
    bundle: &Bundle,
    target: impl LoadTarget,
    symbol: &str,
    values: &'static Values,
) -> Result<Global<T>> {
    let module = target.__module(bundle)?;
    let info = bundle.variable_in(&module, symbol)?;
    Global::new(module, symbol, info, values)
}

/// Launches a kernel.
///
/// # Safety
///
/// The slots must have the kernel's parameter types, and the kernel must be sound with their values.
#[inline]
#[track_caller]
pub unsafe fn launch<const N: usize>(
    function: &Function,
    stream: &(impl Stream + ?Sized),
    config: LaunchConfig,
    slots: [Slot<'_>; N],
) -> Result<()> {
    // SAFETY: passed on from the caller.
    unsafe { function.launch_slots(stream, &config, Trust::Caller, slots) }
}

/// Launches a kernel for a safe `call`, so that nothing can race with it.
///
/// # Safety
///
/// The slots must have the kernel's parameter types, and meet its contract.
#[inline]
#[track_caller]
pub unsafe fn call<const N: usize>(
    function: &Function,
    stream: &(impl Stream + ?Sized),
    config: LaunchConfig,
    slots: [Slot<'_>; N],
) -> Result<()> {
    // SAFETY: passed on from the caller.
    unsafe { function.launch_slots(stream, &config, Trust::Contract, slots) }
}

/// Implements the traits of each adapter's runtime for a generated type. There is no adapter.
#[cfg(not(feature = "cudarc"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __adapt_type {
    ($($input:tt)*) => {};
}

/// A kernel's handle. Each parameter has the type of its argument and then, unless that is an `impl Arg`, its own.
///
/// Expanding this in the compiler is several times faster than handing it the same tokens from a procedural macro.
/// Each item and attribute here costs `cargo check` time for every kernel.
#[doc(hidden)]
#[macro_export]
macro_rules! __kernel {
    (
        $(#[$attribute:meta])*
        $vis:vis $handle:ident $(<$instance:ident>)?
        ($($name:ident: $arg:ty $(=> $param:ty)?,)*)
        $bundle:expr,
        unsafe $index:tt $symbol:tt
        $(#[$lints:meta])?
    ) => {
        $(#[$attribute])*
        $(#[$lints])?
        $vis struct $handle $(<const $instance: usize>)? {
            function: $crate::Function,
        }

        $(#[$lints])?
        impl $(<const $instance: usize>)? $handle $(<$instance>)? {
            /// The kernel in a context or a stream's, on the GPU with an ordinal, or in a module. The first call loads the bundle.
            pub fn get(target: impl $crate::LoadTarget) -> $crate::Result<Self> {
                let __bundle = $bundle;
                // SAFETY: the index, the symbol and the parameters come from one kernel of the bundle's manifest.
                unsafe { $crate::__private::function(__bundle, target, $index, $symbol) }.map(|__it| Self { function: __it })
            }

            #[doc = "Queues the kernel on `stream`.\n\n# Safety\n\nWith these arguments and this configuration, the \
                     kernel must stay within its buffers and be free of data races. If the launch is captured into a \
                     graph, its buffers and a module that was loaded at run time must outlive every replay."]
            #[track_caller]
pub unsafe fn launch(
                &self,
                stream: &(impl $crate::Stream + ?::core::marker::Sized),
                config: impl ::core::convert::Into<$crate::LaunchConfig>,
                $(mut $name: $arg,)*
            ) -> $crate::Result<()> {
                let __slots = [$($crate::Arg $(::<$param>)? ::__slot(&mut $name)),*];
                // SAFETY: the types are those of the compiled kernel, and the caller vouches for the values.
                unsafe { $crate::__private::launch(&self.function, stream, config.into(), __slots) }
            }
        }

        impl $(<const $instance: usize>)? ::core::ops::Deref for $handle $(<$instance>)? {
            type Target = $crate::Function;

            #[inline]
            fn deref(&self) -> &$crate::Function {
                &self.function
            }
        }

        impl $(<const $instance: usize>)? ::core::clone::Clone for $handle $(<$instance>)? {
            #[inline]
            fn clone(&self) -> Self {
                Self { function: ::core::clone::Clone::clone(&self.function) }
            }
        }

        impl $(<const $instance: usize>)? ::core::fmt::Debug for $handle $(<$instance>)? {
            #[inline]
            fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                ::core::fmt::Debug::fmt(&self.function, __f)
            }
        }
    };
}

/// The handles of kernels that have the same parameters, as a C++ macro or template makes them by the hundred.
///
/// They are instances of one type, so the compiler checks their methods once. Rustdoc gets a whole handle for each,
/// because it would not show the methods of an alias for a hidden type.
#[doc(hidden)]
#[macro_export]
macro_rules! __kernels {
    // One hidden type that is generic over the kernel's index, and an alias of it for each kernel.
    (@aliases $shared:ident $params:tt $bundle:expr, unsafe $(#[$doc:meta] $handle:ident $index:tt $symbol:tt)*) => {
        $crate::__kernel! {
            #[doc(hidden)] pub $shared<__INDEX> $params
            $bundle, unsafe __INDEX (const { match __INDEX { $($index => $symbol,)* _ => "" } })
        }
        $(#[$doc] pub type $handle = $shared<$index>;)*
    };
    // A type of its own for each kernel.
    (@whole $shared:ident $params:tt $bundle:expr, unsafe $(#[$doc:meta] $handle:ident $index:tt $symbol:tt)*) => {
        $($crate::__kernel! { #[$doc] pub $handle $params $bundle, unsafe $index $symbol })*
    };
    ($($input:tt)*) => {
        #[cfg(not(doc))]
        $crate::__kernels! { @aliases $($input)* }
        #[cfg(doc)]
        $crate::__kernels! { @whole $($input)* }
    };
}
