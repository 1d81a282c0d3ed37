//! Typed calls, on a fake driver and a fake CUDA runtime. The GPU tests make the same calls on real ones.

use crate::cargo::on_this_checkout;
use crate::driver;
use crate::project::Project;
use crate::tools::run;
use cuda_tests::assert_has;
use std::process::Command;

const KEYS: &str = "flags = ['-std=c++17', '--extended-lambda']
sources = [
    { file = 'host/ops.cu', instantiate = { add_ints = 'add_to<int, 4>' } },
    { file = 'host/values.cpp', kind = 'cpp', instantiate = { twice = 'math::twice<double>' } },
    { file = 'host/plain.c', kind = 'c' },
    { file = 'host/one.cu', archs = '90a', define = { NAME = 'for_hopper' } },
]";

const MAIN: &str = r#"
    #![deny(warnings)]
    cuda_rt::include_library!(mod ops);
    include!("values.rs");

    fn main() -> cuda_rt::Result<()> {
        let ctx = cuda_rt::context(0)?;
        let [stream, other] = [ctx.new_stream()?, ctx.new_stream()?];
        let mut p = stream.alloc_zeros::<i32>(4)?;
        let address = cuda_rt::MutPtr::<i32>::to(&mut p).address() as *mut i32;
        macro_rules! show {
            ($($function:ident $arguments:tt)*) => {$(
                match unsafe { ops::$function $arguments } {
                    Ok(value) => println!("{} gave {value:?}", stringify!($function)),
                    Err(error) => println!("{:?} {:?}: {error}", error.kind(), error.driver_code()),
                }
            )*};
        }
        println!("expected of 4 threads on {:p} with {address:p}", stream.cu_stream());
        show! {
            fill_by_integer(&stream, &mut p, 1, &stream)
            fill_by_pointer(&stream, &mut p, 1, &other)
            ignores_a_failure(&stream, &mut p)
            discards_a_failure(&stream, &mut p)
            recovers(&stream, &mut p)
            returns_a_failure(&stream)
            ignores_a_failed_call(&stream)
            handles_a_failed_call(&stream)
            throws(&stream, &mut p, 0)
            for_hopper(&stream, &mut p)
        }
        unsafe { ops::raw::ignores_a_failure(address, stream.cu_stream()) };
        show!(add_ints(&stream, &mut p, 1) only_for_the_host(&stream, 21));
        check_values(&stream)
    }"#;

impl Project {
    /// A package with the library `ops` and the fake runtime, on a machine with a fake sm_80.
    pub(super) fn on_fakes(name: &str, keys: &str, files: &[(&str, &str)]) -> Self {
        let table =
            "[package.metadata.cuda.ops]\nstatic = true\ncudart = 'none'\nlink = 'fake_runtime'\narchs = '80-real'";
        let project = Self::package(name, &format!("{}{table}\n{keys}", on_this_checkout()), files);
        project.write("../lib/fake.c", include_str!("../../../fake_runtime.c"));
        let script = "cc -c -fPIC -w fake.c && ar cq libfake_runtime.a fake.o";
        run(Command::new("sh").args(["-c", script]).current_dir(project.beside("lib")));
        driver::fake(&project).with("FAKE_GPUS", "80").with("LIBRARY_PATH", project.beside("lib"))
    }
}

#[test]
#[ignore = "slow"]
fn every_failure_is_an_error_that_names_the_function() {
    let project = Project::on_fakes(
        "calls",
        KEYS,
        &[("src/main.rs", MAIN), ("src/values.rs", include_str!("../../../src/values.rs"))],
    );
    project.copy_fixture("../kernels/host", "host");
    // An exception must not pass through Rust's frames, which would abort such a program.
    let aborting = "run --config=profile.dev.panic='abort' --config=profile.dev.lto='fat'";
    let output = project.expect(aborting, true);
    let launch = output.lines().find_map(|line| line.strip_prefix("expected ")).unwrap();
    let expected = [
        &format!("launch {launch}\nfill_by_integer gave ()")[..],
        "InvalidInput None: the stream for `stream` of `fill_by_pointer` is not the one",
        "Driver Some(9): `ignores_a_failure` failed: the runtime's words (cudaErrorInvalidConfiguration)",
        "Driver Some(9): `discards_a_failure` failed",
        "recovers gave ()",
        "Driver Some(801): `returns_a_failure` failed",
        "Driver Some(101): `ignores_a_failed_call` failed",
        "handles_a_failed_call gave ()",
        "Exception None: `throws` threw a C++ exception: no such head size",
        "NotFound None: `for_hopper` is not in this build, because host/one.cu is only for the architectures `90a`",
        "add_ints gave ()",
        "only_for_the_host gave 42",
    ];
    assert_has(&output, &expected);

    let failing =
        |code: &str, gpu: &str| project.with("FAKE_LAUNCH_ERROR", code).with("FAKE_GPUS", gpu).expect(aborting, true);
    let no_image =
        ["NoImage Some(209): `add_ints` cannot run: no image of host/ops.cu in the library `ops` fits", "sm_80 cubin"];
    assert_has(&failing("209", "90"), &no_image);
    assert_has(
        &failing("700", "80"),
        &["`add_ints` found that a kernel has faulted in its context, in this call or an earlier"],
    );
    assert_has(&failing("35", "80"), &["NoDriver Some(35): `add_ints` cannot run"]);
}
