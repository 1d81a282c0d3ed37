//! Lets a toolkit work with a glibc that is newer than it.
//!
//! glibc 2.41 added `sinpi` and `cospi`, and 2.42 `rsqrt`. It declares them `noexcept`, older CUDA headers do not, and the
//! compiler refuses the pair. Giving glibc's declarations another name leaves CUDA's alone, as with an older glibc.

use memchr::memmem;

const FUNCTIONS: [&str; 3] = ["rsqrt", "sinpi", "cospi"];
/// What goes before the name in glibc's declaration.
const RENAMED: &str = "__cuda_build_glibc_";

/// The functions that CUDA and the C library declare differently in one text.
pub struct Clashes {
    names: Vec<String>,
    /// Where the name of each of the C library's declarations starts.
    positions: Vec<usize>,
}

impl Clashes {
    pub fn in_text(text: &[u8]) -> Self {
        let mut clashes = Self { names: Vec::new(), positions: Vec::new() };
        for stem in FUNCTIONS {
            let starts_word = |at: &usize| *at > 0 && text[at - 1].is_ascii_whitespace();
            let uses: Vec<_> = memmem::find_iter(text, stem).filter(starts_word).collect();
            for (suffix, ty) in [("", "double"), ("f", "float")] {
                let name = format!("{stem}{suffix}");
                let mut declarations =
                    uses.iter().filter_map(|&at| Some((at, after_parameter(&text[at..], &name, ty)?)));
                if declarations.next().is_none_or(|(_, of_cuda)| !of_cuda.starts_with(b";")) {
                    continue;
                }
                let is_noexcept = |ending: &[u8]| ending.starts_with(b"noexcept") || ending.starts_with(b"throw");
                if let Some((at, _)) = declarations.find(|(_, ending)| is_noexcept(ending)) {
                    clashes.positions.push(at);
                    clashes.names.push(name);
                }
            }
        }
        clashes.positions.sort();
        clashes
    }

    /// Renames the declarations in the text that they were found in.
    pub fn rename(&self, text: &mut Vec<u8>) {
        for &at in self.positions.iter().rev() {
            text.splice(at..at, RENAMED.bytes());
        }
    }

    /// A `math.h` that does the same for a compile of the files themselves, if it is found before the real one.
    pub fn math_header(&self) -> Option<String> {
        // With parameters, the macros leave alone the names that glibc pastes together.
        let define: String = self.names.iter().map(|name| format!("#define {name}(x) {RENAMED}{name}(x)\n")).collect();
        let undefine: String = self.names.iter().map(|name| format!("#undef {name}\n")).collect();
        (!self.names.is_empty())
            .then(|| format!("#pragma GCC system_header\n{define}#include_next <math.h>\n{undefine}"))
    }

    /// What to tell the user.
    pub fn note(&self, toolkit: cuda_image::Version) -> Option<String> {
        let name = self.names.first()?;
        Some(format!(
            "CUDA {toolkit} is older than this glibc, and declares `{name}` differently, so plain nvcc fails here; this \
             build works around that, and CUDA 13.5 does not need it"
        ))
    }
}

/// What follows `name(ty ...)`, if `text` starts with that.
fn after_parameter<'a>(text: &'a [u8], name: &str, ty: &str) -> Option<&'a [u8]> {
    let inside = text.strip_prefix(name.as_bytes())?.trim_ascii_start().strip_prefix(b"(")?;
    let parameter = inside.trim_ascii_start().strip_prefix(ty.as_bytes())?;
    let mut rest = parameter[memchr::memchr(b')', parameter)? + 1..].trim_ascii_start();
    // A macro from a system header has line markers around it.
    while rest.starts_with(b"#") {
        rest = rest[memchr::memchr(b'\n', rest)?..].trim_ascii_start();
    }
    Some(rest)
}
