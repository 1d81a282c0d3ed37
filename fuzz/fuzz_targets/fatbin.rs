#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for found in cuda_image::find_fatbins(bytes).unwrap_or_default() {
        for entry in found.fatbin.entries() {
            // The run is capped at a few times this limit, so a reader that ignores it is caught.
            let data = entry.data_with_limit(16 << 20);
            assert!(data.map_or(0, |data| data.len()) <= bytes.len().max(16 << 20));
            let _ = (entry.identifier(), entry.options(), entry.image().to_string());
        }
    }
});
