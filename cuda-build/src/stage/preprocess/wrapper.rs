//! Writes the two files that nvcc reads in the place of a user's source.
//!
//! One of them defines the *anchor*, an empty function. Private symbols get a hash of the first external definition in
//! their names or, without one, a random number. The anchor is that definition, whatever the source has.

use crate::base::env;
use crate::plan::{Define, Export, Input, InputKind, Instance, defines_header};
use crate::runner::cache::Key;
use cuda_image::Arch;
use std::collections::BTreeSet;
use std::fmt::Write;

/// What nvcc defines even in a source for the host alone. Headers such as Thrust's then take the compiler for nvcc.
const NVCC_MACROS: [&str; 9] = [
    "__NVCC__",
    "__NVCC_DIAG_PRAGMA_SUPPORT__",
    "__CUDA_ARCH_LIST__",
    "__CUDA_API_VER_MAJOR__",
    "__CUDA_API_VER_MINOR__",
    "__CUDACC_VER_MAJOR__",
    "__CUDACC_VER_MINOR__",
    "__CUDACC_VER_BUILD__",
    "__CUDACC_DEVICE_ATOMIC_BUILTINS__",
];

pub struct Wrapper {
    pub anchor: String,
    pub source: String,
    pub header: String,
}

impl Wrapper {
    pub fn for_bundle(input: &Input, include_lines: &str, archs: &BTreeSet<Arch>) -> Self {
        let anchor = anchor(Key::lasting("anchor").part(env::package()).part(input.name()));
        // Each function is declared first, so that no warning option objects to it.
        let mut source = format!("void {anchor}(); void {anchor}() {{}}\n{include_lines}");
        for instance @ Instance { cpp, .. } in &input.instances {
            let function = format!("void *{}()", instance_function(&anchor, instance));
            let definition = format!("{function}; {function} {{ return (void *)&{cpp}; }}");
            let _ = writeln!(source, "#line 1 \"{}\"\n{definition}", instance.origin());
        }
        source += &export_lines(input);
        Self { anchor, source, header: arch_list_directives(archs) + &defines_header(&input.flags.defines) }
    }

    /// The object is linked beside others, maybe of the same file or of another version of the package, so its anchor
    /// is another. It does not depend on the file's content, or an edit to host code would rename the kernels.
    pub fn for_library(input: &Input, include_lines: &str, archs: &BTreeSet<Arch>, library: &str) -> Self {
        let package = Key::lasting("library anchor").part(env::package()).part(env::package_version());
        // The variants of a file share one host code, so their private symbols must be the same.
        let options = if input.is_variant { Vec::new() } else { input.describe() };
        let anchor = anchor(package.part(library).part(input.name()).debug(options));

        // It is in the header, so that the host's pass and the device's both see it before any header of the user's.
        let function = match input.kind {
            InputKind::C => format!("void {anchor}(void)"),
            _ => format!("extern \"C\" void {anchor}()"),
        };
        let mut header = format!("{function}; {function} {{}}\n");
        if input.kind == InputKind::Cuda {
            // nvcc has the header read once more, with the C++ that it has generated.
            header = format!("#ifdef __CUDACC__\n{header}#endif\n") + &arch_list_directives(archs);
        } else {
            header.extend(NVCC_MACROS.map(|name| format!("#undef {name}\n")));
        }
        header += &defines_header(&input.flags.defines);

        let mut source = include_lines.to_owned();
        for instance @ Instance { cpp, .. } in &input.instances {
            let variable = instance_symbol(&anchor, instance);
            let _ = writeln!(source, "#line 1 \"{}\"\nauto {variable} = &{cpp};", instance.origin());
        }
        source += &export_lines(input);
        Self { anchor, source, header }
    }
}

/// Lines that leave in the text what each exported name expands to, and fail for one that the source lacks.
fn export_lines(input: &Input) -> String {
    let line = |export: &Export| format!("#line 1 \"{}\"\n{}\n", export.describe(), export.frame().join(&export.0));
    input.exports.iter().map(line).collect()
}

/// Directives that define these macros in nvcc's pass for the device, and in none of its passes for the host.
pub fn device_only(defines: &[Define]) -> String {
    if defines.is_empty() {
        return String::new();
    }
    format!("#if defined(__CUDACC__) && defined(__CUDA_ARCH__)\n{}#endif\n", defines_header(defines))
}

/// The function of a bundle's source that returns the address of an instance.
pub fn instance_function(anchor: &str, instance: &Instance) -> String {
    format!("{anchor}_{}", instance.id())
}

/// The variable of a library's object that holds the address of an instance.
pub fn instance_symbol(anchor: &str, instance: &Instance) -> String {
    // The name may have letters that an assembler does not take.
    format!("{anchor}_{}", &blake3::hash(instance.id().as_bytes()).to_hex()[..16])
}

fn anchor(key: Key) -> String {
    format!("__cuda_build_{}", &key.finish().to_hex()[..16])
}

/// Directives that set `__CUDA_ARCH_LIST__` as one nvcc call for all the architectures would.
fn arch_list_directives(archs: &BTreeSet<Arch>) -> String {
    let numbers: BTreeSet<_> = archs.iter().map(|arch| arch.number() * 10).collect();
    let arch_list = Vec::from_iter(numbers.iter().map(u32::to_string)).join(",");
    format!("#undef __CUDA_ARCH_LIST__\n#define __CUDA_ARCH_LIST__ {arch_list}\n")
}
