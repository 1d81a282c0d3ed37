//! Finds the headers that a source may make the preprocessor look for.
//!
//! The preprocessor reports what it read, but not what it looked for in vain, only tested for, or skipped as a repeat. A
//! build does not need to know, as it runs the preprocessor anyway. Cargo and a prepared bundle do, so for them every
//! name in a directive counts, whether or not that directive is reached.

use memchr::{memchr_iter, memmem};
use std::collections::BTreeSet;

/// Text longer than this is not the name of a header.
const MAX_NAME_BYTES: usize = 255;

#[derive(Default, PartialEq, Debug)]
pub struct HeaderNames {
    /// From `#include`.
    pub included: BTreeSet<String>,
    /// From `#if` and `#elif`.
    pub tested: BTreeSet<String>,
    /// From `#define`.
    pub defined: BTreeSet<String>,
    /// Whether a macro gives `__has_include` its name, and so may put together one that is written nowhere.
    pub is_computed: bool,
    /// Whether a macro has `#` or `##`, with which it can make a name.
    pub has_pasting: bool,
}

impl HeaderNames {
    pub fn in_source(source: &[u8]) -> Self {
        let mut names = Self::default();
        let mut end = 0;
        for hash in memchr_iter(b'#', source) {
            if hash < end {
                continue;
            }
            let rest = source[hash + 1..].trim_ascii_start();
            let list = if rest.starts_with(b"include") || rest.starts_with(b"import") || rest.starts_with(b"embed") {
                &mut names.included
            } else if rest.starts_with(b"ifdef") || rest.starts_with(b"ifndef") {
                continue;
            } else if rest.starts_with(b"if") || rest.starts_with(b"elif") {
                &mut names.tested
            } else if rest.starts_with(b"define") {
                &mut names.defined
            } else {
                continue;
            };
            let line = logical_line(rest);
            end = source.len() - rest.len() + line.len();
            add_names(line, list);
            names.is_computed |= has_computed_test(line);
            names.has_pasting |= line.starts_with(b"define") && line.contains(&b'#');
        }
        names
    }

    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.included.iter().chain(&self.tested).chain(&self.defined)
    }
}

/// The line that `text` starts with, and those that a backslash joins to it.
fn logical_line(text: &[u8]) -> &[u8] {
    let is_end = |at: &usize| !text[..*at].ends_with(b"\\") && !text[..*at].ends_with(b"\\\r");
    &text[..memchr_iter(b'\n', text).find(is_end).unwrap_or(text.len())]
}

/// Adds what stands in quotes or angle brackets, and each bare word like `a/b.h`, which a macro may quote.
fn add_names(line: &[u8], names: &mut BTreeSet<String>) {
    if memchr::memchr3(b'"', b'<', b'.', line).is_none() {
        return;
    }
    let line = String::from_utf8_lossy(line);
    let quoted = line.split('"').skip(1).step_by(2);
    let bracketed = line.split('<').skip(1).filter_map(|rest| Some(rest.split_once('>')?.0));
    let literal = quoted.chain(bracketed).filter(|name| has_extension(name) || name.chars().all(is_in_path));
    let bare = line.split(|c| !is_in_path(c)).filter(|word| has_extension(word));
    for name in literal.chain(bare) {
        let is_plausible = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(['\n', '\0']);
        if is_plausible {
            names.insert(name.replace('\\', "/"));
        }
    }
}

fn is_in_path(c: char) -> bool {
    c.is_alphanumeric() || "_-+./".contains(c)
}

/// Whether a word ends like the name of a header or a source, as with `.h`, `.cuh` or `.inl`.
fn has_extension(word: &str) -> bool {
    let Some((_, extension)) = word.rsplit_once('.') else { return false };
    extension.starts_with(['h', 'c', 'i']) && extension.len() <= 3
}

/// Whether a directive may give `__has_include` something other than a literal name.
fn has_computed_test(line: &[u8]) -> bool {
    memmem::find_iter(line, b"__has_include").any(|at| {
        let after_name = line[at..].iter().position(|byte| !byte.is_ascii_alphabetic() && *byte != b'_');
        let rest = line[after_name.map_or(line.len(), |len| at + len)..].trim_ascii_start();
        match rest.strip_prefix(b"(") {
            Some(argument) => !matches!(argument.trim_ascii_start().first(), Some(b'"' | b'<')),
            // `#define HAS __has_include`, unless it is only asked whether the compiler has it.
            None => line.starts_with(b"define"),
        }
    })
}

#[test]
fn names_in_each_kind_of_directive() {
    let source = "#include \"a b.h\" // or x\n # if HAS(<vector>) \\\r\n || HAS(STR(sub/c.cuh))\n\
                  #define CFG \"d.h\"\n#define TEXT \"not a header\"\nint x = a < b; const char *e = \"e.h\";";
    let names = HeaderNames::in_source(source.as_bytes());
    assert!(names.included.contains("a b.h") && !names.is_computed);
    assert_eq!(Vec::from_iter(names.tested), ["sub/c.cuh", "vector"]);
    assert_eq!(Vec::from_iter(names.defined), ["d.h"]);
    for (line, is_computed) in [
        ("#define HAS(x) __has_include(x)", true),
        ("#if __has_include_next (CFG)", true),
        ("#if defined(__has_include) && __has_include( <a.h>)", false),
    ] {
        assert_eq!(HeaderNames::in_source(line.as_bytes()).is_computed, is_computed, "{line}");
    }
}
