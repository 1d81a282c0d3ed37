//! Compiles the examples in the manual.

macro_rules! pages {
    ($($name:ident $path:literal)*) => {$(
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme "../../README.md"
    configuration "../../docs/configuration.md"
    image_selection "../../docs/image-selection.md"
    launching "../../docs/launching.md"
    linking "../../docs/linking.md"
    migrating "../../docs/migrating.md"
    shipping "../../docs/shipping.md"
}
