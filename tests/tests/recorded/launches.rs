//! The image, the arguments, the geometry and the attributes of a launch.

use crate::fake::Fake;
use cuda_rt::{ConstPtr, ErrorKind, FallbackStrategy, LaunchConfig, LoadOptions, Module, MutPtr, Result};
use cuda_tests::launch::{add, cluster_rotate, fill_shared, pair_rotate};
use cuda_tests::{assert_error, fixed_blocks, options, types};

#[test]
fn one_image_is_loaded_once() -> Result<()> {
    let fake = Fake::start();
    assert_eq!(fake.calls(|| options::saxpy::get(&fake.ctx)), ["load kind 2 for 90"]);
    assert_eq!(fake.calls(|| options::saxpy::get(0)), [""; 0]);
    let (bytes, ptx_only) =
        (options::BUNDLE.fatbin()?.as_bytes(), LoadOptions::new().strategy(FallbackStrategy::PtxOnly));
    assert_eq!(fake.calls(|| Module::from_bytes(&fake.ctx, bytes, ptx_only)), ["load kind 1 for 90"]);
    Ok(())
}

#[test]
fn each_argument_has_its_bytes() -> Result<()> {
    let fake = Fake::start();
    // A context of cudarc's own uses no events on its one stream.
    let (stream, one) = (cuda_rt::cudarc::driver::CudaContext::new(0)?.default_stream(), LaunchConfig::new(1, 1));
    let (add, shift) = (add::get(&fake.ctx)?, types::shift::get(&fake.ctx)?);
    let buffer = stream.alloc_zeros::<f32>(4)?;
    let third = ConstPtr::<f32>::to(&buffer).address() + 8;

    fake.set_params(&[8, 8, 4, 8]);
    let expected = format!("launch add on 0: 1x1x1 of 1x1x1; 0000000000000102 {third:016x} 40000000 00000000000000ab");
    let view = buffer.slice(2..);
    assert_eq!(fake.calls(|| launch!(add, &stream, one, 0x102, &view, 2.0, MutPtr::from_raw(0xab))), [&*expected]);
    let by_name = cuda_tests::launch::BUNDLE.kernel::<(usize, ConstPtr<f32>, f32, MutPtr<f32>)>(&fake.ctx, "add")?;
    assert_eq!(
        fake.calls(|| launch!(by_name, &stream, one, (0x102, Some(&view), 2.0, MutPtr::from_raw(0xab)))),
        [expected]
    );

    fake.set_params(&[8, 8]);
    let calls = fake.calls(|| launch!(shift, &stream, one, MutPtr::null(), types::Point { x: 1.0, y: -2.0 }));
    assert_eq!(calls, ["launch shift on 0: 1x1x1 of 1x1x1; 0000000000000000 c00000003f800000"]);
    Ok(())
}

#[test]
fn a_configuration_becomes_a_geometry_and_attributes() -> Result<()> {
    let fake = Fake::start();
    let (stream, kernel) = (fake.ctx.default_stream(), cluster_rotate::get(&fake.ctx)?);
    for (config, expected) in [
        (LaunchConfig::new([2, 3, 4], [5, 6, 7]), "2x3x4 of 5x6x7"),
        (LaunchConfig::elements(1000), "4x1x1 of 256x1x1"),
        (LaunchConfig::elements([100, 100]), "4x13x1 of 32x8x1"),
        (LaunchConfig::elements(1000).block(100).cluster(4), "12x1x1 of 100x1x1, attribute 4 = 4 1 1"),
        (LaunchConfig::new(1, 1).shared_bytes(64).cooperative(true), "1x1x1 of 1x1x1, 64 shared, attribute 2 = 1 0 0"),
        (LaunchConfig::new(1, 1).programmatic(true), "1x1x1 of 1x1x1, attribute 6 = 1 0 0"),
    ] {
        let calls = fake.calls(|| launch!(kernel, &stream, config, MutPtr::null()));
        assert_eq!(calls, [format!("launch cluster_rotate on 0: {expected}")]);
    }
    assert_eq!(fake.calls(|| launch!(kernel, &stream, LaunchConfig::elements(0), MutPtr::null())), [""; 0]);
    let pairs = pair_rotate::get(&fake.ctx)?;
    let calls = fake.calls(|| launch!(pairs, &stream, LaunchConfig::new(8, 32), MutPtr::null()));
    assert_eq!(calls, ["launch pair_rotate on 0: 8x1x1 of 32x1x1, attribute 4 = 2 1 1"]);
    Ok(())
}

#[test]
fn more_shared_memory_and_larger_clusters_are_opted_into_once() -> Result<()> {
    let fake = Fake::start();
    let (stream, kernel) = (fake.ctx.default_stream(), fill_shared::get(&fake.ctx)?);
    let config = LaunchConfig::new(16, 1).shared_bytes(100_000).cluster(16);
    let settings =
        || fake.calls(|| launch!(kernel, &stream, config, 0, MutPtr::null())).split_last().unwrap().1.to_vec();
    assert_eq!(settings(), ["set fill_shared attribute 8 to 100000", "set fill_shared attribute 14 to 1"]);
    assert_eq!(settings(), [""; 0]);
    Ok(())
}

#[test]
fn a_required_block_size_is_used_and_the_grid_counts_blocks() -> Result<()> {
    let fake = Fake::start();
    let (stream, null) = (fake.ctx.default_stream(), MutPtr::<u32>::null());
    let module = Module::from_bytes(&fake.ctx, cuda_tests::REQUIRED_BLOCK_PTX.as_bytes(), LoadOptions::new())?;
    let required = module.kernel::<(MutPtr<u32>,)>("required")?;
    let calls = fake.calls(|| launch!(required, &stream, LaunchConfig::elements([100, 7]), (null,)));
    assert_eq!(calls, ["launch required on 0: 4x3x1 of 32x3x1"]);
    let other = launch!(required, &stream, LaunchConfig::new(1, 96), (null,));
    assert_error(other, ErrorKind::Limit, &["is [96, 1, 1]", "requires [32, 3, 1]"]);

    let pairs = fixed_blocks::in_pairs::get(&fake.ctx)?;
    let has_the_attribute = pairs.image().toolkit.unwrap().major >= 13;
    for config in [LaunchConfig::new(8, 128), LaunchConfig::elements(1000)].into_iter().filter(|_| has_the_attribute) {
        let calls = fake.calls(|| launch!(pairs, &stream, config, null));
        assert_eq!(calls, ["launch in_pairs on 0: 4x1x1 of 128x1x1, attribute 4 = 2 1 1"]);
    }
    Ok(())
}
