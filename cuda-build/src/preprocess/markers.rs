//! The line markers in preprocessed text. They name the same files as nvcc's depfile, whose escapes are ambiguous.

use std::collections::BTreeSet;

/// The quoted name in `# 1 "name" flags` or MSVC's `#line 1 "name"`, unescaped, if the line enters that file.
fn entered(line: &[u8]) -> Option<String> {
    let (msvc, rest) = match line.strip_prefix(b"#line 1 \"") {
        Some(rest) => (true, rest),
        None => (false, line.strip_prefix(b"# 1 \"")?),
    };
    let (mut name, mut bytes) = (Vec::new(), rest.iter().copied());
    loop {
        match bytes.next()? {
            b'"' => break,
            b'\\' => name.push(match bytes.next()? {
                b'n' => b'\n',
                b't' => b'\t',
                // clang writes bytes above 127 in octal.
                first @ b'0'..=b'3' => {
                    [first, bytes.next()?, bytes.next()?].iter().fold(0, |n, digit| n << 3 | digit & 7)
                }
                other => other,
            }),
            byte => name.push(byte),
        }
    }
    // Without the flag 1, the marker comes from a `#line` and names no real file.
    let is_entry = msvc || bytes.take(2).eq(*b" 1");
    let name = String::from_utf8_lossy(&name);
    (is_entry && !name.starts_with('<')).then(|| if msvc { name.replace('\\', "/") } else { name.into_owned() })
}

/// Every file that the preprocessor read, as it spelled the path.
pub fn included_files(text: &[u8]) -> BTreeSet<String> {
    let marker = |at: usize| {
        let line = &text[at..];
        let starts_line = text[..at].iter().rev().find(|byte| **byte != b' ').is_none_or(|byte| *byte == b'\n');
        entered(line.get(..memchr::memchr(b'\n', line).unwrap_or(line.len())).filter(|_| starts_line)?)
    };
    memchr::memchr_iter(b'#', text)
        .filter(|&at| at == 0 || matches!(text[at - 1], b'\n' | b' '))
        .filter_map(marker)
        .collect()
}

/// The names in `__has_include(...)`, which decide the result without being read.
pub fn probed_names(source: &[u8]) -> Vec<String> {
    let name = |at: usize| {
        let call = &source[at..source.len().min(at + 512)];
        let argument = call[memchr::memchr(b'(', call)? + 1..].trim_ascii_start();
        let name = argument.strip_prefix(b"<").or(argument.strip_prefix(b"\""))?;
        let name = str::from_utf8(&name[..memchr::memchr2(b'>', b'"', name)?]).ok()?;
        (!name.contains('\n')).then(|| name.to_owned())
    };
    memchr::memmem::find_iter(source, b"__has_include").filter_map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn markers_of_each_compiler() {
        let text = "# 1 \"unit.cu\"\n# 1 \"<built-in>\" 1\n# 1 \"a \\\"#$:\\\\.h\" 1 3 4\nint x; # 1 \"no.h\" 1\n\
                    # 1 \"fake.h\"\n# 1 \"\\303\\251.h\" 1\r\n  #line 1 \"C:\\\\a b\\\\w.h\"\r\n";
        assert_eq!(Vec::from_iter(included_files(text.as_bytes())), ["C:/a b/w.h", "a \"#$:\\.h", "é.h"]);
        assert_eq!(probed_names(b"#if __has_include( <a/b.h>) || __has_include(\"c.h\")"), ["a/b.h", "c.h"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_name_survives_escaping(name in "[ -;=-~é]{1,20}", noise in "[#\"\\\\ 01\n]{0,30}") {
            let escaped = name.replace('\\', "\\\\").replace('"', "\\\"");
            let text = format!("{noise}\n# 1 \"{escaped}\" 1\n{noise}");
            prop_assert!(included_files(text.as_bytes()).contains(&name));
        }
    }
}
