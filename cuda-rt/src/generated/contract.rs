//! What a generated `call` needs: the arguments that it takes, and the errors of a contract that does not hold.
//!
//! The macro turns each condition into checked arithmetic on `i128`.

use crate::error::{Error, ErrorKind, Result};
use crate::launch::{Call, Slot};
use crate::order::Trust;
use crate::{Arg, Buffer, ConstPtr, Function, Stream, Void};
use cuda_image::__private::list;

/// A buffer for a pointer of the type `P`, in a safe `call`.
///
/// It is what [`Arg`] takes, without the bare addresses. `None` has the length 0, and whatever has that length is passed as a
/// null pointer. A buffer that is written is borrowed mutably, so no other argument can overlap it.
///
/// # Safety
///
/// A contract trusts the length, so only this crate implements the trait.
#[diagnostic::on_unimplemented(
    message = "`call` does not take `{Self}` for a parameter of the type `{P}`",
    note = "it takes `&` of a buffer or view to read, and `&mut` to write; only `launch` takes a bare address, and a graph's key of an `Arc` can only be read",
    note = "cudarc's buffers need the feature `cudarc` of `cuda-bundle-rt`, and any other must implement `cuda_rt::Buffer`"
)]
pub unsafe trait BufferArg<P>: Arg<P> {
    #[doc(hidden)]
    fn __len(&self) -> usize;
    #[doc(hidden)]
    fn __known_address(&self) -> Option<u64>;
}

// SAFETY: a buffer is an argument for a typed pointer only if its elements have the pointee's size.
#[diagnostic::do_not_recommend]
unsafe impl<P, B: Buffer + Arg<P>> BufferArg<P> for B {
    #[inline]
    fn __len(&self) -> usize {
        self.len()
    }

    #[inline]
    fn __known_address(&self) -> Option<u64> {
        Buffer::__known_address(self)
    }
}

// SAFETY: as above.
#[diagnostic::do_not_recommend]
unsafe impl<P, B: Buffer> BufferArg<P> for Option<B>
where
    Self: Arg<P>,
{
    #[inline]
    fn __len(&self) -> usize {
        self.as_ref().map_or(0, B::len)
    }

    #[inline]
    fn __known_address(&self) -> Option<u64> {
        Buffer::__known_address(self.as_ref()?)
    }
}

/// The slot of a buffer. An empty one is null, so that a condition can tell from `len()` what the kernel will see.
#[inline(always)]
pub fn buffer_slot<P>(buffer: &mut impl BufferArg<P>) -> Slot<'_> {
    if buffer.__len() == 0 { Slot::Address(0) } else { buffer.__slot() }
}

/// The address that the kernel will get for a buffer, which `name` is the parameter of.
#[inline]
pub fn address<P>(
    buffer: &mut impl BufferArg<P>,
    stream: &(impl Stream + ?Sized),
    name: &str,
) -> Result<ConstPtr<Void>> {
    let known = BufferArg::__known_address(buffer);
    let address = match (buffer_slot(buffer), known) {
        (Slot::Buffer(_), Some(address)) => address,
        (Slot::Buffer(buffer), None) => {
            let describe = &|_| format!("`{name}`");
            let call = Call {
                stream: stream.raw()?,
                trust: Trust::Contract,
                describe,
                caller: std::panic::Location::caller(),
            };
            call.stream.bind().and_then(|_| call.pass_through(buffer))?
        }
        _ => 0,
    };
    Ok(ConstPtr::from_raw(address))
}

/// `None` unless `bytes` is above 0.
#[inline]
pub fn is_aligned(address: ConstPtr<Void>, bytes: i128) -> Option<bool> {
    Some(address.address().checked_rem(bytes.try_into().ok()?)? == 0)
}

/// A value that a contract can compute with.
#[diagnostic::on_unimplemented(
    message = "a contract computes with integers, and this is `{Self}`",
    note = "for a generated enum, write `.0` after it"
)]
pub trait Operand: Copy + std::fmt::Debug {
    /// `None` if it is too large.
    fn value(self) -> Option<i128>;
}

macro_rules! operands {
    ($($ty:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Operand for $ty {
            #[inline(always)]
            fn value(self) -> Option<i128> {
                self.try_into().ok()
            }
        }
    )*};
}

operands!(bool i8 u8 i16 u16 i32 u32 i64 u64 i128 u128 isize usize);

/// Rounds the quotient up, whatever the signs.
#[inline]
pub fn div_ceil(dividend: i128, divisor: i128) -> Option<i128> {
    let quotient = dividend.checked_div(divisor)?;
    let was_rounded_down = dividend % divisor != 0 && (dividend < 0) == (divisor < 0);
    quotient.checked_add(was_rounded_down.into())
}

/// A name in a contract, and its value in this call.
pub type Reading<'a> = (&'static str, &'a dyn std::fmt::Debug);

/// The error for a condition that is false or, with `None`, cannot be worked out.
#[cold]
pub fn unmet(function: &Function, condition: &str, result: Option<bool>, readings: &[Reading<'_>]) -> Error {
    let fault = if result.is_some() { "is false" } else { "overflows or divides by zero" };
    broken(format!("`{}` requires `{condition}`, which {fault}", function.name()), readings)
}

/// A part of the launch's geometry as a `usize`, if it is one.
#[inline(always)]
pub fn size(value: Option<i128>) -> Option<usize> {
    value?.try_into().ok()
}

/// The error for a part of the geometry that is no [`size`]. `what` is the option, such as `grid`.
#[cold]
pub fn no_size(function: &Function, what: &str, expression: &str, readings: &[Reading<'_>]) -> Error {
    let fault = "is negative, overflows or divides by zero";
    broken(format!("`{}` takes its `{what}` from `{expression}`, which {fault}", function.name()), readings)
}

fn broken(mut message: String, readings: &[Reading<'_>]) -> Error {
    if !readings.is_empty() {
        message += &format!(" with {}", list(readings.iter().map(|(name, value)| format!("{name} = {value:?}"))));
    }
    Error::new(ErrorKind::Contract, message)
}

/// What the declaration of a contract calls, so that it counts as unsafe code.
///
/// # Safety
///
/// The kernel must be sound with all arguments that meet the conditions, in the geometry that the contract gives.
pub const unsafe fn vouch() {}

#[test]
fn div_ceil_rounds_towards_infinity() {
    let results = [(7, 2), (-7, 2), (7, -2), (-7, -2), (8, 2), (1, 0), (i128::MIN, -1)].map(|(a, b)| div_ceil(a, b));
    assert_eq!(results, [Some(4), Some(-3), Some(-3), Some(4), Some(4), None, None]);
}
