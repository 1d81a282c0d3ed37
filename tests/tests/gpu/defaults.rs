//! With no option set, a GPU runs the code that the source has for it, on the values that it was given.

use crate::{assert_error, threads};
use cuda_rt::cudarc::driver::DeviceRepr;
use cuda_rt::{ErrorKind, Layout, cuda_kernel};
use cuda_tests::{defaults, hopper_only};

/// It has the names of the C++ struct, and so needs nothing.
#[repr(C)]
struct Sample {
    count: i32,
    weight: f32,
}

#[derive(Layout)]
#[repr(C)]
struct Reading(i32, f32);

// SAFETY: it is plain data.
unsafe impl DeviceRepr for Sample {}
// SAFETY: it is plain data.
unsafe impl DeviceRepr for Reading {}

#[cuda_kernel(bundle = "defaults")]
fn unpack(one: Sample, more: &[Reading], out: &mut [f32]);

#[cuda_kernel(bundle = "defaults", unsafe(elements = 1, requires(out.len() >= width)))]
fn mark_row(width: i32, rows: i32, out: &mut [f32]);

gpu_tests! {
    fn linked_code_is_compiled_as_relocatable_and_can_use_cub(ctx, stream) {
        let mut out = stream.alloc_zeros::<i32>(2)?;
        launch!(defaults::is_relocatable::get(&ctx)?, &stream, threads(1), &mut out.slice_mut(..1))?;
        launch!(defaults::sum_of_threads::get(&ctx)?, &stream, threads(64), &mut out.slice_mut(1..))?;
        assert_eq!(stream.clone_dtoh(&out)?, [1, (0..64).sum()]);
    }

    fn the_default_architectures_give_hopper_its_own_code(ctx, stream) {
        let mut out = stream.alloc_zeros::<i32>(1)?;
        launch!(hopper_only::has_features::get(&ctx)?, &stream, threads(1), &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [1]);
    }

    fn own_structs_arrive_whole_by_value_and_in_a_buffer(ctx, stream) {
        let (more, mut out) = (stream.clone_htod(&[Reading(0, 0.0), Reading(8, 0.5)])?, stream.alloc_zeros::<f32>(4)?);
        launch!(unpack::get(&ctx)?, &stream, threads(1), Sample { count: 21, weight: 5.0 }, &more, &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [21.0, 5.0, 8.0, 0.5]);
    }

    fn a_contract_counts_the_parameter_that_the_kernel_counts(ctx, stream) {
        let (kernel, mut out) = (mark_row::get(&ctx)?, stream.alloc_zeros::<f32>(4)?);
        kernel.call(&stream, 2, 8, &mut out.slice_mut(..2))?;
        assert_error(kernel.call(&stream, 8, 2, &mut out.slice_mut(..2)), ErrorKind::Contract, &["width"]);
        assert_eq!(stream.clone_dtoh(&out)?, [8.0, 8.0, 0.0, 0.0]);
    }

    fn one_handle_writes_every_copy_of_a_headers_variable(ctx, stream) {
        let (gain, mut out) = (defaults::gain::get(&ctx)?, stream.alloc_zeros::<f32>(2)?);
        gain.write(&stream, &3.0)?;
        launch!(defaults::first_gain::get(&ctx)?, &stream, threads(1), &mut out.slice_mut(..1))?;
        launch!(defaults::second_gain::get(&ctx)?, &stream, threads(1), &mut out.slice_mut(1..))?;
        assert_eq!((stream.clone_dtoh(&out)?, gain.read(&stream)?), (vec![3.0, 3.0], 3.0));
    }

    fn a_constant_cannot_be_written_by_name(ctx, stream) {
        let limit = hopper_only::BUNDLE.load(&ctx)?.global::<i32>("limit")?;
        assert_error(limit.write(&stream, &8), ErrorKind::InvalidInput, &["`limit`", "`const`"]);
        assert_eq!(limit.read(&stream)?, 7);
    }
}
