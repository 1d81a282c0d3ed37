//! Lets a toolkit work with a glibc that is newer than it.
//!
//! glibc 2.41 added `sinpi` and `cospi`, and 2.42 `rsqrt`. It declares them `noexcept`, older CUDA headers do not, and the
//! compiler refuses the pair. Giving glibc's declarations another name leaves CUDA's alone, as with an older glibc.

use memchr::memmem;

const FUNCTIONS: [&str; 3] = ["rsqrt", "sinpi", "cospi"];
/// What goes before the name in glibc's declaration.
const RENAMED: &str = "__cuda_build_glibc_";

/// Renames the C library's declarations that clash with CUDA's in a preprocessed text, and gives the functions' names.
pub fn rename_clashes(text: &mut Vec<u8>) -> Vec<String> {
    let mut names = Vec::new();
    let mut positions = Vec::new();
    for stem in FUNCTIONS {
        let starts_word = |at: &usize| *at > 0 && text[at - 1].is_ascii_whitespace();
        let uses: Vec<_> = memmem::find_iter(text, stem).filter(starts_word).collect();
        for (suffix, ty) in [("", "double"), ("f", "float")] {
            let name = format!("{stem}{suffix}");
            if let Some(at) = clashing_declaration(text, &uses, &name, ty) {
                positions.push(at);
                names.push(name);
            }
        }
    }
    positions.sort();
    for at in positions.into_iter().rev() {
        text.splice(at..at, RENAMED.bytes());
    }
    names
}

/// Which of the positions `uses` has glibc's `noexcept` declaration of `name(ty)`, if CUDA's plain one comes first.
fn clashing_declaration(text: &[u8], uses: &[usize], name: &str, ty: &str) -> Option<usize> {
    let mut follows_cuda = false;
    for &at in uses {
        let Some(ending) = after_parameter(&text[at..], name, ty) else { continue };
        if !follows_cuda {
            if !ending.starts_with(b";") {
                return None;
            }
            follows_cuda = true;
        } else if ending.starts_with(b"noexcept") || ending.starts_with(b"throw") {
            return Some(at);
        }
    }
    None
}

/// A `math.h` that does the same for a compile of the files themselves, if it is found before the real one.
pub fn math_header(clashing: &[String]) -> Option<String> {
    // With parameters, the macros leave alone the names that glibc pastes together.
    let define: String = clashing.iter().map(|name| format!("#define {name}(x) {RENAMED}{name}(x)\n")).collect();
    let undefine: String = clashing.iter().map(|name| format!("#undef {name}\n")).collect();
    (!clashing.is_empty()).then(|| format!("#pragma GCC system_header\n{define}#include_next <math.h>\n{undefine}"))
}

/// What to tell the user.
pub fn note(clashing: &[String], toolkit: cuda_image::Version) -> Option<String> {
    let name = clashing.first()?;
    Some(format!(
        "CUDA {toolkit} is older than this glibc and declares `{name}` differently, so plain nvcc fails here; this build \
         works around that, which CUDA 13.5 does not need"
    ))
}

/// What follows `name(ty ...)`, if `text` starts with that.
fn after_parameter<'a>(text: &'a [u8], name: &str, ty: &str) -> Option<&'a [u8]> {
    let inside = text.strip_prefix(name.as_bytes())?.trim_ascii_start().strip_prefix(b"(")?;
    let parameter = inside.trim_ascii_start().strip_prefix(ty.as_bytes())?;
    let close = memchr::memchr(b')', parameter)?;
    let mut rest = parameter[close + 1..].trim_ascii_start();
    // A macro from a system header has line markers around it.
    while rest.starts_with(b"#") {
        rest = rest[memchr::memchr(b'\n', rest)?..].trim_ascii_start();
    }
    Some(rest)
}
