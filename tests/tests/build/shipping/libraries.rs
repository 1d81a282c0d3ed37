//! A prepared library links and runs with no toolkit, on a runtime of its own, or the build says why not.

use super::{Published, edit_json, files_in};
use crate::library::LAUNCHER;
use crate::library::linking::printing;
use crate::project::{Outcome, Project};
use crate::tools::{RELEASE, images, pip, run};
use cuda_tests::assert_has;
use std::process::Command;

fn without_compilers(project: &Project) -> Project {
    project.cleaned().with_only_rust().with("CXX", "nowhere++")
}

#[test]
fn it_has_the_same_functions_and_keeps_initialisers_and_exceptions() {
    let files = [
        ("table.h", "#include <vector>\ninline std::vector<void (*)(int *)> &table() { static std::vector<void (*)(int *)> all; return all; }"),
        ("registers.cu", &format!("#include \"table.h\"\n{LAUNCHER}static bool added = (table().push_back(launch), true);")),
        ("throws.cpp", "#include <stdexcept>\nvoid fail() { throw std::out_of_range(\"40\"); }"),
        (
            "f.cpp",
            "#include \"table.h\"\n#include <stdexcept>\n#include <string>\nvoid fail();
            extern \"C\" int f() { try { fail(); } catch (const std::logic_error &error) { return std::stoi(error.what()) + table().size(); } return 0; }",
        ),
        ("unused.cpp", "void missing(); int main() { missing(); }"),
    ];
    let keys = "archs = '80-real;90-real'\nsources = [{ file = '*.cu' }, { file = '*.cpp', kind = 'cpp' }]";
    let published = Published::new(Project::with_library(keys, &files));
    let user = without_compilers(&published.user()).with("CUDA_BUILD_ARCHS", "90");
    let build = user.build();
    assert_eq!(user.link_and_run(&build, &printing("f"), &[]), "41");
    assert_eq!([images(&user.archive()), images(&user.path("main"))], [["sm_90.cubin"]; 2]);
    assert!(!user.needed().contains("libcu") && !build.directives("rustc-link-lib").contains(&"stdc++"));

    let compiled = published.author.with("CUDA_BUILD_PREPARED", "off");
    compiled.build();
    let signatures = |project: &Project| {
        Vec::from_iter(project.library("k").functions.into_iter().map(|one| (one.name, one.prototype)))
    };
    assert_eq!(signatures(&user), signatures(&compiled));

    user.write("table.h", "");
    user.fails(&["the prepared library `k` cannot be used", "table.h has changed"]);
}

#[test]
fn libraries_of_two_runtimes_and_a_compiled_one_each_call_their_own() {
    // They have an inline function and its variable in common, which a linker would merge.
    let source = |name: &str| {
        format!(
            "template <class T> __global__ void k(T *) {{}}
            __attribute__((noinline)) inline int version() {{ static int known; if (!known) cudaRuntimeGetVersion(&known); return known; }}
            extern \"C\" int {name}() {{ if (volatile bool never = false) k<int><<<1, 1>>>(nullptr); return version(); }}"
        )
    };
    let [own, newer, compiled] =
        ["own", "newer", "compiled"].map(|name| Project::with_library("", &[("k.cu", &source(name))]));
    let newer_runtime = pip(&["nvidia-cuda-runtime==13.5.*"]).join("nvidia/cu13/lib");
    own.prepare();
    newer.with("NVCC_APPEND_FLAGS", format!("-L{}", newer_runtime.display())).prepare();

    let builds = [without_compilers(&newer).build(), compiled.build(), without_compilers(&own).build()];
    let main = "unsafe extern \"C\" { safe fn own() -> i32; safe fn newer() -> i32; safe fn compiled() -> i32; }
        fn main() { print!(\"{} {} {}\", newer(), own(), compiled()); }";
    let release = RELEASE.major * 1000 + RELEASE.minor * 10;
    for order in [[0, 1, 2], [1, 2, 0]] {
        let text = order.map(|index| builds[index].text.as_str()).concat();
        let all = Outcome { succeeded: true, text, steps: [].into() };
        assert_eq!(own.link_and_run(&all, main, &[]), format!("13050 {release} {release}"));
    }

    // NVIDIA's archive is shipped as it is.
    let runtime = std::fs::read(newer_runtime.join("libcudart_static.a")).unwrap();
    let unpacked = |piece| miniz_oxide::inflate::decompress_to_vec_zlib(&std::fs::read(piece).unwrap()).ok();
    let small = |piece: &&std::path::PathBuf| piece.metadata().unwrap().len() < runtime.len() as u64 / 2;
    assert!(
        files_in(&newer.path("cuda-prepared/pieces"))
            .iter()
            .filter(small)
            .any(|piece| unpacked(piece).as_ref() == Some(&runtime))
    );
}

#[test]
#[ignore = "slow"]
fn dynamic_parallelism_the_driver_and_a_whole_archive_link() {
    let source = "#include <cuda.h>\n__global__ void child() {} __global__ void parent() { child<<<1, 1>>>(); }
        extern \"C\" int f() { if (volatile bool never = false) parent<<<1, 1>>>(); int version = 0; cuDriverGetVersion(&version); return version; }";
    let author = Project::with_library("flags = '-rdc=true'\nlink = 'cuda'\nwhole-archive = true", &[("k.cu", source)]);
    author.prepare();
    let user = crate::driver::fake(&without_compilers(&author));
    assert_eq!(user.link_and_run(&user.build(), &printing("f"), &[]), "13090");
    let build = user.with("CXXSTDLIB_STATIC", "1").build();
    assert_eq!(user.link_and_run(&build, &printing("f"), &[]), "13090");
    assert!(!user.needed().contains("libstdc++"));
}

#[test]
fn what_a_machine_lacks_is_named_before_the_link_or_else_compiled_for() {
    let author = Project::with_library("", &[("k.cu", LAUNCHER)]);
    author.prepare();
    let (user, path) = (without_compilers(&author), author.configurations().remove(0));
    user.with("TARGET", "aarch64-unknown-linux-gnu").fails(&["none is prepared for aarch64-unknown-linux-gnu"]);
    user.with("RUSTC_LINKER", "/bin/true").fails(&["there is no libstdc++.so.6 to link"]);

    user.with("CXXFLAGS", "-O2 -march=nocona -pipe -isystem /opt/include -Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3")
        .build();
    user.with("CXXFLAGS", "-D_GLIBCXX_USE_CXX11_ABI=0").fails(&["the options of CXXFLAGS", "CXX11_ABI"]);

    let intact = std::fs::read(&path).unwrap();
    for (index, version, parts) in [
        (0, "GLIBCXX_3.4.99", ["libstdc++ with GLIBCXX_3.4.99", "libstdc++.so.6"]),
        (1, "GLIBC_2.99", ["glibc 2.99", "libc.so.6"]),
    ] {
        edit_json(&path, |json| {
            let need = &mut json["product"]["library"]["host"]["shipped"]["needs"][index];
            need["version"] = version.into();
            need["symbols"].as_array_mut().unwrap().push("of_the_future".into());
        });
        user.fails(&[parts[0], &format!("{} has no `of_the_future`", parts[1]), "cannot find nvcc"]);
        author.check_prepared().success();
        assert_has(&author.cleaned().build().warnings(), &["compiling the library `k`, because", parts[0]]);
        std::fs::write(&path, &intact).unwrap();
    }
}

#[test]
fn a_toolkits_library_must_be_of_the_same_major_release() {
    let author = Project::with_library(
        "link = 'cufake'",
        &[("k.cu", "extern \"C\" int cufake(); extern \"C\" int f() { return cufake(); }")],
    );
    let library = |folder: &str, major: u32, function: &str| {
        author.write(format!("../{folder}/fake.c"), format!("int {function}() {{ return {major}; }}"));
        let script = format!(
            "cc -shared -fPIC fake.c -o libcufake.so.{major} -Wl,-soname,libcufake.so.{major}; ln -s libcufake.so.* libcufake.so"
        );
        run(Command::new("sh").args(["-c", &script]).current_dir(author.beside(folder)));
        author.beside(folder)
    };
    let [same, other, older] =
        [library("same", 13, "cufake"), library("other", 12, "cufake"), library("older", 13, "earlier")];
    author.with("LIBRARY_PATH", &same).prepare();
    let user = without_compilers(&author);
    user.with("LIBRARY_PATH", &other).fails(&["it needs libcufake.so.13", "LIBRARY_PATH"]);
    user.with("LIBRARY_PATH", older).fails(&["libcufake.so.13 has no `cufake`"]);

    let user = user.with("LD_LIBRARY_PATH", format!("{}:{}", other.display(), same.display()));
    assert_eq!(user.link_and_run(&user.build(), &printing("f"), &[&format!("-L{}", other.display())]), "13");
}

#[test]
fn what_is_prepared_is_for_any_processor_and_follows_the_assemblers_files() {
    let source = "#if defined(__AVX2__) || !defined(__OPTIMIZE__)\n#error\n#endif\nasm(\".section .rodata\\n.incbin \\\"table.bin\\\"\\n.text\");";
    let author =
        Project::with_library("sources = [{ file = 'k.cpp', kind = 'cpp' }]", &[("k.cpp", source), ("table.bin", "1")]);
    author.with("CXXFLAGS", "-march=native -O0").with("OPT_LEVEL", "0").prepare();
    author.check_prepared().success();
    author.write("table.bin", "2");
    assert_has(&author.check_prepared().text, &["table.bin has changed"]);
}

#[test]
fn a_library_on_a_shared_runtime_gets_only_its_signatures() {
    let author = Project::with_library("cudart = 'shared'", &[("k.cu", LAUNCHER)]);
    author.prepare();
    author.check_prepared().success();
    let user = without_compilers(&author);
    user.fails(&["it has only signatures, because its `cudart` is not `static`"]);
    assert_eq!(user.with("DOCS_RS", "1").build().warnings(), "");
    assert_eq!(user.library("k").functions[0].name, "launch");
}
