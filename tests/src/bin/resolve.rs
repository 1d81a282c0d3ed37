//! Prints what `Build::resolve` says, as JSON. Usage: `resolve [DEFAULT_ARCHS]`.

fn main() {
    let mut build = cuda_build::Build::new();
    if let Some(list) = std::env::args().nth(1) {
        build.default_archs(list);
    }
    let resolved = build.resolve();
    let archs: Vec<_> = resolved.archs().iter().map(ToString::to_string).collect();
    let toolkit = resolved.toolkit().map(|toolkit| {
        serde_json::json!({
            "version": toolkit.version().to_string(),
            "nvcc": toolkit.nvcc(),
            "include_folders": toolkit.include_folders(),
            "library_folder": toolkit.library_folder(),
        })
    });
    println!("{}", serde_json::json!({ "archs": archs.join(" "), "toolkit": toolkit }));
}
