//! Linking at run time.

use crate::{assert_error, threads};
use cuda_rt::cuda_image::{Cubin, FileKind};
use cuda_rt::cudarc::driver::{CudaStream, sys};
use cuda_rt::{
    CacheMode, ErrorKind, FallbackStrategy, InputOptions, JitOptions, Linker, LoadOptions, Module, MutPtr, OptLevel,
};
use cuda_tests::{launch, unlinked};
use std::sync::Arc;

macro_rules! part {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/part.", $name))
    };
}

const PARTS: [(&str, FileKind, &[u8]); 5] = [
    ("ptx", FileKind::Ptx, part!("ptx")),
    ("cubin", FileKind::Cubin, part!("cubin")),
    ("fatbin", FileKind::Fatbin, part!("fatbin")),
    ("object", FileKind::Object, part!("object")),
    ("library", FileKind::Library, part!("library")),
];

/// The value that a part was built with.
fn value(stream: &Arc<CudaStream>, module: &Module, part: &str) -> cuda_rt::Result<i32> {
    let mut out = stream.alloc_zeros::<i32>(1)?;
    launch!(module.kernel::<(MutPtr<i32>, f32)>(&format!("mangled_{part}"))?, stream, threads(1), (&mut out, 1.0))?;
    Ok(stream.clone_dtoh(&out)?[0])
}

gpu_tests! {
    fn each_kind_from_bytes_a_reader_and_a_file(ctx, stream) {
        let folder = tempfile::tempdir().unwrap();
        for ((name, kind, bytes), expected) in PARTS.into_iter().zip(1..) {
            let (path, mut linkers) =
                (folder.path().join(name), [Linker::new(&ctx)?, Linker::new(&ctx)?, Linker::new(&ctx)?]);
            std::fs::write(&path, bytes).unwrap();
            linkers[0].add_bytes(bytes, InputOptions::new().kind(kind))?;
            linkers[1].add_reader(bytes, InputOptions::new().name(name))?;
            linkers[2].add_file(&path, InputOptions::new())?;
            for linker in linkers {
                assert_eq!(value(&stream, &linker.complete()?.load()?, name)?, expected);
            }
        }
    }

    fn a_bundle_with_code_that_arrives_later(ctx, stream) {
        for strategy in [FallbackStrategy::default(), FallbackStrategy::PtxOnly] {
            let mut linker = Linker::with_options(&ctx, LoadOptions::new().strategy(strategy))?;
            linker.add_bundle(unlinked::BUNDLE)?;
            for (_, kind, bytes) in PARTS {
                linker.add_bytes(bytes, InputOptions::new().kind(kind))?;
            }
            let (module, mut out) = (linker.complete()?.load()?, stream.alloc_zeros::<i32>(6)?);
            launch!(unlinked::call_all::get(&module)?, &stream, threads(1), 10, &mut out)?;
            assert_eq!(stream.clone_dtoh(&out)?, [11, 12, 13, 14, 15, 4]);
            assert_error(module.kernel::<(f32, MutPtr<i32>)>("call_all"), ErrorKind::Signature, &["int x"]);
        }
    }

    fn options_reach_the_compiler(ctx, stream) {
        let link = |all: JitOptions, own: JitOptions| {
            let mut linker = Linker::with_options(&ctx, LoadOptions::new().jit(all))?;
            linker.add_bytes(part!("ptx"), InputOptions::new().jit(own))?;
            linker.complete()
        };
        let none = JitOptions::new();
        let plain = link(none, none)?;
        assert!(!plain.wall_time().is_zero());
        cuda_tests::assert_has(link(none.verbose(true), none)?.info_log(), &["plain_ptx", "registers"]);
        for changed in [
            none.opt_level(OptLevel::O0),
            none.cache_mode(CacheMode::L2Only),
            none.debug_info(true),
            none.line_info(true),
            none.max_registers(24),
            none.threads_per_block(1024),
        ] {
            for linked in [link(changed, none)?, link(none, changed)?] {
                assert_ne!(linked.cubin(), plain.cubin(), "{changed:?}");
                assert_eq!(value(&stream, &linked.load()?, "ptx")?, 1);
            }
        }
        let target = none.target("90a".parse().unwrap());
        assert_eq!(Cubin::parse(&link(target, none)?.into_cubin()).unwrap().arch().to_string(), "sm_90a");
        assert_error(link(none, target), ErrorKind::InvalidInput, &["`target`"]);
        assert_error(link(target.threads_per_block(32), none), ErrorKind::InvalidInput, &["`threads_per_block`"]);
    }

    fn the_strategy_applies_to_fatbins(ctx, _) {
        // Only PTX goes through the compiler, which alone can add line numbers.
        let has_lines = |strategy| -> cuda_rt::Result<bool> {
            let mut linker = Linker::with_options(
                &ctx,
                LoadOptions::new().strategy(strategy).jit(JitOptions::new().line_info(true)),
            )?;
            linker.add_bytes(part!("fatbin"), InputOptions::new())?;
            Ok(linker.complete()?.cubin().windows(9).any(|window| window == b"line_sass"))
        };
        assert_eq!((has_lines(FallbackStrategy::BinaryOnly)?, has_lines(FallbackStrategy::PtxOnly)?), (false, true));
    }

    fn errors_name_the_input_and_have_the_log(ctx, stream) {
        let mut linker = Linker::new(&ctx)?;
        linker.add_bundle(unlinked::BUNDLE)?;
        assert_error(linker.complete(), ErrorKind::Jit, &["the bundle `unlinked`", "from_ptx"]);
        assert_error(unlinked::call_all::get(&ctx), ErrorKind::Jit, &["from_ptx"]);
        assert_error(Linker::new(&ctx)?.complete(), ErrorKind::InvalidInput, &["nothing to link"]);

        let broken = String::from_utf8_lossy(part!("ptx")).replace("ret;", "nonsense.u32;");
        assert_error(
            Linker::new(&ctx)?.add_bytes(broken.as_bytes(), InputOptions::new().name("mine")),
            ErrorKind::Jit,
            &["mine", "nonsense"],
        );

        let mut linker = Linker::new(&ctx)?;
        assert_error(linker.add_bundle(launch::BUNDLE), ErrorKind::InvalidInput, &["`relocatable(true)`"]);
        assert_error(
            linker.add_bytes(&part!("cubin")[..999], InputOptions::new()),
            ErrorKind::InvalidInput,
            &["cannot read input 1"],
        );
        assert_error(
            linker.add_bytes(part!("ptx"), InputOptions::new().kind(FileKind::Cubin)),
            ErrorKind::InvalidInput,
            &["is a PTX file"],
        );
        assert_error(linker.add_file("missing.ptx", InputOptions::new()), ErrorKind::InvalidInput, &["missing.ptx"]);
        linker.add_bytes(part!("cubin"), InputOptions::new())?;
        assert_eq!(value(&stream, &linker.complete()?.load()?, "cubin")?, 2);
    }

    fn a_raw_link_is_owned_or_borrowed(ctx, stream) {
        let mut raw = std::ptr::null_mut();
        // SAFETY: the link has no options. It is borrowed only briefly, and then handed over.
        let linker = unsafe {
            sys::cuLinkCreate_v2(0, std::ptr::null_mut(), std::ptr::null_mut(), &mut raw).result()?;
            Linker::borrow_raw(&ctx, raw)?.add_bytes(part!("object"), InputOptions::new())?;
            Linker::from_raw(&ctx, raw)?
        };
        assert_eq!(linker.as_raw(), raw);
        let linked = linker.complete()?;
        assert!(!linked.wall_time().is_zero());
        assert_eq!(value(&stream, &linked.load()?, "object")?, 4);
    }
}
