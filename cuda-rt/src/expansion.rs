//! What the macros expand to, beside the code that it calls.

use crate::bundle::Storage;
use crate::launch::Slot;
use crate::{Bundle, Function, Global, LaunchConfig, LoadTarget, Result};
use cudarc::driver::CudaStream;

/// The bundle with this table, which cuda-build wrote.
pub const fn bundle(name: &'static str, id: u64, storage: Storage, table: &'static [u8]) -> Bundle {
    Bundle::new(name, id, storage, table)
}

/// The bundle's kernel at `index`.
#[inline]
pub fn function(bundle: &Bundle, target: impl LoadTarget, index: usize, symbol: &str) -> Result<Function> {
    bundle.function(target.__module(bundle)?, index, Some(symbol))
}

/// One of the bundle's variables.
pub fn global<T: Copy>(bundle: &Bundle, target: impl LoadTarget, symbol: &str, constant: bool) -> Result<Global<T>> {
    Global::new(target.__module(bundle)?, symbol, constant)
}

/// Launches a kernel.
///
/// # Safety
///
/// The slots must have the kernel's parameter types, and the kernel must be sound with their values.
#[inline]
pub unsafe fn launch<'a, const N: usize>(
    function: &Function,
    stream: &'a CudaStream,
    config: LaunchConfig,
    slots: [Slot<'a>; N],
) -> Result<()> {
    // SAFETY: passed on from the caller.
    unsafe { function.launch_slots(stream, &config, slots) }
}

/// The size and alignment of the field that `project` leads to.
pub const fn field_layout<T, F>(_project: fn(&T) -> *const F) -> (usize, usize) {
    (size_of::<F>(), align_of::<F>())
}

/// A kernel's handle. Each parameter has the type of its argument and then, unless that is an `impl Arg`, its own.
///
/// Expanding this in the compiler is several times faster than handing it the same tokens from a procedural macro.
/// Each item and attribute here costs `cargo check` time for every kernel.
#[doc(hidden)]
#[macro_export]
macro_rules! __kernel {
    (
        $(#[$attribute:meta])* $vis:vis $handle:ident $(<$which:ident>)? ($($name:ident: $arg:ty $(=> $param:ty)?,)*)
        $bundle:expr, $index:tt $symbol:tt $(#[$lints:meta])?
    ) => {
        $(#[$attribute])*
        $(#[$lints])?
        $vis struct $handle $(<const $which: usize>)? {
            function: $crate::Function,
        }

        $(#[$lints])?
        impl $(<const $which: usize>)? $handle $(<$which>)? {
            /// The kernel in a context, on the GPU with an ordinal, or in a module. The first call loads the bundle.
            pub fn get(target: impl $crate::LoadTarget) -> $crate::Result<Self> {
                $crate::__private::function($bundle, target, $index, $symbol).map(|function| Self { function })
            }

            #[doc = "Queues the kernel on `stream`.\n\n# Safety\n\nWith these arguments and this configuration, the \
                     kernel must stay within its buffers and be free of data races."]
            pub unsafe fn launch(
                &self,
                stream: &$crate::__private::CudaStream,
                config: impl ::core::convert::Into<$crate::LaunchConfig>,
                $(mut $name: $arg,)*
            ) -> $crate::Result<()> {
                let slots = [$($crate::Arg $(::<$param>)? ::__slot(&mut $name)),*];
                // SAFETY: the types are those of the compiled kernel, and the caller vouches for the values.
                unsafe { $crate::__private::launch(&self.function, stream, config.into(), slots) }
            }
        }

        impl $(<const $which: usize>)? ::core::ops::Deref for $handle $(<$which>)? {
            type Target = $crate::Function;

            #[inline]
            fn deref(&self) -> &$crate::Function {
                &self.function
            }
        }

        impl $(<const $which: usize>)? ::core::clone::Clone for $handle $(<$which>)? {
            #[inline]
            fn clone(&self) -> Self {
                Self { function: ::core::clone::Clone::clone(&self.function) }
            }
        }

        impl $(<const $which: usize>)? ::core::fmt::Debug for $handle $(<$which>)? {
            #[inline]
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                ::core::fmt::Debug::fmt(&self.function, f)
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
    (@aliases $shared:ident $params:tt $bundle:expr, $(#[$doc:meta] $handle:ident $index:tt $symbol:tt)*) => {
        $crate::__kernel! {
            #[doc(hidden)] pub $shared<__INDEX> $params
            $bundle, __INDEX (const { match __INDEX { $($index => $symbol,)* _ => "" } })
        }
        $(#[$doc] pub type $handle = $shared<$index>;)*
    };
    (@whole $shared:ident $params:tt $bundle:expr, $(#[$doc:meta] $handle:ident $index:tt $symbol:tt)*) => {
        $($crate::__kernel! { #[$doc] pub $handle $params $bundle, $index $symbol })*
    };
    ($($input:tt)*) => {
        #[cfg(not(doc))]
        $crate::__kernels! { @aliases $($input)* }
        #[cfg(doc)]
        $crate::__kernels! { @whole $($input)* }
    };
}
