//! Paths, defines and files as people really write them.

use crate::project::Project;
use crate::tools::instructions;
use crate::{K, K_OF_N};
use cuda_tests::assert_has;

#[test]
fn any_character_in_a_path() {
    let plain = Project::new("", &[("k.cu", K)]);
    plain.build();
    for odd in ["a b,c", "$HOME `id`", "it's \"é日本\"", "#;(&=%@"] {
        let (source, header) = (format!("{odd}/k {odd}.cu"), format!("inc {odd}/n.h"));
        let keys = format!("file = {source:?}\ninclude = {:?}", format!("inc {odd}"));
        let project = Project::in_folder(
            odd,
            &keys,
            &[(&source, &format!("#include <n.h>\n{K_OF_N}")), (&header, "#define N 1")],
        );
        std::fs::create_dir(project.beside(&format!("tmp {odd}"))).unwrap();
        let project = project
            .with("TMPDIR", project.beside(&format!("tmp {odd}")))
            .with("CUDA_BUILD_CACHE", project.beside(&format!("cache {odd}")));
        let outcome = project.build();
        assert!(project.fatbin() == plain.fatbin(), "{odd}");
        assert!(outcome.directives("rerun-if-changed").contains(&project.path(&header).to_str().unwrap()), "{odd}");
    }
}

#[test]
fn a_line_end_in_a_path_cannot_speak_to_cargo() {
    let name = "k\ncargo::rustc-cfg=owned\n.cu";
    let project = Project::new(&format!("file = {name:?}"), &[(name, K)]);
    let outcome = project.outcome(project.build_command().env("CARGO_CFG_TARGET_ARCH", "x86_64"));
    assert_has(&outcome.directives("error").concat(), &["line break"]);
    assert!(outcome.directives("rustc-cfg").is_empty());
}

#[test]
fn a_define_reaches_the_preprocessor_unchanged() {
    let keys = r#"define = { LIST = "1,2", TEXT = '"a,$HOME `id` \"é\"\n"', 'TWICE(x)' = "2 * (x)", ON = true, OFF = false }
        flags = ['-DPAIR=Pair<int,char>', '-D', 'SPACED=unsigned int']"#;
    let source = r#"template <class, class> struct Pair {}; PAIR pair; SPACED spaced; constexpr int list[] = {LIST};
        constexpr bool same(const char *a, const char *b) { return *a == *b && (!*a || same(a + 1, b + 1)); }
        static_assert(list[1] == 2 && TWICE(2) == 4 && ON == 1 && same(TEXT, "a,$HOME `id` \"é\"\n"), "");
        #ifndef OFF
        __global__ void k() {}
        #endif"#;
    let project = Project::new(keys, &[("k.cu", source)]);
    project.build();
    assert_eq!(project.handles(), ["k()"]);
    project.declare(r#"define = { A = "1\n#error injected" }"#);
    project.fails(&["the value of the macro `A` has a line break"]);
}

#[test]
fn ndebug_is_defined_in_time() {
    let project = Project::new(
        "define = { NDEBUG = true }",
        &[("k.cu", "#include <cassert>\n__global__ void k(int *p) { assert(*p); }")],
    );
    project.build();
    project.nvcc("-fatbin -arch=sm_80 -DNDEBUG k.cu -o stock.fatbin");
    assert_eq!(instructions(&project.fatbin_path()), instructions(&project.path("stock.fatbin")));
    assert!(!project.ptx().contains("__assertfail"));
}

#[test]
fn crlf_a_bom_and_other_letters_change_nothing() {
    let from_windows = |text: &[u8], comment: &str| {
        format!("\u{feff}{comment} é日本 {}", String::from_utf8_lossy(text)).replace('\n', "\r\n")
    };
    let project = Project::new("", &[("k.cu", &format!("#include \"n.h\"\n{K_OF_N}")), ("n.h", "#define N \\\n 1\n")]);
    project.nvcc("-ptx -arch=compute_80 k.cu");
    for (file, others) in [("k.cu", &[("n.h", "//"), ("Cargo.toml", "#")][..]), ("k.ptx", &[])] {
        project.declare(&format!("file = '{file}'"));
        project.write(file, [b"//\n", &std::fs::read(project.path(file)).unwrap()[..]].concat());
        let clean = project.uncached();
        for (name, comment) in others.iter().chain([&(file, "//")]) {
            let line_end = if *name == file { &b""[..] } else { b"\n" };
            project
                .write(name, from_windows(&[line_end, &std::fs::read(project.path(name)).unwrap()].concat(), comment));
        }
        assert!(project.uncached() == clean, "{file}");
    }
    project.write("k.ptx", b"\xFF\xFE/\0/\0");
    project.fails(&["k.ptx is UTF-16", "save it as UTF-8"]);
}

#[test]
#[ignore = "slow"]
fn the_bytes_are_the_same_in_any_folder() {
    let source = "#include <cassert>\nstatic __device__ int counter;
        namespace { __global__ void anonymous(int *p) { assert(*p); *p = counter++; } }
        static __global__ void hidden(int *p) { *p = __LINE__ + __FILE__[*p]; }
        static void *keep[] __attribute__((used)) = {(void *)anonymous, (void *)hidden};";
    for keys in ["file = 'a/k.cu'", "files = '*/k.cu'", "files = '*/k.cu'\nlto = true"] {
        let [one, other] = ["one", "quite/another"].map(|folder| {
            let project = Project::in_folder(folder, "", &[("a/k.cu", source), ("b/k.cu", source)]);
            project.declare(&keys.replace("'a/", &format!("'{}/a/", project.root.display())));
            assert_eq!(project.build().warnings(), "");
            (project.fatbin(), project.handles())
        });
        assert!(one == other, "{keys}");
        assert_eq!(one.1.len(), if keys.starts_with("files") { 4 } else { 2 }, "{:?}", one.1);
    }
}

#[test]
fn line_information_names_the_real_file() {
    let project = Project::in_folder("my crate", "flags = '-lineinfo'", &[("k.cu", K)]);
    project.build_correctly();
    let cubin = crate::tools::run(
        crate::tools::cuobjdump().args(["-xelf", "all"]).arg(project.fatbin_path()).current_dir(&project.root),
    );
    let cubin = std::fs::read(project.path(cubin.split_whitespace().last().unwrap())).unwrap();
    assert_has(&String::from_utf8_lossy(&cubin), &[project.root.to_str().unwrap(), "k.cu"]);
}
