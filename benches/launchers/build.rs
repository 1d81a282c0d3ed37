#[path = "../candle_sources.rs"]
mod candle_sources;

use std::path::Path;
use std::{env, fs};

const QUANTISATIONS: [&str; 10] = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k"];
const OTHER_FILES: [&str; 6] =
    ["moe/moe_align", "moe/moe_gguf", "moe/moe_wmma", "moe/moe_wmma_gguf", "mmvq_gguf", "mmq_gguf/mmq_quantize"];

fn main() {
    let sources = candle_sources::sources();
    let instances = QUANTISATIONS.map(|name| format!("mmq_gguf/mmq_instance_{name}"));
    let files = OTHER_FILES.iter().copied().chain(instances.iter().map(String::as_str));
    cuda_build::Build::new()
        .files(files.map(|file| sources.join(format!("{file}.cu"))))
        .archs("90")
        .flag("--expt-relaxed-constexpr")
        .flag("-std=c++17")
        .flag("-O3")
        .compile_static("launchers");

    // candle's own declarations, with the one line that has them checked.
    let declarations = fs::read_to_string(sources.join("ffi.rs")).unwrap();
    let checked = declarations.replacen("extern \"C\" {", "#[cuda_rt::cuda_library(\"launchers\")] extern \"C\" {", 1);
    assert_ne!(checked, declarations);
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("ffi.rs"), checked).unwrap();
}
