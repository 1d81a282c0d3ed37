//! Changes that Cargo would miss by itself, and changes that are none.

use crate::cargo::on_this_checkout;
use crate::project::Project;
use crate::tools::run;
use crate::{K, K_OF_N};
use cuda_tests::assert_has;
use std::process::Command;

const PRINTS_KERNEL: &str =
    "fn main() { println!(\"kernel {}\", cuda_rt::include_fatbin!(\"k\").kernels()[0].name()); }";
const PRINTS_NUMBER: &str =
    "unsafe extern \"C\" { safe fn f() -> i32; } pub fn main() { println!(\"number {}\", f()); }";

fn package(name: &str, keys: &str, files: &[(&str, &str)]) -> Project {
    Project::package(name, &format!("{}[package.metadata.cuda.k]\narchs = '80'\n{keys}", on_this_checkout()), files)
}

#[test]
#[ignore = "slow"]
fn a_file_that_only_the_assembler_reads() {
    let source = "#define WORD \"bin\"\nasm(\".section .rodata\\ndata: .inc\" WORD \" \\\"data/byte\\\"\\n.text\");
        extern const char data[] asm(\"data\");\nextern \"C\" int f() { return data[0]; }";
    for (kind, file) in [("cpp", "kernels/f.cpp"), ("cuda", "kernels/f.cu")] {
        let keys = format!("static = true\nsources = [{{ file = '{file}', kind = '{kind}' }}]");
        let project = package(&format!("assembled-{kind}"), &keys, &[("src/main.rs", PRINTS_NUMBER), (file, source)]);
        for (byte, number) in [("A", "number 65"), ("B", "number 66")] {
            project.write("data/byte", byte);
            assert_has(&project.expect("run", true), &[number]);
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_header_that_comes_with_an_older_time() {
    let files = [
        ("src/main.rs", PRINTS_KERNEL),
        ("kernels/k.cu", "#include \"name.h\"\n__global__ void NAME() {}"),
        ("kernels/name.h", "#define NAME old"),
    ];
    let project = package("copied", "file = 'kernels/k.cu'", &files);
    assert_has(&project.expect("run", true), &["kernel old"]);
    project.write("kernels/name.h", "#define NAME now");
    run(Command::new("touch").args(["-d", "2020-01-01", "kernels/name.h", "kernels"]).current_dir(&project.root));
    project.write("src/main.rs", PRINTS_KERNEL);
    assert_has(&project.expect("run", false), &["kernels/name.h has changed", "`touch`", "cargo clean -p copied"]);
    run(Command::new("touch").arg(project.path("kernels/name.h")));
    assert_has(&project.expect("run", true), &["kernel now"]);
}

#[test]
#[ignore = "slow"]
fn an_edit_with_an_older_time_is_noticed_in_a_crate_that_has_no_macro() {
    let source = |number: u32| format!("extern \"C\" int f() {{ return {number}; }}");
    let keys = "static = true\nsources = [{ file = 'kernels/f.cpp', kind = 'cpp' }]";
    let project = package("copied-plain", keys, &[("src/main.rs", PRINTS_NUMBER), ("kernels/f.cpp", &source(1))]);
    assert_has(&project.expect("run", true), &["number 1"]);
    project.write("kernels/f.cpp", source(2));
    run(Command::new("touch").args(["-d", "2020-01-01", "kernels/f.cpp", "kernels"]).current_dir(&project.root));
    project.write("src/main.rs", PRINTS_NUMBER);
    assert_has(&project.expect("run", true), &["number 2"]);
}

#[test]
#[ignore = "needs sccache on PATH"]
fn a_whole_archive_under_a_cache_of_rustc() {
    let keys = "static = true\nwhole-archive = true\nsources = [{ file = 'kernels/f.cpp', kind = 'cpp' }]";
    let files = [("src/lib.rs", PRINTS_NUMBER), ("src/main.rs", "fn main() { wrapped::main() }")];
    let project = package("wrapped", keys, &files);
    let project =
        project.with("SCCACHE_DIR", project.beside("sccache")).with("SCCACHE_SERVER_UDS", project.beside("socket"));
    let project = project.with("RUSTC_WRAPPER", "sccache").with("SCCACHE_IDLE_TIMEOUT", "60");
    for number in [1, 2] {
        project.write("kernels/f.cpp", format!("extern \"C\" int f() {{ return {number}; }}"));
        assert_has(&project.expect("run", true), &[&format!("number {number}")]);
    }
    run(project.command("sccache").arg("--stop-server"));
}

#[test]
fn a_variable_that_only_a_script_around_nvcc_reads() {
    let project = Project::new("", &[("k.cu", K_OF_N)]);
    let project = project.with("NVCC", project.script("shim/nvcc", "exec \"$REAL\" -DN=${MY_N:-1} \"$@\""));
    assert!(project.build().directives("rerun-if-env-changed").contains(&"MY_N"));
    project.with("MY_N", "77").build();
    assert_has(&project.ptx(), &[" 77;"]);
}

#[test]
#[ignore = "slow"]
fn a_link_that_the_script_makes_anew_does_not_rerun_it() {
    let script = r#"fn main() {
        let link = std::path::Path::new(&std::env::var("OUT_DIR").unwrap()).join("crate");
        let _ = std::fs::remove_file(&link);
        std::os::unix::fs::symlink(std::env::current_dir().unwrap().join("kernels"), &link).unwrap();
        cuda_build::Build::new().archs("80").include(link.parent().unwrap()).file("kernels/k.cu").compile("k");
    }"#;
    let files = [
        ("build.rs", script),
        ("src/main.rs", PRINTS_KERNEL),
        ("kernels/k.cu", "#include <crate/name.h>\n__global__ void NAME() {}"),
    ];
    let project = Project::package("relinked", &on_this_checkout(), &files);
    for name in ["one", "two"] {
        project.write("kernels/name.h", format!("#define NAME {name}"));
        assert_has(&project.expect("run", true), &[&format!("kernel {name}")]);
        assert_has(&project.expect("build -v", true), &["Fresh relinked"]);
    }
}

#[test]
fn no_link_in_the_output_folder_leads_nowhere() {
    let project = Project::new("include = 'later'", &[("k.cu", K)]);
    std::fs::create_dir(&project.out).unwrap();
    project.build();
    assert_eq!(run(Command::new("find").arg(&project.out).args(["-xtype", "l"])), "");
}
