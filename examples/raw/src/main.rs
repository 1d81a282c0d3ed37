//! Launches a kernel and calls a host function in a program that has its own stream and memory.

use cuda_rt::{ConstPtr, LaunchConfig, MutPtr, RawStream};
use std::ffi::{c_int, c_void};

cuda_rt::include_fatbin!(mod math);
cuda_rt::include_library!(mod ramp);

const N: usize = 1000;
const BYTES: usize = N * size_of::<f32>();
const DEVICE_TO_HOST: c_int = 2;

// The library brings the CUDA runtime.
unsafe extern "C" {
    fn cudaStreamCreate(stream: &mut *mut c_void) -> c_int;
    fn cudaMalloc(address: &mut u64, bytes: usize) -> c_int;
    fn cudaMemcpy(to: *mut f32, from: u64, bytes: usize, kind: c_int) -> c_int;
}

/// The build script names this function, so every binding whose C++ returns a `Problem` gives an error instead.
fn check(problem: ramp::Problem) -> Result<(), &'static str> {
    if problem == ramp::Problem::None { Ok(()) } else { Err("a ramp has at most 1024 steps") }
}

fn succeeds(code: c_int) -> Result<(), String> {
    if code == 0 { Ok(()) } else { Err(format!("the CUDA runtime has failed with the error {code}")) }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut handle, mut x, mut y) = (std::ptr::null_mut(), 0, 0);
    let mut result = [0.0f32; N];
    // SAFETY: the stream and the buffers last until the program ends, and each buffer holds `N` numbers.
    unsafe {
        succeeds(cudaStreamCreate(&mut handle))?;
        succeeds(cudaMalloc(&mut x, BYTES))?;
        succeeds(cudaMalloc(&mut y, BYTES))?;
        let stream = RawStream::new(handle)?;

        ramp::launch_ramp(&stream, MutPtr::from_raw(x), N as i32)?;
        ramp::launch_ramp(&stream, MutPtr::from_raw(y), N as i32)?;
        let saxpy = math::saxpy::get(&stream)?;
        saxpy.launch(&stream, LaunchConfig::elements(N), N, 2.0, ConstPtr::from_raw(x), MutPtr::from_raw(y))?;
        succeeds(cudaMemcpy(result.as_mut_ptr(), y, BYTES, DEVICE_TO_HOST))?;
        assert!(result.into_iter().eq((0..N).map(|index| 3.0 * index as f32)));

        let too_long = ramp::launch_ramp(&stream, MutPtr::null(), 2000).unwrap_err();
        let empty = ramp::launch_ramp(&stream, MutPtr::null(), 0).unwrap_err();
        println!("Both results are right. With too many steps, {too_long}. With none, {empty}.");
    }
    Ok(())
}
