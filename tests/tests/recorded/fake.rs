//! The fake driver, loaded into this process in place of NVIDIA's.

use cuda_rt::cudarc::driver::CudaContext;
use libloading::Library;
use std::ffi::{CStr, c_char};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

static LIBRARY: LazyLock<Mutex<Library>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("libcuda.so");
    // The loader gives a library that is already loaded to whoever asks for its soname.
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so", concat!(env!("CARGO_MANIFEST_DIR"), "/fake_driver.c")]);
    assert!(cc.arg("-o").arg(&path).status().unwrap().success());
    // SAFETY: it has no initialiser.
    Mutex::new(unsafe { Library::new(&path) }.unwrap())
});

/// The use of the fake driver, which one test has at a time.
pub struct Fake {
    pub ctx: Arc<CudaContext>,
    history: *const c_char,
    library: MutexGuard<'static, Library>,
}

macro_rules! call {
    ($library:expr, $name:ident($($value:expr => $ty:ty),*) $(-> $result:ty)?) => {
        // SAFETY: the signature is the one in fake_driver.c.
        unsafe { $library.get::<extern "C" fn($($ty),*) $(-> $result)?>(stringify!($name)) }.unwrap()($($value),*)
    };
}

impl Fake {
    pub fn start() -> Self {
        let library = LIBRARY.lock().unwrap_or_else(PoisonError::into_inner);
        let history = call!(library, fake_record() -> *const c_char);
        let fake = Self { ctx: cuda_rt::context(0).unwrap(), history, library };
        fake.set_params(&[]);
        fake.set_launch_result(0);
        fake
    }

    /// The calls that `work` makes.
    pub fn calls<T, E: std::fmt::Debug>(&self, work: impl FnOnce() -> Result<T, E>) -> Vec<String> {
        call!(self.library, fake_forget());
        work().unwrap();
        // SAFETY: it is a C string that only this test's calls change.
        unsafe { CStr::from_ptr(self.history) }.to_str().unwrap().lines().map(str::to_owned).collect()
    }

    /// Has each launch list its arguments, which have these sizes, as hexadecimal numbers.
    pub fn set_params(&self, sizes: &[i32]) {
        call!(self.library, fake_set_params(sizes.as_ptr() => *const i32, sizes.len() as i32 => i32));
    }

    pub fn set_launch_result(&self, code: i32) {
        call!(self.library, fake_set_launch_result(code => i32));
    }

    /// Ends the use of the context, and waits until nothing holds the driver's.
    pub fn see_the_context_end(self) {
        drop(self.ctx);
        let start = std::time::Instant::now();
        while call!(self.library, fake_holds_on_the_context() -> i32) > 0 {
            assert!(start.elapsed().as_secs() < 60, "the context is still held");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }

    /// All variables are one place in memory, which has this size.
    pub fn set_variable_size(&self, size: usize) {
        call!(self.library, fake_set_variable_size(size => usize));
    }
}
