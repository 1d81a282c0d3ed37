use crate::{assert_error, threads};
use cuda_rt::cudarc::driver::CudaContext;
use cuda_rt::{ErrorKind, LaunchConfig, MutPtr};
use cuda_tests::launch::*;

gpu_tests! {
    fn zero_work_and_empty_buffers(ctx, stream) {
        let (add, empty, mut out) = (add::get(&ctx)?, stream.null::<f32>()?, stream.clone_htod(&[7.0f32])?);
        for config in [LaunchConfig::elements(0), LaunchConfig::elements([4, 0]), LaunchConfig::new([1, 1, 0], 32)] {
            launch!(add, &stream, config, 1, &empty, 1.0, &mut out)?;
        }
        launch!(add, &stream, threads(1), 0, &empty, 1.0, &mut out.slice_mut(0..0))?;
        assert_eq!(stream.clone_dtoh(&out)?, [7.0]);
    }

    fn an_exceeded_limit_is_named_with_both_numbers(ctx, stream) {
        let (rotate, null) = (cluster_rotate::get(&ctx)?, MutPtr::null());
        for (config, parts) in [
            (LaunchConfig::new([1, 65536], 1), &["the grid of `cluster_rotate`", "65536 in y", "65535"][..]),
            (LaunchConfig::new(1 << 32, 1), &["4294967296 in x", "2147483647"]),
            (LaunchConfig::elements(usize::MAX), &["in x", "2147483647"]),
            (LaunchConfig::new(1, [1, 1, 65]), &["a block", "65 in z", "64"]),
            (LaunchConfig::new(1, 0), &["0 in x", "1 to 1024"]),
            (LaunchConfig::new(1, [64, 32]), &["2048 threads", "1024"]),
            (LaunchConfig::new(5, 1).cluster(2), &["5 blocks in x", "2"]),
            (LaunchConfig::new(32, 1).cluster(32), &["a cluster", "32 blocks", "limit of 16"]),
            (LaunchConfig::new(100_000, 1024).cooperative(true), &["cooperative grid", "100000 blocks", "limit of"]),
        ] {
            assert_error(launch!(rotate, &stream, config, null), ErrorKind::Limit, parts);
        }
        assert_error(
            launch!(pair_rotate::get(&ctx)?, &stream, LaunchConfig::new(4, 1).cluster(4), null),
            ErrorKind::Limit,
            &["[4, 1, 1]", "[2, 1, 1]"],
        );
        assert_error(
            launch!(count_3d::get(&ctx)?, &stream, threads(97), uint3::default(), null, null),
            ErrorKind::Limit,
            &["97", "96"],
        );
        stream.synchronize()?;
    }

    fn shared_memory_is_opted_into(ctx, stream) {
        let kernel = fill_shared::get(&ctx)?;
        for (config, bytes) in [(threads(256), 49152), (LaunchConfig::elements(1), 200 << 10)] {
            let mut out = stream.alloc_zeros::<u32>(1)?;
            launch!(kernel, &stream, config.shared_bytes(bytes), bytes as u32 / 4, &mut out)?;
            assert_eq!(stream.clone_dtoh(&out)?, [bytes as u32 / 4 + 256]);
        }
        let too_much = launch!(kernel, &stream, threads(1).shared_bytes(231425), 0, MutPtr::null());
        assert_error(too_much, ErrorKind::Limit, &["231425 bytes", "limit of 231424", "232448", "1024 are static"]);
    }

    fn threads_only_raise_the_shared_limit(ctx, _) {
        let run = |bytes: usize| -> cuda_rt::Result<u32> {
            let stream = ctx.new_stream()?;
            let mut out = stream.alloc_zeros::<u32>(1)?;
            for _ in 0..50 {
                launch!(
                    fill_shared::get(&ctx)?,
                    &stream,
                    threads(256).shared_bytes(bytes),
                    bytes as u32 / 4,
                    &mut out
                )?;
            }
            Ok(stream.clone_dtoh(&out)?[0])
        };
        let sums = std::thread::scope(|scope| {
            [4, 65536, 100_000].map(|bytes| scope.spawn(move || run(bytes))).map(|thread| thread.join().unwrap())
        });
        assert_eq!(sums.map(Result::unwrap), [1, 16384, 25000].map(|words| 50 * (words + 256)));
    }

    fn another_contexts_stream_or_buffer_is_refused(ctx, stream) {
        let other = CudaContext::new_non_primary(0, 0)?;
        let foreign_stream = other.default_stream();
        let (add, foreign) = (add::get(&ctx)?, foreign_stream.clone_htod(&[1.0f32])?);
        let (own, mut out) = (stream.clone_htod(&[1.0f32])?, stream.alloc_zeros::<f32>(1)?);
        assert_error(
            launch!(add, &foreign_stream, threads(1), 1, &own, 1.0, &mut out),
            ErrorKind::WrongContext,
            &["the handle of `add` belongs to another context than the stream"],
        );
        assert_error(
            launch!(add, &stream, threads(1), 1, &foreign, 1.0, &mut out),
            ErrorKind::WrongContext,
            &["the buffer for `in` of `add`"],
        );
        assert_error(one::get(&ctx)?.read(&foreign_stream), ErrorKind::WrongContext, &["`one`"]);
        assert_eq!(stream.clone_dtoh(&out)?, [0.0]);

        // Each context has its own module, and a new thread has no context until the launch binds one.
        assert_ne!(add::get(&other)?.as_raw(), add.as_raw());
        std::thread::scope(|scope| {
            scope.spawn(|| launch!(add, &stream, threads(1), 1, &own, 1.0, &mut out)).join().unwrap()
        })?;
        assert_eq!(stream.clone_dtoh(&out)?, [2.0]);

        // A second wrapper of the same context works too, on any of its streams.
        let twin = CudaContext::new(0)?;
        assert_eq!(add::get(&twin)?.as_raw(), add.as_raw());
        launch!(add, &twin.default_stream(), threads(1), 1, &own, 2.0, &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [3.0]);
        launch!(add, &twin.new_stream()?, threads(1), 1, &own, 9.0, &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [10.0]);
    }
}
