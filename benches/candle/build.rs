#[path = "../candle_sources.rs"]
mod candle_sources;

use candle_sources::sources;
use std::path::Path;

fn main() {
    let folder = sources();
    println!("cargo::rustc-env=CANDLE_SOURCES={}", folder.display());
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    cuda_build::Build::new()
        .files(files.filter(|file| file.extension().is_some_and(|e| e == "cu") && !file.ends_with("mmvq_gguf.cu")))
        .archs("90")
        .flag("--expt-relaxed-constexpr")
        .flag("-std=c++17")
        .flag("-O3")
        .compile_each();
    list_handles(Path::new(&std::env::var("OUT_DIR").unwrap()));
}

/// Writes an array that names the handle of every kernel for sm_90, for the tests.
fn list_handles(out: &Path) {
    let mut code = String::new();
    for file in std::fs::read_dir(out).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()) {
        let Some(bundle) = file.strip_suffix(".manifest.json") else { continue };
        let manifest: serde_json::Value = serde_json::from_slice(&std::fs::read(out.join(&file)).unwrap()).unwrap();
        for kernel in manifest["kernels"].as_array().unwrap() {
            if kernel["info"]["archs"].as_array().unwrap().contains(&"sm_90".into()) {
                let name = kernel["path"][0].as_str().unwrap();
                code += &format!("|ctx| {bundle}::{name}::get(ctx).map(|kernel| (*kernel).clone()),\n");
            }
        }
    }
    std::fs::write(out.join("handles.rs"), format!("[{code}]")).unwrap();
}
