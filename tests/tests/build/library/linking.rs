//! Programs link with a library, with GNU ld and with lld.

use super::LAUNCHER;
use crate::cargo::on_this_checkout;
use crate::driver;
use crate::project::{Outcome, Project};
use crate::tools::run;
use cuda_tests::assert_has;
use std::process::Command;

const LINKERS: [&str; 2] = ["bfd", "lld"];

impl Project {
    /// Compiles `main` with the link lines of a build, as Cargo would, and with `more` arguments for rustc.
    pub fn link(&self, build: &Outcome, linker: &str, main: &str, more: &[&str]) -> Outcome {
        self.write("main.rs", main);
        let mut rustc = self.command("rustc");
        rustc.args(["main.rs", "-o", "main", &format!("-Clink-arg=-fuse-ld={linker}")]);
        rustc.args(build.directives("rustc-link-search").iter().map(|folder| format!("-L{folder}")));
        rustc.args(build.directives("rustc-link-lib").iter().map(|library| format!("-l{library}")));
        self.outcome(rustc.args(more))
    }

    /// What the program prints, which must be the same with each linker.
    #[track_caller]
    pub fn link_and_run(&self, build: &Outcome, main: &str, more: &[&str]) -> String {
        let [first, second] = LINKERS.map(|linker| {
            self.link(build, linker, main, more).success();
            run(&mut self.command(self.path("main")))
        });
        assert_eq!(first, second);
        first
    }

    /// The shared libraries that the last program needs.
    pub fn needed(&self) -> String {
        run(Command::new("readelf").arg("-d").arg(self.path("main")))
    }
}

/// A program that prints what the C function `name` returns.
pub fn printing(name: &str) -> String {
    format!("unsafe extern \"C\" {{ safe fn {name}() -> i32; }} fn main() {{ print!(\"{{}}\", {name}()); }}")
}

/// A source whose function `name` launches a kernel, whatever comes of that, and gives the length of a C++ string.
fn launching(name: &str) -> String {
    format!(
        "#include <string>\nstatic __global__ void k() {{}}
        extern \"C\" int {name}() {{ k<<<1, 1>>>(); volatile int len = 40; return std::string(len, 'a').size(); }}"
    )
}

#[test]
#[ignore = "slow"]
fn the_second_of_two_libraries_links_also_beside_other_mentions_of_the_runtime() {
    let keys = "file = 'k.cu'\narchs = '80'\nstatic = true\n[package.metadata.cuda.other]\nfile = 'other.cu'\narchs = '80'\nstatic = true";
    let project = Project::new(keys, &[("k.cu", &launching("first")), ("other.cu", &launching("second"))]);
    let build = project.build();
    assert_eq!(project.link_and_run(&build, &printing("second"), &[]), "40");
    let by_attribute = format!("#[link(name = \"cudart_static\")] {}", printing("first"));
    assert_eq!(project.link_and_run(&build, &by_attribute, &["-lstatic=cudart_static", "-lstdc++"]), "40");

    let build = project.with("CXXSTDLIB_STATIC", "1").build();
    assert_eq!(project.link_and_run(&build, &printing("second"), &[]), "40");
    assert!(!project.needed().contains("libstdc++"));
    assert!(!project.with("CXXSTDLIB", "").build().directives("rustc-link-lib").contains(&"stdc++"));
}

#[test]
#[ignore = "slow"]
fn the_shared_runtime_and_the_toolkits_libraries_link_under_versioned_names() {
    let source = format!(
        "{}\nextern \"C\" int cufake(); extern \"C\" int f() {{ return launch() + cufake(); }}",
        launching("launch")
    );
    let project = Project::with_library("link = 'cufake'\ncudart = 'shared'", &[("k.cu", &source)]);
    project.write("../lib/inner.c", "int inner() { return 2; }");
    project.write("../lib/outer.c", "int inner(); int cufake() { return inner(); }");
    let script = "cc -shared -fPIC inner.c -o libcufakeLt.so.13 -Wl,-soname,libcufakeLt.so.13 &&
        cc -shared -fPIC outer.c libcufakeLt.so.13 -o libcufake.so.13 -Wl,-soname,libcufake.so.13,-rpath,'$ORIGIN'";
    run(Command::new("sh").args(["-c", script]).current_dir(project.beside("lib")));

    let build = project.with("LIBRARY_PATH", project.beside("lib")).build();
    let folders = build.directives("rustc-link-search").join(":").replace("native=", "");
    assert_eq!(project.with("LD_LIBRARY_PATH", folders).link_and_run(&build, &printing("f"), &[]), "42");
    assert_has(&project.needed(), &["libcufake.so.13", "libcudart.so.1"]);
}

#[test]
#[ignore = "downloads cuBLAS"]
fn the_real_cublas_links_from_its_wheel() {
    let wheel = crate::tools::pip(&["nvidia-cublas==13.0.*"]).join("nvidia/cu13/lib");
    // Its header goes with one release of the toolkit.
    let source = "extern \"C\" int cublasGetProperty(int, int *);
        extern \"C\" int f() { int major = 0; cublasGetProperty(0, &major); return major; }";
    let project = Project::with_library("link = 'cublas'", &[("k.cu", source)]);
    let build = project.with("LIBRARY_PATH", wheel).build();
    let folders = build.directives("rustc-link-search").join(":").replace("native=", "");
    assert_eq!(project.with("LD_LIBRARY_PATH", folders).link_and_run(&build, &printing("f"), &[]), "13");
}

#[test]
#[ignore = "slow"]
fn the_driver_links_from_a_stub_or_from_nothing() {
    let source =
        "#include <cuda.h>\nextern \"C\" int f() { int version = 0; cuDriverGetVersion(&version); return version; }";
    let project = driver::fake(&Project::with_library("link = 'cuda'", &[("k.cu", source)]));
    project.write("../lib/stubs/stub.c", "int cuDriverGetVersion() { return 34; }");
    let mut stub = Command::new("cc");
    run(stub
        .args(["-shared", "stub.c", "-o", "libcuda.so", "-Wl,-soname,libcuda.so.1"])
        .current_dir(project.beside("lib/stubs")));
    for project in [project.with("LIBRARY_PATH", project.beside("lib")), project] {
        assert_eq!(project.link_and_run(&project.build(), &printing("f"), &[]), "13090");
        assert_has(&project.needed(), &["libcuda.so.1"]);
    }
}

#[test]
fn an_undefined_function_is_reported_with_its_source() {
    let source = "extern \"C\" int missing(); extern \"C\" int f() { return missing(); }";
    let project = Project::with_library("file = 'kernels/caller.cu'", &[("kernels/caller.cu", source)]);
    let build = project.build();
    for linker in LINKERS {
        let outcome = project.link(&build, linker, &printing("f"), &[]);
        assert!(
            !outcome.succeeded && !outcome.text.contains("tmpxft") && !outcome.text.contains("unit."),
            "{}",
            outcome.text
        );
        assert_has(&outcome.text, &["missing", "caller.cu"]);
    }
}

#[test]
#[ignore = "slow"]
fn a_static_initialiser_is_kept_and_other_unused_files_are_not() {
    let files = [
        (
            "table.cpp",
            "int entries; int add(void (*)(int *)) { return ++entries; } extern \"C\" int f() { return entries; }",
        ),
        ("registers.cu", &format!("{LAUNCHER}int add(void (*)(int *)); static int added = add(launch);")),
        ("unused.cu", "#include <iostream>\n__global__ void k() {} void missing(); int main() { missing(); }"),
    ];
    let project = Project::with_library("sources = [{ file = '*.cu' }, { file = 'table.cpp', kind = 'cpp' }]", &files);
    for level in ["0", "2"] {
        assert_eq!(project.link_and_run(&project.with("OPT_LEVEL", level).build(), &printing("f"), &[]), "1");
    }
}

#[test]
fn an_initialiser_that_cannot_be_linked_is_an_error() {
    let initialised = "#include <string>\nstatic std::string name = \"a global\"; inline int merged;";
    let files = [
        ("f.cpp", "int helper() { return 1; } extern \"C\" int f() { return helper(); }"),
        ("program.cpp", &format!("{initialised} int main() {{ return merged; }}")),
        ("rival.cpp", &format!("{initialised} int helper() {{ return merged; }}")),
    ];
    let project = Project::with_library("sources = [{ file = '*.cpp', kind = 'cpp' }]\nflags = '-std=c++17'", &files);
    project.fails(&["the static initialiser of rival.cpp cannot be linked", "`helper`"]);
    // A file with a `main` is a program of its own.
    std::fs::remove_file(project.path("rival.cpp")).unwrap();
    assert_eq!(project.link_and_run(&project.build(), &printing("f"), &[]), "1");
}

#[test]
#[ignore = "slow"]
fn a_library_that_nothing_calls_is_linked_on_request() {
    let source = format!("#include <cstdio>\n{LAUNCHER}static int printed = printf(\"initialised\");");
    let project = Project::with_library("whole-archive = true", &[("k.cu", &source)]);
    assert_eq!(project.link_and_run(&project.build(), "fn main() {}", &[]), "initialised");
}

#[test]
#[ignore = "slow"]
fn a_shared_library_links_under_flags_for_programs() {
    let project = Project::with_library("", &[("k.cu", &launching("f"))]);
    let main =
        "unsafe extern \"C\" { safe fn f() -> i32; } #[unsafe(no_mangle)] pub extern \"C\" fn g() -> i32 { f() }";
    for flag in ["-fPIE", "-fno-pic"] {
        project.link(&project.with("CXXFLAGS", flag).build(), "bfd", main, &["--crate-type=cdylib"]).success();
    }
}

#[test]
fn a_source_may_define_a_function_that_launches() {
    let source = "struct Graph; extern \"C\" int cuGraphLaunch(Graph *, void *) { return 7; }";
    let project = Project::with_library("sources = [{ file = 'k.cpp', kind = 'cpp' }]", &[("k.cpp", source)]);
    let main = "unsafe extern \"C\" { safe fn cuGraphLaunch(_: u64, _: u64) -> i32; } \
                fn main() { print!(\"{}\", cuGraphLaunch(0, 0)); }";
    assert_eq!(project.link_and_run(&project.build(), main, &[]), "7");
    assert_eq!(project.library("k").functions[0].name, "cuGraphLaunch");
}

#[test]
fn every_file_can_be_left_out() {
    let files = [("k.cu", LAUNCHER), ("broken.cu", "mistake")];
    let project = Project::with_library("sources = [{ file = '*.cu', archs = '90a' }]", &files);
    let build = project.build();
    assert_has(
        &build.warnings(),
        &["k.cu is left out", "the functions of a file that is left out get no binding", "broken.cu"],
    );
    assert_eq!(project.bound(), ["void launch(int *p)"]);
    assert_eq!(project.link_and_run(&build, "fn main() {}", &[]), "");
}

/// A crate that is half moved from cc, and a second crate with a library of its own and the shared runtime.
#[test]
#[ignore = "slow"]
fn beside_the_cc_crate_and_another_crate_with_the_machines_flags() {
    let script = "fn main() {
        cuda_build::compile_manifest();
        // lld cannot read what cc makes with gcc's -flto.
        unsafe { std::env::set_var(\"HOST_CXXFLAGS\", \"-D_GLIBCXX_USE_CXX11_ABI=0\") };
        cc::Build::new().cpp(true).file(\"helper.cpp\").compile(\"helper\");
        println!(\"cargo::rustc-link-lib=cudart_static\");
    }";
    let launcher = "#include <string>\nint length(std::string); static __global__ void k() {}
        extern \"C\" int f() { k<<<1, 1>>>(); return length(\"four\"); }";
    let main = "cuda_rt::include_library!(mod k);
        fn main() { println!(\"gave {}\", unsafe { k::raw::f() + second_library::k::raw::second() }); }";
    let table = |keys: &str| format!("[package.metadata.cuda.k]\nfile = 'k.cu'\narchs = '80'\nstatic = true\n{keys}\n");
    let manifest =
        format!("{}cc = '1'\n{}[dependencies.second-library]\npath = 'second'", on_this_checkout(), table(""));
    let second = format!(
        "[package]\nname = 'second-library'\nedition = '2024'\n{}{}",
        on_this_checkout(),
        table("cudart = 'shared'")
    );
    let files = [
        ("build.rs", script),
        ("k.cu", launcher),
        ("helper.cpp", "#include <string>\nint length(std::string text) { return text.size(); }"),
        ("src/main.rs", main),
        ("second/Cargo.toml", &second),
        ("second/build.rs", "fn main() { cuda_build::compile_manifest(); }"),
        ("second/k.cu", &launching("second")),
        ("second/src/lib.rs", "cuda_rt::include_library!(pub mod k);"),
    ];
    let project = Project::package("beside-cc", &manifest, &files);
    let flags = "-D_GLIBCXX_USE_CXX11_ABI=0 -flto -std=c++20 -Wall -Wpedantic";
    let project = project.with("HOST_CXXFLAGS", flags);
    assert_has(&project.expect("run", true), &["gave 44"]);
    project.expect("rustc -- -Clink-arg=-fuse-ld=bfd", true);
}

#[test]
#[ignore = "slow"]
fn of_the_machines_flags_that_the_compiler_lacks_only_warnings_are_skipped() {
    let source = "#ifndef FROM_FLAGS\n#error\n#endif\nint f(void) { int unused; return 0; }";
    let project = Project::with_library(
        "sources = [{ file = 'k.cu' }, { file = 'c.c', kind = 'c' }]",
        &[("k.cu", source), ("c.c", source)],
    );
    project.with("CXXFLAGS", "-fno-such-flag").fails(&["refuses the flag `-fno-such-flag` in CXXFLAGS"]);
    let project = project.with("CXXFLAGS", " -Wsuch-flag -DFROM_FLAGS -Wall -Werror").with("CFLAGS", "-DFROM_FLAGS");
    let outcome = project.build();
    // clang only warns of it.
    assert_has(&outcome.warnings(), &["-Wsuch-flag"]);
    assert!(
        ["CXXFLAGS", "CFLAGS", "CXXSTDLIB"]
            .iter()
            .all(|name| outcome.directives("rerun-if-env-changed").contains(name))
    );
}

#[test]
#[ignore = "slow"]
fn a_variable_that_two_files_share_needs_a_link() {
    let declaration = "namespace ntt { extern __constant__ int roots[4]; }\n";
    let user = format!("{declaration}__global__ void read(int* out) {{ *out = ntt::roots[1]; }}");
    let owner = "namespace ntt { __constant__ int roots[4] = {1, 2, 3, 4}; }";
    let sources = "files = ['user.cu', 'owner.cu']";

    let apart = Project::with_library(sources, &[("user.cu", &user), ("owner.cu", owner)]);
    apart.fails(&["user.cu would see zeros in `ntt::roots`, which owner.cu defines", "-rdc=true"]);

    let declared_first = format!("{declaration}{owner}");
    let files = [("user.cu", user.as_str()), ("owner.cu", &declared_first)];
    Project::with_library(sources, &files).fails(&["redefinition", "-rdc=true"]);
    Project::with_library(&format!("{sources}\nflags = ['-rdc=true']"), &files).build();
}
