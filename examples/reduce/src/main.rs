//! Reduces rows with two instances of a template: one through its generated handle, one declared by hand.

use cuda_rt::LaunchConfig;
use kernels::ops::{Op, Params};

cuda_rt::include_fatbin!(mod kernels);

#[repr(C)]
struct RowParams {
    columns: usize,
    op: u8,
}

/// Reduces each row of `src` to one element of `dst`.
#[cuda_rt::cuda_kernel(bundle = "kernels", name = "ops::reduce<int, 128>", check_fields)]
fn reduce_rows(src: &[i32], dst: &mut [i32], params: RowParams);

fn main() -> cuda_rt::Result<()> {
    let ctx = cuda_rt::context(0)?;
    let stream = ctx.default_stream();
    let (rows, columns) = (3, 1000);

    let src = stream.clone_htod(&Vec::from_iter((0..rows * columns).map(|i| i as f32)))?;
    let mut dst = stream.alloc_zeros::<f32>(rows)?;
    let (reduce, params) = (kernels::reduce_f32::get(&ctx)?, Params { columns, op: Op::Max });
    // SAFETY: there is one block of 256 threads for each row.
    unsafe { reduce.launch(&stream, LaunchConfig::new(rows, 256), &src, &mut dst, params)? };
    assert_eq!(stream.clone_dtoh(&dst)?, [999.0, 1999.0, 2999.0]);

    let src = stream.clone_htod(&vec![2; rows * columns])?;
    let mut dst = stream.alloc_zeros::<i32>(rows)?;
    let (reduce, params) = (reduce_rows::get(&ctx)?, RowParams { columns, op: Op::Sum.0 });
    // SAFETY: there is one block of 128 threads for each row.
    unsafe { reduce.launch(&stream, LaunchConfig::new(rows, 128), &src, &mut dst, params)? };
    assert_eq!(stream.clone_dtoh(&dst)?, [2000; 3]);

    println!("Both reductions are right. `{}` uses {} registers.", reduce.name(), reduce.attributes()?.registers);
    Ok(())
}
