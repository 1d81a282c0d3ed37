//! Runs a portable kernel and, where the GPU has it, one that uses Hopper's tensor maps and clusters.

use cuda_rt::cudarc::driver::{CudaSlice, sys};
use cuda_rt::{ConstPtr, ErrorKind, LaunchConfig};

cuda_rt::include_fatbin!(mod tiles);

const TILE: usize = 16;
const WIDTH: usize = 8 * TILE;

fn main() -> cuda_rt::Result<()> {
    let ctx = cuda_rt::context(0)?;
    let stream = ctx.default_stream();
    let input = stream.clone_htod(&Vec::from_iter((0..WIDTH * WIDTH).map(|i| i as f32)))?;
    let expected = Vec::from_iter((0..WIDTH * WIDTH).map(|i| (i ^ TILE) as f32));
    let config = LaunchConfig::elements([WIDTH, WIDTH]).block([TILE, TILE]);

    let mut out = stream.alloc_zeros::<f32>(WIDTH * WIDTH)?;
    // SAFETY: the grid covers exactly the matrix.
    unsafe { tiles::swap_portable::get(&ctx)?.launch(&stream, config, &input, &mut out, WIDTH as u32)? };
    assert_eq!(stream.clone_dtoh(&out)?, expected);
    println!("The portable kernel is right.");

    match tiles::swap_hopper::get(&ctx) {
        Ok(swap) => {
            stream.memset_zeros(&mut out)?;
            // SAFETY: as above, and `input` outlives the launch.
            unsafe { swap.launch(&stream, config, tensor_map(&input)?, &mut out, WIDTH as u32)? };
            assert_eq!(stream.clone_dtoh(&out)?, expected);
            println!("The Hopper kernel is right.");
        }
        Err(error) if error.kind() == ErrorKind::NotFound => println!("The Hopper kernel is skipped: {error}."),
        Err(error) => return Err(error),
    }
    Ok(())
}

fn tensor_map(matrix: &CudaSlice<f32>) -> cuda_rt::Result<tiles::CUtensorMap> {
    let mut map = tiles::CUtensorMap::default();
    let (size, row_bytes, tile, step) = ([WIDTH as u64; 2], [4 * WIDTH as u64], [TILE as u32; 2], [1; 2]);
    // SAFETY: the generated type has the layout of `CUtensorMap`, and the arrays describe two dimensions.
    let code = unsafe {
        sys::cuTensorMapEncodeTiled(
            (&raw mut map).cast(),
            sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
            2,
            ConstPtr::<f32>::to(matrix).address() as *mut _,
            size.as_ptr(),
            row_bytes.as_ptr(),
            tile.as_ptr(),
            step.as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    };
    code.result()?;
    Ok(map)
}
