//! Reading and writing variables safely.

use crate::{assert_error, threads};
use cuda_rt::ErrorKind;
use cuda_tests::launch::slow_add;
use cuda_tests::twin;

gpu_tests! {
    fn a_bool_that_is_neither_false_nor_true_is_an_error(ctx, stream) {
        let (flag, byte) = (twin::flag::get(&ctx)?, twin::BUNDLE.load(&ctx)?.global::<u8>("flag")?);
        byte.write(&stream, &2)?;
        assert_error(flag.read(&stream), ErrorKind::InvalidInput, &["`flag` holds 2"]);
        byte.write(&stream, &1)?;
        assert!(flag.read(&stream)?);
    }

    fn writes_behind_a_running_kernel_keep_their_values(ctx, _) {
        let (stream, level) = (ctx.new_stream()?, twin::level::get(&ctx)?);
        let (input, mut out) = (stream.clone_htod(&[0.0f32])?, stream.alloc_zeros::<f32>(1)?);
        launch!(slow_add::get(&ctx)?, &stream, threads(1), &input, 0.0, &mut out)?;
        for value in 1..=100 {
            level.write(&stream, &value)?;
        }
        assert_eq!(level.read(&stream)?, 100);
    }
}
