//! Looks for the attributes that make a kernel or a variable of the GPU's, in code whose macros are expanded.

use crate::syntax::c::{Kind, Spans};
use memchr::memmem;

/// The words whose parentheses hold no parameters.
const WITH_ARGUMENTS: [&[u8]; 6] = [b"__attribute__", b"__declspec", b"alignas", b"sizeof", b"decltype", b"__typeof__"];

/// The kernels and variables that some code may define. In any doubt, it is the later variant.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Marks {
    #[default]
    None,
    Plain,
    /// Any other code can add an instance.
    Template,
}

impl Marks {
    pub fn of(code: &[u8]) -> Self {
        let has = |end: usize, word: &str| memmem::find(start_of_declaration(&code[..end]), word.as_bytes()).is_some();
        let in_device_memory = attributes(code, "device").filter(|&end| !is_of_function(&code[end..]));
        let variables = in_device_memory.chain(attributes(code, "constant")).chain(attributes(code, "managed"));
        let definitions = variables.filter(|&end| !has(end, "extern __")).chain(attributes(code, "global"));
        definitions.map(|end| if has(end, "template") { Self::Template } else { Self::Plain }).max().unwrap_or_default()
    }
}

/// The end of `code`, from after the last declaration or body. Braces may also stand among a template's arguments.
fn start_of_declaration(code: &[u8]) -> &[u8] {
    let ends_another = |&at: &usize| match code[at] {
        b'}' => !matches!(code[at + 1..].trim_ascii_start(), [b'>' | b',' | b')', ..]),
        other => other == b';',
    };
    &code[(0..code.len()).rfind(ends_another).map_or(0, |at| at + 1)..]
}

/// The end of each `word` that stands by itself in a list, as in `((noinline, global))` or `(__global__)`.
fn attributes<'a>(code: &'a [u8], word: &'a str) -> impl Iterator<Item = usize> {
    let is_mark = |byte: &&u8| !byte.is_ascii_whitespace() && **byte != b'_';
    memmem::find_iter(code, word).filter_map(move |at| {
        let before = code[..at].iter().rfind(is_mark)?;
        let after = code[at + word.len()..].iter().find(is_mark)?;
        (b"(,:[".contains(before) && b"),]".contains(after)).then_some(at + word.len())
    })
}

/// Whether the declaration that goes on in `rest` has parameters before it has a value or an end.
fn is_of_function(rest: &[u8]) -> bool {
    let mut last: &[u8] = b"";
    let mut brackets = 0usize;
    let mut angles = 0usize;
    for (kind, span) in Spans::new(rest) {
        match (kind, &rest[span.clone()]) {
            (Kind::Word, b"operator") if brackets == 0 => return true,
            (Kind::Mark, b"(") if brackets == 0 && angles == 0 && !WITH_ARGUMENTS.contains(&last) => {
                // A variable may point to a function, or have its first value in parentheses.
                return !matches!(rest[span.end..].trim_ascii_start(), [b'*' | b'-' | b'0'..=b'9', ..]);
            }
            (Kind::Mark, b"(") => brackets += 1,
            (Kind::Mark, b")") => brackets = brackets.saturating_sub(1),
            (Kind::Mark, b"<") if brackets == 0 => angles += 1,
            (Kind::Mark, b">") if brackets == 0 => angles = angles.saturating_sub(1),
            (Kind::Mark, b";" | b"=" | b"{") if brackets == 0 => return false,
            _ => {}
        }
        last = &rest[span];
    }
    false
}

#[test]
fn kernels_and_variables_are_found_in_any_spelling() {
    for (code, expected) in [
        ("DEVICE __attribute__((always_inline)) Vec<size(1)> f(int global) { asm(\"ld.global.u32\"); }", Marks::None),
        ("DEVICE bool operator<(A, A); DEVICE decltype(a) g(); extern DEVICE int v;", Marks::None),
        ("template <class T> void f() {} __attribute__(( global )) void k() {}", Marks::Plain),
        ("__attribute__((noinline, global)) void k();", Marks::Plain),
        ("__declspec(__global__) void k();", Marks::Plain),
        ("extern \"C\" __attribute__((constant)) int v = 1;", Marks::Plain),
        ("DEVICE Vec<size(1)> v{1};", Marks::Plain),
        ("DEVICE decltype(f(1)) v[2];", Marks::Plain),
        ("DEVICE float (*op)(float);", Marks::Plain),
        ("DEVICE int v(1);", Marks::Plain),
        ("int a; template <int N = int{}> __attribute__((global)) void k() {}", Marks::Template),
        ("template <class T> DEVICE T counter;", Marks::Template),
    ] {
        assert_eq!(Marks::of(code.replace("DEVICE", "__attribute__((device))").as_bytes()), expected, "{code}");
    }
}
