//! Alignment, clusters, cooperative launches, pinned memory and tensor maps, in safe calls.

use crate::assert_error;
use cuda_rt::{ErrorKind, Graph, TensorMap};
use cuda_tests::fast::{add, cluster_size, copy_wide, fill_late, reverse, swap_hopper};

gpu_tests! {
    fn a_misaligned_view_is_refused(ctx, stream) {
        let (x, mut y) = (stream.clone_htod(&Vec::from_iter(0..9))?, stream.alloc_zeros::<i32>(9)?);
        let copy = copy_wide::get(&ctx)?;
        assert_error(copy.call(&stream, &x.slice(1..), &mut y), ErrorKind::Contract, &["`aligned(x, 16) && aligned(y, 4 * 4)`", "x = 0x"]);
        copy.call(&stream, &x.slice(4..), &mut y)?;
        assert_eq!(stream.clone_dtoh(&y)?[..4], [4, 5, 6, 7]);

        // SAFETY: the kernel only writes it.
        let mut unified = unsafe { ctx.alloc_unified::<i32>(9, true)? };
        assert_error(copy.call(&stream, &x, &mut unified.slice_mut(1..)), ErrorKind::Contract, &["aligned"]);
        copy.call(&stream, &x, &mut unified)?;
        assert_eq!(unified.as_slice()?[..4], [0, 1, 2, 3]);
    }

    fn a_contract_has_clusters_and_cooperative_launches(ctx, stream) {
        let mut y = stream.clone_htod(&[1, 2, 3, 4])?;
        reverse::get(&ctx)?.call(&stream, &mut y)?;
        cluster_size::get(&ctx)?.call(&stream, &mut y.slice_mut(..2))?;
        assert_eq!(stream.clone_dtoh(&y)?, [2, 3, 2, 1]);
        assert_error(reverse::get(&ctx)?.call(&stream, &mut stream.alloc_zeros::<i32>(1 << 20)?), ErrorKind::Limit, &["cooperative"]);

        let mut graph = Graph::new(stream.clone())?;
        let mut y = graph.keep(y)?;
        for (size, expected) in [(4, [4, 2, 3, 2]), (2, [2, 3, 2, 4]), (2, [2, 2, 3, 2])] {
            graph.record(|on| {
                reverse::get(on)?.call(on, &mut y)?;
                cluster_size::get(on)?.call(on, &mut y.slice_mut(..size)?)
            })?;
            graph.replay()?;
            assert_eq!(stream.clone_dtoh(graph.get(&y)?)?, expected);
        }
    }

    fn pinned_memory_is_read_and_written_in_turn(ctx, _) {
        let [one, other] = [ctx.new_stream()?, ctx.new_stream()?];
        // SAFETY: both are written before they are read.
        let [mut x, mut y] = unsafe { [ctx.alloc_pinned::<i32>(1)?, ctx.alloc_pinned_with_flags(1, 0)?] };
        y.as_mut_slice()?[0] = 1;
        fill_late::get(&ctx)?.call(&one, &mut x, 5)?;
        add::get(&ctx)?.call(&other, &x, &mut y, 0, 1)?;
        assert_eq!(y.as_slice()?, [6]);
    }

    fn a_tensor_map_borrows_its_buffer_and_is_checked(ctx, stream) {
        let numbers = |start: usize| stream.clone_htod(&Vec::from_iter((start..start + 32 * 40).map(|i| i as f32)));
        let expected = |start: usize| Vec::from_iter((0..32 * 32).map(|i| (start + i / 32 * 40 + ((i % 32) ^ 16)) as f32));
        let (input, mut out, swap) = (numbers(0)?, stream.alloc_zeros::<f32>(32 * 32)?, swap_hopper::get(&ctx)?);
        let map = TensorMap::new(&input, [32, 32], [16, 16]).strides([1, 40]);
        swap.call(&stream, map.l2_promotion(128), &mut out, 32)?;
        assert_eq!(stream.clone_dtoh(&out)?, expected(0));

        let too_large = map.strides([1, 44]);
        assert_error(swap.call(&stream, too_large, &mut out, 32), ErrorKind::InvalidInput, &["`in` of `swap_hopper` reaches 1396"]);
        let other_tile = TensorMap::new(&input, [32, 32], [32, 8]);
        assert_error(swap.call(&stream, other_tile, &mut out, 32), ErrorKind::Contract, &["input.tile[0] = 32"]);

        let mut graph = Graph::new(stream.clone())?;
        let mut out = graph.keep(out)?;
        for start in [7, 100] {
            let input = graph.keep(numbers(start)?)?;
            graph.record(|on| swap.call(on, TensorMap::new(&input, [32, 32], [16, 16]).strides([1, 40]), &mut out, 32))?;
            graph.replay()?;
            assert_eq!(stream.clone_dtoh(graph.get(&out)?)?, expected(start));
        }
    }
}
