//! Compiles the examples in the manual, and those of the macros.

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
    debugging "../../docs/debugging.md"
    graphs "../../docs/graphs.md"
families "../../docs/families.md"
    safe_calls "../../docs/safe-calls.md"
    host_libraries "../../docs/host-libraries.md"
    image_selection "../../docs/image-selection.md"
    launching "../../docs/launching.md"
    linking "../../docs/linking.md"
    migrating "../../docs/migrating.md"
    runtimes "../../docs/runtimes.md"
    shipping "../../docs/shipping.md"
    types "../../docs/types.md"
}

pages! {
    cuda_kernel_example "../../cuda-rt/src/cuda_kernel.md"
    include_fatbin_example "../../cuda-rt/src/include_fatbin.md"
    cuda_library_example "../../cuda-rt/src/cuda_library.md"
    include_library_example "../../cuda-rt/src/include_library.md"
}
