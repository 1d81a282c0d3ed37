//! Compiles the examples in the manual, those of the macros, and those in the manual of each earlier release.

macro_rules! pages {
    ($($name:ident $path:literal)*) => {$(
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme "../../README.md"
    architecture "../../docs/architecture.md"
    build_scripts "../../docs/build-scripts.md"
    cache "../../docs/cache.md"
    configuration "../../docs/configuration.md"
    families "../../docs/families.md"
    safe_calls "../../docs/safe-calls.md"
    host_libraries "../../docs/host-libraries.md"
    image_selection "../../docs/image-selection.md"
    launching "../../docs/launching.md"
    linking "../../docs/linking.md"
    migrating "../../docs/migrating.md"
    shipping "../../docs/shipping.md"
    types "../../docs/types.md"
}

pages! {
    cuda_kernel_example "../../cuda-rt/src/cuda_kernel.md"
    include_fatbin_example "../../cuda-rt/src/include_fatbin.md"
    cuda_library_example "../../cuda-rt/src/cuda_library.md"
    include_library_example "../../cuda-rt/src/include_library.md"
}

pages! {
    release_1_readme "../fixtures/release-1/manual/readme.md"
    release_1_configuration "../fixtures/release-1/manual/configuration.md"
    release_1_image_selection "../fixtures/release-1/manual/image-selection.md"
    release_1_launching "../fixtures/release-1/manual/launching.md"
    release_1_linking "../fixtures/release-1/manual/linking.md"
    release_1_migrating "../fixtures/release-1/manual/migrating.md"
    release_1_shipping "../fixtures/release-1/manual/shipping.md"
}
