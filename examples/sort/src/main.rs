//! Sorts numbers on the GPU with CUB, and compares the result with the CPU's.

use cuda_rt::{Host, MutPtr};

cuda_rt::include_library!(mod sorting);

const COUNT: i32 = 1_000_000;

fn main() -> cuda_rt::Result<()> {
    let mut numbers: Vec<f32> = (0..COUNT).map(|i| (i as f32).sin()).collect();
    let stream = cuda_rt::context(0)?.new_stream()?;
    let keys = stream.clone_htod(&numbers)?;
    let mut sorted = stream.alloc_zeros::<f32>(numbers.len())?;

    let mut bytes = 0;
    // SAFETY: with no storage, the function only writes `bytes`.
    unsafe { sorting::sort_f32(&stream, MutPtr::null(), Host(&mut bytes), &keys, &mut sorted, COUNT)? };
    let mut storage = stream.alloc_zeros::<u8>(bytes)?;
    // SAFETY: both buffers hold `COUNT` numbers, and the storage has the size that CUB asked for.
    unsafe { sorting::sort_f32(&stream, &mut storage, Host(&mut bytes), &keys, &mut sorted, COUNT)? };

    numbers.sort_by(f32::total_cmp);
    assert!(stream.clone_dtoh(&sorted)? == numbers);
    println!("CUB sorted {COUNT} numbers, with {bytes} bytes of temporary storage.");
    Ok(())
}
