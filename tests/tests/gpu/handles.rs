use crate::{assert_error, threads};
use cuda_rt::cuda_image::Capability;
use cuda_rt::cudarc::driver::sys;
use cuda_rt::{CachePreference, Carveout, ErrorKind, LaunchConfig};
use cuda_tests::launch::*;
use std::sync::Arc;

gpu_tests! {
    fn a_handle_describes_itself(ctx, _) {
        let add = add::get(0)?;
        assert!(Arc::ptr_eq(add.context(), &ctx));
        assert_eq!((add.device(), add.name(), add.image().to_string().as_str()), (0, "add", "sm_90 cubin"));
        assert_eq!(format!("{:?}", add.clone()), "`add` in the sm_90 cubin of the bundle `launch` on GPU 0");
        let mut module = std::ptr::null_mut();
        // SAFETY: the function is loaded.
        unsafe { sys::cuFuncGetModule(&mut module, add.as_raw()) }.result()?;
        assert_eq!(module, add.module().as_raw());
    }

    fn attributes_agree_with_the_cubin(ctx, _) {
        let entry = BUNDLE.fatbin()?.entries().iter().find(|entry| entry.image().to_string() == "sm_90 cubin").unwrap();
        let bytes = entry.data().unwrap();
        let cubin = cuda_rt::cuda_image::Cubin::parse(&bytes).unwrap();
        let compiled = cubin.kernels().iter().find(|kernel| kernel.symbol == "fill_shared").unwrap();
        let found = fill_shared::get(&ctx)?.attributes()?;
        assert_eq!(Some(found.registers as u32), compiled.registers);
        assert_eq!((found.static_shared_bytes, compiled.shared_bytes), (1024, 1024));
        assert_eq!((found.constant_bytes, found.local_bytes, found.caches_in_l1), (64, 0, false));
        assert_eq!([found.ptx_version, found.binary_version], [Capability::new(9, 0); 2]);
        assert!(found.dynamic_shared_limit >= 47 << 10 && found.carveout == Carveout::Default, "{found:?}");
        assert_eq!(count_3d::get(&ctx)?.attributes()?.max_threads_per_block, 96);
        assert_eq!(local_table::get(&ctx)?.attributes()?.local_bytes, 256);
    }

    fn settings_take_effect(ctx, stream) {
        let kernel = fill_shared::get(&ctx)?;
        let roomy = kernel.active_blocks_per_multiprocessor(32, 16 << 10)?;
        kernel.set_cache_preference(CachePreference::L1)?;
        assert!(kernel.active_blocks_per_multiprocessor(32, 16 << 10)? < roomy);
        kernel.set_cache_preference(CachePreference::None)?;
        kernel.set_carveout(Carveout::Percent(25))?;
        kernel.set_dynamic_shared_limit(100)?;
        let found = fill_shared::get(&ctx)?.attributes()?;
        assert_eq!((found.carveout, found.dynamic_shared_limit), (Carveout::Percent(25), 100));
        assert_error(kernel.set_carveout(Carveout::Percent(101)), ErrorKind::Limit, &["101", "100"]);

        let mut out = stream.alloc_zeros::<u32>(1)?;
        launch!(kernel, &stream, threads(64).shared_bytes(400), 100, &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [356]);
        // A library's runtime keeps the context alive, and so these settings, for the tests that follow.
        kernel.set_carveout(Carveout::Default)?;
        kernel.set_dynamic_shared_limit(47 << 10)?;
    }

    fn occupancy(ctx, _) {
        let multiprocessors =
            ctx.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize;
        let kernel = fill_shared::get(&ctx)?;
        assert_eq!(kernel.active_blocks_per_multiprocessor(256, 0)?, 8);
        assert_eq!(kernel.active_blocks_per_multiprocessor(256, 100 << 10)?, 2);
        let best = kernel.best_block_size(0)?;
        assert_eq!((best.threads, best.min_blocks), (1024, 2 * multiprocessors));
        assert_eq!(kernel.best_block_size_with(|_| 0)?, best);
        assert!(count_3d::get(&ctx)?.best_block_size(0)?.threads <= 96);
        // 1 KiB for each thread, and 2 KiB for each block, fill a multiprocessor's 228 KiB at 224 threads.
        assert_eq!(kernel.best_block_size_with(|threads| threads << 10)?.threads, 224);
        assert_error(kernel.best_block_size_with(|_| 1 << 20), ErrorKind::Limit, &["1048576"]);

        let available = kernel.available_dynamic_shared_bytes(2, 256)?;
        assert!((110 << 10..=114 << 10).contains(&available), "{available}");
        assert_eq!(kernel.active_blocks_per_multiprocessor(256, available)?, 2);
        assert_eq!(kernel.active_blocks_per_multiprocessor(256, available + 1)?, 1);
        assert_error(kernel.available_dynamic_shared_bytes(9, 256), ErrorKind::Limit, &["1 to 8", "not 9"]);

        let pairs = pair_rotate::get(&ctx)?.active_clusters(LaunchConfig::new(1024, 1024))?;
        assert_eq!(pairs, cluster_rotate::get(&ctx)?.active_clusters(LaunchConfig::new(1024, 1024).cluster(2))?);
        assert!((multiprocessors / 2..=multiprocessors).contains(&pairs), "{pairs}");
    }
}
