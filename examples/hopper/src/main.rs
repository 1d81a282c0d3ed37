//! Runs a portable kernel and, where the GPU has it, one that uses Hopper's tensor maps and clusters. Both calls are safe.

use cuda_rt::{ErrorKind, TensorMap, cuda_kernel};
use tiles::Tile;

cuda_rt::include_fatbin!(mod tiles);

const TILE: usize = Tile as usize;
const WIDTH: usize = 8 * TILE;

#[cuda_kernel(bundle = "tiles", unsafe(grid = [width / Tile, width / Tile], block = [Tile, Tile], requires(
    width % (2 * Tile) == 0, width <= 65536, input.len() >= width * width, out.len() >= width * width
)))]
fn swap_portable(input: &[f32], out: &mut [f32], width: u32);

// The map keeps the loads within its buffer. The contract says that a tile is what the kernel has room for.
#[cuda_kernel(bundle = "tiles", unsafe(grid = [width / Tile, width / Tile], block = [Tile, Tile], cluster = 2, requires(
    input.tile[0] == Tile, input.tile[1] == Tile, input.swizzle == 0, width <= 65536, out.len() >= width * width
)))]
fn swap_hopper(input: TensorMap<&[f32], 2>, out: &mut [f32], width: u32);

fn main() -> cuda_rt::Result<()> {
    let ctx = cuda_rt::context(0)?;
    let stream = ctx.default_stream();
    let input = stream.clone_htod(&Vec::from_iter((0..WIDTH * WIDTH).map(|i| i as f32)))?;
    let expected = Vec::from_iter((0..WIDTH * WIDTH).map(|i| (i ^ TILE) as f32));

    let mut out = stream.alloc_zeros::<f32>(WIDTH * WIDTH)?;
    swap_portable::get(&ctx)?.call(&stream, &input, &mut out, WIDTH as u32)?;
    assert_eq!(stream.clone_dtoh(&out)?, expected);
    println!("The portable kernel is right.");

    match swap_hopper::get(&ctx) {
        Ok(swap) => {
            stream.memset_zeros(&mut out)?;
            swap.call(&stream, TensorMap::new(&input, [WIDTH, WIDTH], [TILE, TILE]), &mut out, WIDTH as u32)?;
            assert_eq!(stream.clone_dtoh(&out)?, expected);
            println!("The Hopper kernel is right.");
        }
        Err(error) if error.kind() == ErrorKind::NotFound => println!("The Hopper kernel is skipped: {error}."),
        Err(error) => return Err(error),
    }
    Ok(())
}
