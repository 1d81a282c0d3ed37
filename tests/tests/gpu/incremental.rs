//! The kernels of an incremental build are one module, although they come from several compiles. This needs nvcc too.

use crate::threads;
use cuda_rt::{LoadOptions, Module, MutPtr};
use std::fs;

const SOURCE: &str = r#"
__device__ int total;
__constant__ int step = 1;
__device__ int (*stored)(int);
__device__ int &cell() { static int x; return x; }
__device__ __noinline__ int square(int x) { return x * x; }
static __device__ __noinline__ int times(int x, int factor) { return x * factor; }
extern "C" __global__ void store(int *p) { total += step; stored = square; *p = times(*p + 1, 10); }
extern "C" __global__ void load(int *p) { p[1] = total + step; p[2] = stored == square; p[3] = stored(times(*p, FACTOR)); }
extern "C" __global__ void write_cell(int *p) { cell() = *p; }
extern "C" __global__ void read_cell(int *p) { p[4] = cell(); }
extern "C" __global__ void spare(int *) {}
"#;

gpu_tests! {
    fn old_and_new_kernels_share_variables_and_function_addresses(ctx, stream) {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("edited.cu");
        let build = |factor: &str| {
            // The folder's name keeps the cache from knowing the text or the bundle.
            let name = folder.path().file_name().unwrap().to_str().unwrap().replace('.', "_");
            fs::write(&source, format!("struct {name};{}", SOURCE.replace("FACTOR", factor))).unwrap();
            let out_dir = folder.path().join(factor);
            let mut build = cuda_build::Build::new();
            build.file(&source).archs("90").incremental(true).out_dir(&out_dir).try_compile(&name).unwrap();
            (out_dir.join(format!("{name}.fatbin")), fs::read_to_string(out_dir.join("cuda-build-trace.json")).unwrap())
        };
        // The first build fits `times` to the one factor that it sees.
        build("10");
        let (fatbin, trace) = build("3");
        assert!(trace.contains("for sm_90: load\""), "{trace}");

        let module = Module::from_path(&ctx, fatbin, LoadOptions::new())?;
        module.global::<i32>("step")?.write(&stream, &5)?;
        let mut values = stream.alloc_zeros::<i32>(5)?;
        for name in ["store", "load", "write_cell", "read_cell"] {
            launch!(module.kernel::<(MutPtr<i32>,)>(name)?, &stream, threads(1), (&mut values,))?;
        }
        assert_eq!(stream.clone_dtoh(&values)?, [10, 10, 1, 900, 10]);
    }
}
