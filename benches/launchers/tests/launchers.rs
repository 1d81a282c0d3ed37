//! candle's launchers have typed functions, and compute what the CPU does.

use candle_launchers::launchers;
use cuda_image::__private::manifest::Library;
use half::f16;
use std::collections::BTreeSet;

/// The numbers in one block of a quantised row.
const BLOCK: usize = 32;
/// A block of Q8_1 has two `f16`s before its numbers.
const Q8_1_BYTES: usize = 4 + BLOCK;
const ROWS: usize = 37;
const COLUMNS: usize = 512;

#[test]
fn every_file_gets_bindings() {
    let library = Library::parse(include_bytes!(env!("CUDA_LIBRARY_AT_launchers"))).unwrap();
    assert_eq!(BTreeSet::from_iter(library.functions.iter().map(|function| &function.source)).len(), 16);
    assert_eq!(library.functions.len(), 50);
    assert_eq!(library.unbound, [""; 0]);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn a_quantised_matrix_times_a_vector() -> cuda_rt::Result<()> {
    let weight = |row: usize, column: usize| ((row * 31 + column * 17) % 255) as i32 - 127;
    let scale = |row: usize, column: usize| f16::from_f32((1 + (row + column / BLOCK) % 4) as f32 / 64.0);
    // Each block reaches 127, so that quantising it loses nothing.
    let vector: Vec<f32> =
        (0..COLUMNS).map(|i| if i % BLOCK == 0 { 127.0 } else { (i * 7 % 101) as f32 - 50.0 }).collect();

    let mut q8_0 = Vec::new();
    for row in 0..ROWS {
        for start in (0..COLUMNS).step_by(BLOCK) {
            q8_0.extend(scale(row, start).to_le_bytes());
            q8_0.extend((start..start + BLOCK).map(|column| weight(row, column) as u8));
        }
    }

    let stream = cuda_rt::context(0)?.new_stream()?;
    let matrix = stream.clone_htod(&q8_0)?;
    let x = stream.clone_htod(&vector)?;
    let mut quantised = stream.alloc_zeros::<u8>(COLUMNS / BLOCK * Q8_1_BYTES)?;
    let mut product = stream.alloc_zeros::<f32>(ROWS)?;
    let [rows, columns, blocks] = [ROWS, COLUMNS, COLUMNS / BLOCK].map(|count| count as i32);
    // SAFETY: the buffers have the sizes that the counts say.
    unsafe {
        launchers::launch_mmvq_gguf_quantize_q8_1_f32(&stream, &x, &mut quantised, columns, columns, 1, &stream)?;
        launchers::launch_mmvq_gguf_q8_0_f32_plain(
            &stream,
            &matrix,
            &quantised,
            &mut product,
            columns,
            rows,
            blocks,
            rows,
            1,
            &stream,
        )?;
    }

    for (row, got) in stream.clone_dtoh(&product)?.into_iter().enumerate() {
        let term =
            |column: usize| scale(row, column).to_f64() * f64::from(weight(row, column)) * f64::from(vector[column]);
        let expected: f64 = (0..COLUMNS).map(term).sum();
        assert!((f64::from(got) - expected).abs() < 0.01, "row {row} is {got}, not {expected}");
    }
    Ok(())
}
