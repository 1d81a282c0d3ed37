use crate::{assert_error, threads};
use cuda_rt::cuda_image::EntryKind;
use cuda_rt::cudarc::driver::{CudaContext, CudaStream};
use cuda_rt::{CacheMode, ErrorKind, FallbackStrategy, JitOptions, LoadOptions, LoadTarget, Module, MutPtr, OptLevel};
use cuda_tests::{external, finished, launch, names, older, options, unfit};
use std::sync::Arc;

const EXTERNAL: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/external.fatbin"));

#[cuda_rt::cuda_kernel(bundle = "options", name = "saxpy")]
fn declared(n: u64, a: f32, x: &[f32], y: &mut [f32]);

/// Runs the saxpy of the bundle `options`, or the same kernel in a module, and returns its image.
fn saxpy(stream: &Arc<CudaStream>, target: impl LoadTarget) -> cuda_rt::Result<String> {
    let (kernel, mut y) = (options::saxpy::get(target)?, stream.clone_htod(&[1.0f32])?);
    launch!(kernel, stream, threads(1), 1, 2.0, &stream.clone_htod(&[3.0f32])?, &mut y)?;
    assert_eq!(stream.clone_dtoh(&y)?, [7.0]);
    Ok(kernel.image().to_string())
}

fn entry(kind: EntryKind) -> Vec<u8> {
    options::BUNDLE
        .fatbin()
        .unwrap()
        .entries()
        .iter()
        .rfind(|entry| entry.kind() == kind)
        .unwrap()
        .data()
        .unwrap()
        .into()
}

gpu_tests! {
    fn a_bundle_is_one_module_however_it_is_named(ctx, _) {
        let get = || options::saxpy::get(&ctx).unwrap().module().as_raw() as usize;
        let modules =
            std::thread::scope(|scope| [(); 16].map(|()| scope.spawn(get)).map(|thread| thread.join().unwrap()));
        assert_eq!(modules, [cuda_rt::include_fatbin!("options").load(0)?.as_raw() as usize; 16]);
        assert_eq!(declared::get(&ctx)?.module().as_raw() as usize, modules[0]);
        assert_ne!(older::BUNDLE.load(&ctx)?.as_raw() as usize, modules[0]);
    }

    fn a_handle_keeps_its_context_and_a_bundle_does_not(ctx, stream) {
        let (counter, weak) = (names::ops::inner::counter::get(0)?, Arc::downgrade(&ctx));
        counter.write(&stream, &5)?;
        drop((ctx, stream));
        assert_eq!(counter.read(&cuda_rt::context(0)?.default_stream())?, 5);
        drop(counter);
        assert_eq!(weak.strong_count(), 0);
        // The next context gets a new module.
        for _ in 0..3 {
            let ctx = CudaContext::new_non_primary(0, 0)?;
            let counter = names::ops::inner::counter::get(&ctx)?;
            assert_eq!(counter.read(&ctx.default_stream())?, 0);
            counter.write(&ctx.default_stream(), &6)?;
        }
        assert_eq!(saxpy(&cuda_rt::context(0)?.default_stream(), 0)?, "sm_90 cubin");
    }

    fn the_first_choice_of_options_holds(_, _) {
        let ctx = CudaContext::new_non_primary(0, 0)?;
        let jit = JitOptions::new().opt_level(OptLevel::O1).cache_mode(CacheMode::All).line_info(true);
        let ptx = LoadOptions::new().strategy(FallbackStrategy::PtxOnly).jit(jit);
        options::BUNDLE.load_with(&ctx, ptx)?;
        assert_eq!(saxpy(&ctx.default_stream(), &ctx)?, "compute_90 PTX");
        options::BUNDLE.load_with(&ctx, ptx)?;
        assert_error(
            options::BUNDLE.load_with(&ctx, LoadOptions::new()),
            ErrorKind::Conflict,
            &["`options`", "PtxOnly"],
        );

        let binary = LoadOptions::new().strategy(FallbackStrategy::BinaryOnly);
        assert_error(older::BUNDLE.load_with(&ctx, binary), ErrorKind::NoImage, &["compute_80 PTX (ISA", "BinaryOnly"]);
        assert_eq!(saxpy(&ctx.default_stream(), &older::BUNDLE.load(&ctx)?)?, "compute_80 PTX");
    }

    fn the_drivers_variables_win(ctx, stream) {
        if std::env::var_os("CUDA_FORCE_PTX_JIT").is_some() {
            options::BUNDLE.load_with(&ctx, LoadOptions::new().strategy(FallbackStrategy::BinaryOnly))?;
            assert_eq!(saxpy(&stream, &ctx)?, "compute_90 PTX");
        } else if std::env::var_os("CUDA_DISABLE_PTX_JIT").is_some() {
            assert_error(older::saxpy::get(&ctx), ErrorKind::NoImage, &["CUDA_DISABLE_PTX_JIT"]);
        } else {
            for variable in ["CUDA_FORCE_PTX_JIT", "CUDA_DISABLE_PTX_JIT"] {
                let mut again = std::process::Command::new(std::env::current_exe().unwrap());
                let output =
                    again.args(["--ignored", "the_drivers_variables_win"]).env(variable, "1").output().unwrap();
                cuda_tests::assert_has(&String::from_utf8_lossy(&output.stdout), &["1 passed"]);
            }
        }
    }

    fn no_image_fits(ctx, _) {
        let parts = [
            &ctx.name()?,
            "compute capability 9.0",
            "driver for CUDA",
            "sm_80 cubin: a cubin runs only",
            "sm_86 cubin",
            "90 in CUDA_BUILD_ARCHS",
        ];
        assert_error(unfit::saxpy::get(&ctx), ErrorKind::NoImage, &parts);
    }

    fn a_jit_failure_has_the_drivers_log(ctx, _) {
        let ptx = String::from_utf8(entry(EntryKind::Ptx)).unwrap().replace("ret;", "nonsense.u32;");
        let error = Module::from_bytes(&ctx, ptx.as_bytes(), LoadOptions::new()).unwrap_err();
        assert_eq!((error.kind(), error.driver_code()), (ErrorKind::Jit, Some(218)));
        cuda_tests::assert_has(error.log().unwrap(), &["nonsense"]);
        cuda_tests::assert_has(&error.to_string(), &["compute_90 PTX", "nonsense"]);
    }

    fn any_image_from_bytes_or_a_path(ctx, stream) {
        let (cubin, ptx, folder) = (entry(EntryKind::Sass), entry(EntryKind::Ptx), tempfile::tempdir().unwrap());
        let from_windows = format!("\u{feff}// é\n{}", String::from_utf8_lossy(&ptx)).replace('\n', "\r\n");
        for (bytes, image) in [
            (EXTERNAL, "sm_90 cubin"),
            (&cubin, "sm_90 cubin"),
            (&ptx, "compute_90 PTX"),
            (from_windows.as_bytes(), "compute_90 PTX"),
        ] {
            let (path, misaligned) = (folder.path().join("image"), [&[0], bytes].concat());
            std::fs::write(&path, bytes).unwrap();
            assert_eq!(saxpy(&stream, &Module::from_path(&ctx, &path, LoadOptions::new())?)?, image);
            assert_eq!(saxpy(&stream, &Module::from_bytes(&ctx, &misaligned[1..], LoadOptions::new())?)?, image);
            let truncated = Module::from_bytes(&ctx, &bytes[..bytes.len() - 40], LoadOptions::new());
            assert_error(truncated, ErrorKind::InvalidInput, &["cannot read the given bytes"]);
        }
        let module = Module::from_bytes(&ctx, &cubin, LoadOptions::new())?;
        assert_error(
            module.kernel::<(u32, f32, MutPtr<f32>, MutPtr<f32>)>("saxpy"),
            ErrorKind::Signature,
            &["Untyped<8>"],
        );
        assert_error(launch::add::get(&module), ErrorKind::NotFound, &["no kernel `add`"]);
    }

    fn a_module_can_be_dropped_while_its_kernel_runs(ctx, stream) {
        let (input, mut out) = (stream.clone_htod(&[1.0f32])?, stream.alloc_zeros::<f32>(1)?);
        let module = Module::from_bytes(&ctx, launch::BUNDLE.fatbin()?.as_bytes(), LoadOptions::new())?;
        let (kernel, holders) = (launch::slow_add::get(&module)?, Arc::strong_count(&ctx));
        drop(module);
        launch!(kernel, &stream, threads(1), &input, 1.0, &mut out)?;
        drop(kernel);
        assert_eq!(Arc::strong_count(&ctx), holders - 3);
        assert_eq!(stream.clone_dtoh(&out)?, [2.0]);
    }

    fn an_external_bundle(ctx, stream) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("shipped.fatbin");
        std::fs::write(&path, EXTERNAL).unwrap();
        let (module, mut y) = (external::BUNDLE.open(&ctx, &path, LoadOptions::new())?, stream.clone_htod(&[1.0f32])?);
        launch!(external::saxpy::get(&module)?, &stream, threads(1), 1, 2.0, &stream.clone_htod(&[3.0f32])?, &mut y)?;
        assert_eq!(stream.clone_dtoh(&y)?, [7.0]);
        assert_error(external::saxpy::get(&ctx), ErrorKind::NoImage, &["not embedded", "open"]);
        std::fs::write(&path, finished::BUNDLE.fatbin()?.as_bytes()).unwrap();
        assert_error(
            external::BUNDLE.open(&ctx, &path, LoadOptions::new()),
            ErrorKind::InvalidInput,
            &["shipped.fatbin is not the file"],
        );
    }
}
