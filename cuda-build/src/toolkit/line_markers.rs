//! Reads and rewrites the line markers in preprocessed text.
//!
//! The markers name the same files as nvcc's depfile, whose escapes are ambiguous.

use crate::syntax::c::directives;
use std::collections::BTreeSet;
use std::io::BufRead;

/// It passes through a preprocessor that writes no markers.
const FILE_PRAGMA: &[u8] = b"#pragma cuda_build_file ";

/// Code of one file, up to the next that it includes or to its end.
pub struct Stretch<'a> {
    pub file: String,
    pub code: &'a [u8],
}

/// A line like `# 1 "name" flags`, or MSVC's `#line 1 "name"`.
struct Marker<'a> {
    /// What comes before the name.
    head: &'a [u8],
    /// Unescaped.
    name: String,
    /// What comes after it.
    tail: &'a [u8],
}

impl<'a> Marker<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let ([b'#', b' ', after @ ..] | [b'#', b'l', b'i', b'n', b'e', b' ', after @ ..]) = line else { return None };
        let digits = after.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let [b' ', b'"', quoted @ ..] = &after[digits..] else { return None };
        let head = &line[..line.len() - quoted.len() - 1];
        let mut name = Vec::new();
        let mut rest = quoted;
        rest.read_until(b'"', &mut name).ok()?;
        if name.pop()? != b'"' || name.contains(&b'\\') {
            (name, rest) = unescaped(quoted)?;
        }
        let name = String::from_utf8_lossy(&name).into_owned();
        let name = if head.starts_with(b"#line") { with_plain_separators(&name) } else { name };
        Some(Self { head, name, tail: rest })
    }

    /// Whether it enters a file. Without gcc's flag 1, it comes from a `#line` and names no real one.
    fn is_entry(&self) -> bool {
        (self.head == b"#line 1 " || self.tail.starts_with(b" 1")) && !self.name.starts_with('<')
    }
}

/// A line of a file.
pub struct Position {
    pub file: String,
    pub line: usize,
}

/// Where the last line of `text` came from.
pub fn position_at_end(text: &[u8]) -> Option<Position> {
    const MAX_DISTANCE: usize = 16;
    let lines_before = text.rsplit(|byte| *byte == b'\n').skip(1).take(MAX_DISTANCE);
    let (distance, marker) = lines_before.enumerate().find_map(|(at, line)| Some((at, Marker::parse(line)?)))?;
    let number = str::from_utf8(marker.head).ok()?.split(' ').nth(1)?.parse::<usize>().ok()?;
    Some(Position { file: marker.name, line: number.checked_add(distance)? })
}

/// The name that `quoted` starts with, and what follows its closing quote.
fn unescaped(quoted: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut name = Vec::new();
    let mut bytes = quoted.iter();
    loop {
        match *bytes.next()? {
            b'"' => return Some((name, bytes.as_slice())),
            b'\\' => name.push(unescape(&mut bytes)?),
            byte => name.push(byte),
        }
    }
}

/// Reads what follows a backslash, and gives the byte that it stands for.
fn unescape(bytes: &mut std::slice::Iter<'_, u8>) -> Option<u8> {
    match *bytes.next()? {
        b'n' => Some(b'\n'),
        b't' => Some(b'\t'),
        // clang writes bytes above 127 in octal.
        first @ b'0'..=b'3' => {
            let digits = [first, *bytes.next()?, *bytes.next()?];
            Some(digits.iter().fold(0, |value, digit| (value << 3) | (digit & 7)))
        }
        other => Some(other),
    }
}

/// A path of MSVC's as this machine writes it. Under Wine it has a drive that only the compiler knows.
fn with_plain_separators(path: &str) -> String {
    let has_drive = path.as_bytes().get(1) == Some(&b':');
    let path = if has_drive && !cfg!(windows) { &path[2..] } else { path };
    path.replace('\\', "/")
}

/// Every file that the preprocessor read, as it spelled the path.
pub fn included_files(text: &[u8]) -> BTreeSet<String> {
    let lines = directives(text).filter(|(_, line)| line.starts_with(b"# 1 ") || line.starts_with(b"#line 1 "));
    let markers = lines.filter_map(|(_, line)| Marker::parse(line));
    markers.filter(Marker::is_entry).map(|marker| marker.name).collect()
}

/// The text with each marker's name replaced by what `rename` gives for it, if anything.
pub fn rename_files(text: &[u8], rename: impl Fn(&str) -> Option<String>) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    let mut copied = 0;
    for (at, line) in directives(text) {
        let Some(Marker { head, name, tail }) = Marker::parse(line) else { continue };
        let Some(name) = rename(&name) else { continue };
        out.extend([&text[copied..at], head, quoted(&name).as_bytes(), tail].concat());
        copied = at + line.len();
    }
    out.extend_from_slice(&text[copied..]);
    out
}

/// Text that still has its macros' definitions, without the code of the files that `is_dropped` picks, and of
/// those that they include from the system's folders.
///
/// Its markers become plain `#line`s, which keep `__LINE__` right, and pragmas for [`by_file`].
pub fn keep_only_macros_of(text: &[u8], is_dropped: impl Fn(&str) -> bool) -> Vec<u8> {
    let mut out = Vec::new();
    // Where the code that is being kept began.
    let mut kept_from = Some(0);
    let mut last_kept = String::new();
    // Whether the current file is dropped, after the same for each that includes it.
    let mut nesting = vec![false];
    for (at, line) in directives(text) {
        if let [b'#', b'd', b'e', b'f', b'i', b'n', b'e', b' ', ..] | [b'#', b'u', b'n', b'd', b'e', b'f', b' ', ..] =
            line
        {
            if kept_from.is_none() {
                out.extend_from_slice(line);
                out.push(b'\n');
            }
        } else if let Some(Marker { head, name, tail }) = Marker::parse(line) {
            out.extend_from_slice(&text[kept_from.unwrap_or(at)..at]);
            let left = match tail {
                [b' ', b'1', ..] => 0,
                [b' ', b'2', ..] => 2,
                _ => 1,
            };
            nesting.truncate(nesting.len().saturating_sub(left));
            let is_left_out = (nesting.last() == Some(&true) && name.starts_with('/')) || is_dropped(&name);
            nesting.push(is_left_out);
            kept_from = (!is_left_out).then_some(at + line.len());
            if kept_from.is_some() {
                if name != last_kept {
                    out.extend([FILE_PRAGMA, quoted(&name).as_bytes(), b"\n"].concat());
                    last_kept = name;
                }
                out.extend([b"#line", head.strip_prefix(b"#line").unwrap_or(&head[1..])].concat());
            }
        }
    }
    out.extend_from_slice(&text[kept_from.unwrap_or(text.len())..]);
    out
}

/// The code of each file in what [`keep_only_macros_of`] gives, before or after its macros are expanded.
pub fn by_file(text: &[u8]) -> Vec<Stretch<'_>> {
    let starts = directives(text).filter_map(|(at, line)| {
        let (name, _) = unescaped(line.strip_prefix(FILE_PRAGMA)?.strip_prefix(b"\"")?)?;
        Some((at..at + line.len(), String::from_utf8_lossy(&name).into_owned()))
    });
    let mut starts = starts.peekable();
    let mut stretches = Vec::new();
    while let Some((pragma, file)) = starts.next() {
        let end = starts.peek().map_or(text.len(), |(next, _)| next.start);
        stretches.push(Stretch { file, code: text[pragma.end..end].trim_ascii() });
    }
    stretches.retain(|stretch| !stretch.code.is_empty());
    stretches
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// Removes the marker of the working folder, which gcc writes near the start when it is asked for debug information.
pub fn remove_working_folder(text: &mut Vec<u8>) {
    let is_folder = |line: &[u8]| Marker::parse(line).is_some_and(|marker| marker.name.ends_with("//"));
    let Some((at, line)) = directives(text).take(2).find(|(_, line)| is_folder(line)) else { return };
    text.drain(at..at + line.len());
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn markers_of_each_compiler() {
        let text = "# 1 \"unit.cu\"\n# 1 \"<built-in>\" 1\n# 1 \"a \\\"#$:\\\\.h\" 1 3 4\nint x; # 1 \"no.h\" 1\n\
                    # 1 \"fake.h\"\n# 1 \"\\303\\251.h\" 1\r\n  #line 1 \"C:\\\\a b\\\\w.h\"\r\n";
        let of_msvc = if cfg!(windows) { "C:/a b/w.h" } else { "/a b/w.h" };
        assert_eq!(Vec::from_iter(included_files(text.as_bytes())), [of_msvc, "a \"#$:\\.h", "é.h"]);
        let renamed = rename_files(text.as_bytes(), |name| (name == "é.h").then(|| "\"e\".h".to_owned()));
        assert_eq!(renamed, text.replace("\\303\\251", "\\\"e\\\"").as_bytes());
    }

    #[test]
    fn of_a_dropped_file_and_of_its_system_headers_only_the_macros_stay() {
        let text = "# 1 \"k.cu\"\na\n# 1 \"/cuda.h\" 1\nb\n# 1 \"/cmath\" 1 3\n#define C\nc\n# 2 \"/cuda.h\" 2\n\
                    # 1 \"own.h\" 1\nd\n# 3 \"/cuda.h\" 2\n# 2 \"k.cu\" 2\n# 1 \"/cutlass.h\" 1 3\ne\n";
        let kept = keep_only_macros_of(text.as_bytes(), |name| name == "/cuda.h");
        let code = |stretch: Stretch<'_>| format!("{}: {}", stretch.file, str::from_utf8(stretch.code).unwrap());
        let expected =
            ["k.cu: #line 1 \na\n#define C", "own.h: #line 1 \nd", "k.cu: #line 2", "/cutlass.h: #line 1 \ne"];
        assert_eq!(Vec::from_iter(by_file(&kept).into_iter().map(code)), expected);
    }

    proptest! {
        #![proptest_config(crate::base::seeded::config())]

        #[test]
        fn any_name_survives_escaping(name in "[ -;=-~é]{1,20}", noise in "[#\"\\\\ 01\n]{0,30}") {
            let escaped = name.replace('\\', "\\\\").replace('"', "\\\"");
            let text = format!("{noise}\n# 1 \"{escaped}\" 1\n{noise}");
            prop_assert!(included_files(text.as_bytes()).contains(&name));
        }
    }
}
