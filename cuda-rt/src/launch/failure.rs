//! Words the error of a call to a host function.
//!
//! The C++ that guards the call fills in an [`Outcome`].

use crate::contexts::Gpu;
use crate::driver::ResultCode;
use crate::error::{AFTER_FORK, Error, ErrorKind, Result, TO_FIND_A_FAULT};
use crate::load::{LoadOptions, check_some_image_fits};
use crate::order::Observer;
use crate::stream::RawStream;
use cuda_image::Image;
use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;

/// The runtime's errors for a kernel whose code it could not load.
const LOAD_FAILURES: [u32; 7] = [98, 200, 209, 218, 222, 223, 400];

/// What the build knows of a host function.
pub struct HostFunction {
    /// The binding's name.
    pub name: &'static str,
    /// The names of its parameters.
    pub params: &'static [&'static str],
    /// All the device code of its library.
    pub modules: &'static [DeviceModule],
    /// The index there of its own file's.
    pub module: Option<usize>,
    /// Whether its library can queue work that its guards do not report.
    pub has_unseen_work: bool,
}

/// Device code that the CUDA runtime loads as one.
pub struct DeviceModule {
    /// What messages call it.
    pub label: &'static str,
    /// What it is built for.
    pub images: &'static [Image],
}

/// What a guard reports. cuda-build's `guard.cpp` has the same struct, and prepared libraries hold that code.
#[repr(C)]
pub struct Outcome {
    pub(super) observer: Observer,
    /// The guard's own.
    launch_failure: c_int,
    has_thrown: c_int,
    /// A `cudaError_t`. Unless it is 0, the two strings are set.
    code: u32,
    code_name: *const c_char,
    code_meaning: *const c_char,
    /// A C string, if it has thrown.
    exception: MaybeUninit<[c_char; 1024]>,
}

impl Outcome {
    #[inline]
    pub(crate) fn new() -> Self {
        let null = std::ptr::null();
        Self {
            observer: Observer::NONE,
            launch_failure: 0,
            has_thrown: 0,
            code: 0,
            code_name: null,
            code_meaning: null,
            exception: MaybeUninit::uninit(),
        }
    }

    #[inline]
    pub(super) fn has_returned(&self) -> bool {
        self.has_thrown == 0
    }

    /// Fails unless the call on `stream` has succeeded.
    #[inline]
    pub(super) fn check(&self, function: &HostFunction, stream: RawStream) -> Result<()> {
        if self.has_returned() && self.code == 0 { Ok(()) } else { Err(self.error(function, stream)) }
    }

    #[cold]
    fn error(&self, function: &HostFunction, stream: RawStream) -> Error {
        let name = function.name;
        if self.code != 0
            && let Err(no_image) = self.check_images(function, stream)
        {
            return Error::new(ErrorKind::NoImage, format_args!("`{name}` cannot run: {no_image}"))
                .with_code(self.code);
        }
        if self.has_thrown != 0 {
            // SAFETY: a guard that sets `has_thrown` writes a C string there.
            let what = unsafe { text(self.exception.as_ptr().cast()) };
            return Error::new(ErrorKind::Exception, format_args!("`{name}` threw a C++ exception: {what}"));
        }

        // SAFETY: a guard that sets `code` points both to static strings of the runtime's.
        let description = unsafe { format!("{} ({})", text(self.code_meaning), text(self.code_name)) };
        let (kind, message) = match ResultCode(self.code) {
            code if code.is_fault() => (
                ErrorKind::Driver,
                format!(
                    "`{name}` found that a kernel has faulted in its context, in this call or an earlier one: \
                     {description}{TO_FIND_A_FAULT}"
                ),
            ),
            ResultCode::INSUFFICIENT_DRIVER => (
                ErrorKind::NoDriver,
                format!("`{name}` cannot run: {description}; update the driver, or build with an older toolkit"),
            ),
            ResultCode::NOT_INITIALIZED => (ErrorKind::Driver, format!("`{name}` failed: {description}{AFTER_FORK}")),
            _ => (ErrorKind::Driver, format!("`{name}` failed: {description}")),
        };
        Error::new(kind, message).with_code(self.code)
    }

    /// Fails if the error is explained by device code that has no image for the GPU. The function may have called into
    /// any file of its library.
    fn check_images(&self, function: &HostFunction, stream: RawStream) -> Result<()> {
        let Ok(gpu) = stream.bind().and_then(Gpu::of_current) else { return Ok(()) };
        if !LOAD_FAILURES.contains(&self.code) {
            return Ok(());
        }
        let own = function.module.and_then(|index| function.modules.get(index));
        let is_surely_an_image = ResultCode(self.code) == ResultCode::NO_BINARY_FOR_GPU;
        let others = function.modules.iter().filter(|_| is_surely_an_image);
        for DeviceModule { label, images } in own.into_iter().chain(others) {
            check_some_image_fits(&gpu, label, images, LoadOptions::new())?;
        }
        Ok(())
    }
}

/// # Safety
///
/// `string` must be null or a C string.
unsafe fn text<'a>(string: *const c_char) -> Cow<'a, str> {
    // SAFETY: passed on from the caller.
    if string.is_null() { "".into() } else { unsafe { CStr::from_ptr(string) }.to_string_lossy() }
}

/// The error of a function whose file, `source`, is limited to `archs`, of which none was built.
#[cold]
pub fn left_out(name: &str, source: &str, archs: &str) -> Error {
    let message = format!(
        "`{name}` is not in this build, because {source} is only for the architectures `{archs}`; rebuild with one of \
         them in CUDA_BUILD_ARCHS"
    );
    Error::new(ErrorKind::NotFound, message)
}

#[test]
fn the_outcome_has_the_layout_that_prepared_libraries_expect() {
    use std::mem::offset_of;

    let offsets = [
        offset_of!(Outcome, has_thrown),
        offset_of!(Outcome, code),
        offset_of!(Outcome, code_name),
        offset_of!(Outcome, exception),
    ];
    assert_eq!((offsets, size_of::<Outcome>()), ([28, 32, 40, 56], 1080));
}
