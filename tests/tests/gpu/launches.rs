use crate::{assert_error, threads};
use cuda_rt::{ErrorKind, LaunchConfig, MutPtr, cudarc};
use cuda_tests::launch::*;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

/// How often this thread has allocated.
pub fn allocations() -> usize {
    ALLOCATIONS.get()
}

struct Counting;

// SAFETY: it hands every call to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: passed on from the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

gpu_tests! {
    fn every_element_is_visited_once(ctx, stream) {
        for [x, y, z] in [[1000, 1, 1], [33, 70, 1], [5, 6, 70], [1, 1, 3], [1000, 2, 1]] {
            let (mut visits, mut block) = (stream.alloc_zeros::<u32>(x * y * z)?, stream.alloc_zeros::<u32>(1)?);
            let size = uint3 { x: x as u32, y: y as u32, z: z as u32 };
            launch!(count_3d::get(&ctx)?, &stream, LaunchConfig::elements([x, y, z]), size, &mut visits, &mut block)?;
            assert_eq!(stream.clone_dtoh(&visits)?, vec![1; x * y * z]);
            assert!(stream.clone_dtoh(&block)?[0] <= 96);
        }
    }

    fn every_kind_of_stream_and_buffer(ctx, _) {
        for stream in [ctx.default_stream(), ctx.per_thread_stream(), ctx.new_stream()?] {
            let (input, mut out) = (stream.clone_htod(&[1.0f32; 5000])?, stream.alloc_zeros::<f32>(5000)?);
            launch!(
                add::get(&ctx)?,
                &stream,
                cudarc::driver::LaunchConfig::for_num_elems(5000),
                5000,
                &input,
                2.0,
                &mut out
            )?;
            assert_eq!(stream.clone_dtoh(&out)?, [3.0; 5000]);

            // SAFETY: every element is written before it is read.
            let mut unified = unsafe { ctx.alloc_unified::<f32>(4, true) }?;
            launch!(add::get(&ctx)?, &stream, LaunchConfig::elements(4), 4, &out.slice(..4), 1.0, &mut unified)?;
            assert_eq!(unified.as_slice()?, [4.0; 4]);
        }
    }

    fn work_is_ordered_across_streams(ctx, _) {
        let (one, other) = (ctx.new_stream()?, ctx.new_stream()?);
        let (slow_add, add) = (slow_add::get(&ctx)?, add::get(&ctx)?);
        let (mut a, mut b, mut c) =
            (one.clone_htod(&[1.0f32])?, one.alloc_zeros::<f32>(1)?, one.alloc_zeros::<f32>(1)?);
        // A read after a slow write, and then a write after a slow read.
        launch!(slow_add, &one, threads(1), &a, 1.0, &mut b)?;
        launch!(add, &other, threads(1), 1, &b, 1.0, &mut c)?;
        assert_eq!(other.clone_dtoh(&c)?, [3.0]);
        launch!(slow_add, &one, threads(1), &a, 10.0, &mut b)?;
        launch!(add, &other, threads(1), 1, &c, 100.0, &mut a)?;
        assert_eq!((other.clone_dtoh(&a)?, other.clone_dtoh(&b)?), (vec![103.0], vec![11.0]));
    }

    fn nothing_allocates(ctx, _) {
        let stream = ctx.new_stream()?;
        let (input, mut out) = (stream.clone_htod(&[1.0f32; 9])?, stream.alloc_zeros::<f32>(9)?);
        let mut both = || -> cuda_rt::Result<usize> {
            let before = ALLOCATIONS.get();
            launch!(add::get(0)?, &stream, LaunchConfig::elements(9), 9, &input, 1.0, &mut out)?;
            let by_name = BUNDLE.kernel::<(usize, cuda_rt::ConstPtr<f32>, f32, MutPtr<f32>)>(&ctx, "add")?;
            launch!(by_name, &stream, threads(9).cooperative(true), (9, &input, 2.0, &mut out))?;
            Ok(ALLOCATIONS.get() - before)
        };
        assert!(both()? > 0);
        assert_eq!(both()?, 0);
        assert_eq!(stream.clone_dtoh(&out)?, [3.0; 9]);
    }

    fn cooperative(ctx, stream) {
        let mut data = stream.clone_htod(&Vec::from_iter(0..100u32))?;
        launch!(grid_rotate::get(&ctx)?, &stream, LaunchConfig::new(100, 64).cooperative(true), &mut data)?;
        assert_eq!(stream.clone_dtoh(&data)?, Vec::from_iter((1..100).chain([0])));
        launch!(grid_rotate::get(&ctx)?, &stream, LaunchConfig::new(100, 64).cooperative(true).cluster(2), &mut data)?;
        assert_eq!(stream.clone_dtoh(&data)?, Vec::from_iter((2..100).chain([0, 1])));
    }

    fn clusters(ctx, stream) {
        let mut out = stream.alloc_zeros::<u32>(8)?;
        launch!(cluster_rotate::get(&ctx)?, &stream, LaunchConfig::new(8, 32).cluster(4), &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [1, 2, 3, 0, 5, 6, 7, 4]);
        // Seven blocks' worth of elements is rounded up to whole clusters.
        launch!(pair_rotate::get(&ctx)?, &stream, LaunchConfig::elements(7 * 32).block(32), &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [1, 0, 3, 2, 5, 4, 7, 6]);
    }

    fn a_programmatic_launch_starts_early(ctx, stream) {
        let (lead, follow) = (lead::get(&ctx)?, follow::get(&ctx)?);
        for programmatic in [false, true] {
            let (mut started, mut overlapped, mut out) =
                (stream.alloc_zeros::<u32>(1)?, stream.alloc_zeros::<u32>(1)?, stream.alloc_zeros::<u32>(1)?);
            launch!(lead, &stream, threads(1), &mut started, &mut overlapped)?;
            launch!(follow, &stream, threads(1).programmatic(programmatic), &mut started, &overlapped, &mut out)?;
            // compute-sanitizer runs kernels one after another.
            let overlaps = programmatic && std::env::var_os("NV_SANITIZER_INJECTION_PORT_BASE").is_none();
            assert_eq!(stream.clone_dtoh(&out)?, [10 + u32::from(overlaps)]);
        }
    }

    fn a_graph_is_captured_and_replayed(ctx, _) {
        let (stream, add) = (ctx.new_stream()?, add::get(&ctx)?);
        let (mut a, mut b) = (stream.alloc_zeros::<f32>(3)?, stream.alloc_zeros::<f32>(3)?);
        let both = || {
            launch!(add, &stream, LaunchConfig::elements(3), 3, &a, 1.0, &mut b)?;
            launch!(add, &stream, LaunchConfig::elements(3), 3, &b, 1.0, &mut a)
        };
        // SAFETY: the test has the context to itself, and the buffers outlive the graph.
        let graph = unsafe { cuda_rt::capture(&stream, both) }?;
        assert!(ctx.is_event_tracking());
        assert_eq!(stream.clone_dtoh(&a)?, [0.0; 3]);
        (0..5).try_for_each(|_| graph.launch())?;
        assert_eq!(stream.clone_dtoh(&a)?, [10.0; 3]);

        let one = one::get(&ctx)?;
        // SAFETY: as above.
        let failed = unsafe { cuda_rt::capture(&stream, || one.write(&stream, &[0; 16])) };
        assert_error(failed, ErrorKind::InvalidInput, &["`one`", "outside the capture"]);
        assert!(ctx.is_event_tracking());
        assert_eq!(one.read(&stream)?[0], 1);
    }

    fn a_host_launcher(_, stream) {
        let mut data = stream.clone_htod(&[1, 2])?;
        // SAFETY: the buffer has 2 elements.
        let code = unsafe { cuda_tests::launch_triple(MutPtr::<i32>::to(&mut data).address(), 2, stream.cu_stream()) };
        assert_eq!(code, 0);
        assert_eq!(stream.clone_dtoh(&data)?, [3, 6]);
    }
}
