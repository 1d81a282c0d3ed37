//! Lets a toolkit work with a glibc that is newer than it.
//!
//! glibc 2.41 added `sinpi` and `cospi`, and 2.42 `rsqrt`. It declares them `noexcept`, older CUDA headers do not, and the
//! compiler refuses the pair. Declaring them first as glibc does, in a system header, makes both acceptable. No
//! definition changes, so neither does the code.

use memchr::memmem;

const FUNCTIONS: [&str; 3] = ["rsqrt", "sinpi", "cospi"];

/// The functions that CUDA and the C library declare differently in one text.
#[derive(Default)]
pub struct Clashes {
    functions: Vec<Function>,
}

struct Function {
    name: String,
    /// The type of its parameter and result.
    ty: &'static str,
}

impl Clashes {
    pub fn in_text(text: &[u8]) -> Self {
        let mut functions = Vec::new();
        for stem in FUNCTIONS {
            let uses: Vec<_> =
                memmem::find_iter(text, stem).filter(|&at| at > 0 && text[at - 1].is_ascii_whitespace()).collect();
            for (suffix, ty) in [("", "double"), ("f", "float")] {
                let name = format!("{stem}{suffix}");
                let mut endings = uses.iter().filter_map(|&at| after_parameter(&text[at..], &name, ty));
                let is_noexcept = |ending: &[u8]| ending.starts_with(b"noexcept") || ending.starts_with(b"throw");
                if endings.next().is_some_and(|first| first.starts_with(b";")) && endings.any(is_noexcept) {
                    functions.push(Function { name, ty });
                }
            }
        }
        Self { functions }
    }

    /// The C++ that must come before all else, in a system header.
    pub fn declarations(&self) -> Option<String> {
        let declare = |Function { name, ty }: &Function| format!("extern \"C\" {ty} {name}({ty}) noexcept(true);\n");
        let declarations: String = self.functions.iter().map(declare).collect();
        // 541 is "allowing all exceptions is incompatible with previous function".
        (!declarations.is_empty()).then(|| format!("#pragma nv_diag_suppress 541\n{declarations}"))
    }

    /// What to tell the user.
    pub fn note(&self, toolkit: cuda_image::Version) -> Option<String> {
        let name = &self.functions.first()?.name;
        Some(format!(
            "CUDA {toolkit} is older than this glibc, and declares `{name}` differently, so plain nvcc fails here; this \
             build works around that, and a newer toolkit (13.5 is known to) needs no workaround"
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
