//! Calls a C++ function that launches a kernel with `<<<...>>>`. Nothing checks such a declaration.

use cuda_rt::cudarc::driver::{DevicePtrMut, sys::CUstream};

unsafe extern "C" {
    fn launch_iota(data: *mut u32, n: u32, stream: CUstream) -> i32;
}

fn main() -> cuda_rt::Result<()> {
    let stream = cuda_rt::context(0)?.new_stream()?;
    let mut data = stream.alloc_zeros::<u32>(1000)?;
    {
        let (address, _records_the_write) = data.device_ptr_mut(&stream);
        // SAFETY: the buffer has 1000 elements, and the stream is alive.
        assert_eq!(unsafe { launch_iota(address as *mut u32, 1000, stream.cu_stream()) }, 0);
    }
    assert!(stream.clone_dtoh(&data)?.into_iter().eq(0..1000));
    println!("The host launcher is right.");
    Ok(())
}
