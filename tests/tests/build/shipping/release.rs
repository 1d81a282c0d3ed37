//! An author's release and a user's build, through `cargo fatbin` and Cargo themselves.

use super::server::{Answer, Server};
use super::{cached, files_in};
use crate::K;
use crate::cargo::{ROOT, dependencies, target};
use crate::project::Project;
use cuda_tests::assert_has;

const LIBRARY: &str = "struct Shape { int rows; };\nstatic __global__ void k(int *p) { *p = 1; }
    extern \"C\" int rows(Shape shape, int *p) { if (p) k<<<1, 1>>>(p); return shape.rows + EXTRA; }";
const SCRIPT: &str = "fn main() {
    let extra = if cfg!(feature = \"more\") { \"1\" } else { \"0\" };
    cuda_build::Build::new().archs(\"80\").file(\"kernels/k.cu\").compile(\"k\");
    cuda_build::Build::new().archs(\"80\").file(\"kernels/ops.cu\").define(\"EXTRA\", extra).compile_static(\"ops\");
}";

#[test]
#[ignore = "slow"]
fn a_dependant_builds_is_checked_and_is_documented_with_no_toolkit() {
    let on_checkout = |features| {
        dependencies(&format!("path = '{ROOT}/cuda-rt'"), &format!("path = '{ROOT}/cuda-build', features = {features}"))
    };
    let manifest = |features| {
        format!("[package]\nname = 'released'\nedition = '2024'\n[features]\nmore = []\n{}", on_checkout(features))
    };
    let main = "fn main() {
        let _ = released::k::k::get(0);
        println!(\"gave {}\", unsafe { released::ops::raw::rows(released::ops::Shape { rows: 6 }, std::ptr::null_mut()) });
    }";
    let files = [
        ("released/Cargo.toml", &manifest("[]")[..]),
        ("released/build.rs", SCRIPT),
        ("released/kernels/k.cu", K),
        ("released/kernels/ops.cu", LIBRARY),
        ("released/src/lib.rs", "cuda_rt::include_fatbin!(pub mod k); cuda_rt::include_library!(pub mod ops);"),
        ("build.rs", "fn main() {}"),
        ("src/main.rs", main),
    ];
    let author = Project::package("dependant", "[dependencies]\nreleased.path = 'released'", &files);
    let server = Server::start(author.beside("dist"));
    let prepare = |more: &[&str]| {
        author
            .fatbin_command(&[&["prepare", "-p", "released", "--url", &server.url, "--out", "../dist"], more].concat())
    };
    assert_has(&prepare(&[]).text, &["--url needs cuda-build's feature `download`"]);
    let with_secret = author.fatbin_command(&["prepare", "--url", "https://me:secret@example.com", "--out", "x"]).text;
    assert!(with_secret.contains("would publish") && !with_secret.contains("secret"));
    author.write("released/Cargo.toml", manifest("['download']"));
    assert_has(
        &prepare(&[]).success().text,
        &["k, ops", "needs libstdc++ with GLIBCXX_3.4", "glibc 2.", "licence", "Upload the 4 pieces"],
    );
    assert_has(&prepare(&["--check", "--", "--features", "more"]).text, &["-DEXTRA=1"]);

    // With no network, and with a feature that is not prepared.
    server.answer(&[Answer::Status(404)]);
    let user = author.with_only_rust().with("CUDA_BUILD_CACHE", author.beside("user")).with("no_proxy", "127.0.0.1");
    user.with("DOCS_RS", "1").expect("doc --no-deps -p released -p dependant --features released/more", true);
    assert!(target().join("doc/released/ops/fn.rows.html").exists() && server.requests().is_empty());
    user.expect("check", true);
    assert_has(&user.expect("build", false), &["404", "cannot find nvcc"]);
    server.answer(&[]);
    assert_has(&user.expect("build --offline", false), &["the build is offline"]);
    assert_has(&user.expect("run", true), &["gave 6"]);
    assert_has(&user.expect("build -v", true), &["Fresh released"]);

    prepare(&["--", "--features", "more"]).success();
    assert_has(&prepare(&["--check", "--prune"]).text, &["which the crate does not build"]);
    let offline = user.with("CUDA_BUILD_CACHE", author.beside("offline"));
    server.answer(&[]);
    let listing = offline.fatbin_command(&["fetch", "--list", "--json"]).success().text;
    assert!(listing.contains(&server.url) && listing.contains("\"sha256\"") && server.requests().is_empty());
    offline.fatbin_command(&["fetch", "--out", "../mirror"]).success();
    assert_eq!(files_in(&author.beside("mirror")).len(), cached(&offline).len());
    assert_has(&offline.expect("run --offline --features released/more", true), &["gave 7"]);
    let mirrored = user.with("CUDA_BUILD_CACHE", "off").with("CUDA_BUILD_MIRROR", "../mirror");
    assert_has(&mirrored.expect("run --offline", true), &["gave 6"]);
}
