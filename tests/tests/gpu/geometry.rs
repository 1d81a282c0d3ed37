//! Kernels that require a block size, and clusters above the portable size.

use crate::assert_error;
use cuda_rt::{ErrorKind, FallbackStrategy, LaunchConfig, LoadOptions, Module, MutPtr};
use cuda_tests::fixed_blocks::{BUNDLE, flat, in_pairs};
use cuda_tests::launch::cluster_rotate;

gpu_tests! {
    fn a_grid_counts_blocks_for_every_kernel(ctx, stream) {
        let bytes = BUNDLE.fatbin()?.as_bytes();
        let from_ptx = Module::from_bytes(&ctx, bytes, LoadOptions::new().strategy(FallbackStrategy::PtxOnly))?;
        for module in [BUNDLE.load(&ctx)?, from_ptx] {
            let kernel = in_pairs::get(&module)?;
            for (config, blocks) in [
                (LaunchConfig::new(8, 128), 8),
                (LaunchConfig::new(2, 128), 2),
                (LaunchConfig::new(6, 128).cooperative(true), 6),
                (LaunchConfig::elements(1000), 8),
                (LaunchConfig::elements(300), 4),
            ] {
                let mut out = stream.alloc_zeros::<u32>(3)?;
                launch!(kernel, &stream, config, &mut out)?;
                assert_eq!(stream.clone_dtoh(&out)?, [blocks, 128, 1], "{config:?}");
            }
            let odd = launch!(kernel, &stream, LaunchConfig::new(3, 128), MutPtr::null());
            assert_error(odd, ErrorKind::Limit, &["3 blocks in x", "multiple of the cluster's 2"]);
            assert!(kernel.active_clusters(LaunchConfig::new(2, 128))? > 0);
        }
    }

    fn a_required_block_size_is_used(ctx, stream) {
        let (kernel, mut out) = (flat::get(&ctx)?, stream.alloc_zeros::<u32>(3)?);
        launch!(kernel, &stream, LaunchConfig::elements([33, 9]), &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [6, 16, 8]);
        assert_eq!(kernel.best_block_size(0)?.threads, 128);
        let other = launch!(kernel, &stream, LaunchConfig::new(1, 128), &mut out);
        assert_error(other, ErrorKind::Limit, &["[128, 1, 1]", "requires [16, 8, 1]"]);

        let module = Module::from_bytes(&ctx, cuda_tests::REQUIRED_BLOCK_PTX.as_bytes(), LoadOptions::new())?;
        launch!(module.kernel::<(MutPtr<u32>,)>("required")?, &stream, LaunchConfig::elements(500), (&mut out,))?;
        assert_eq!(stream.clone_dtoh(&out)?[0], 3);
    }

    fn a_cluster_above_the_portable_size_is_opted_into(ctx, stream) {
        let mut out = stream.alloc_zeros::<u32>(16)?;
        launch!(cluster_rotate::get(&ctx)?, &stream, LaunchConfig::new(16, 32).cluster(16), &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, Vec::from_iter((1..16).chain([0])));
    }
}
