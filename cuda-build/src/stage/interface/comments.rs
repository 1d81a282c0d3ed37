//! Finds where each kernel is written, and reads its documentation comment there.

use crate::stage::preprocess::Unit;
use crate::toolkit::line_markers::{self, Position};
use cuda_image::__private::manifest::SourceNote;
use memchr::memmem;
use std::collections::HashMap;
use std::fs;

/// The most bytes of one comment that are kept.
const MAX_COMMENT: usize = 16 << 10;

/// The notes by the kernel's symbol.
pub fn source_notes(lowered: &str, unit: &Unit<'_>) -> HashMap<String, SourceNote> {
    let mut files: HashMap<String, Vec<String>> = HashMap::new();
    let mut notes: HashMap<String, SourceNote> = HashMap::new();
    for (symbol, Position { file, line }) in kernel_positions(lowered) {
        let Some(path) = unit.resolve(&file) else { continue };
        let lines = files.entry(file.clone()).or_insert_with(|| lines_of(&fs::read(&path).unwrap_or_default()));
        let comment = lines.get(..line).map(comment_of_last).unwrap_or_default();
        notes.insert(symbol.to_owned(), SourceNote { file: unit.portable_name(&file), line, comment });
    }
    notes
}

fn lines_of(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes);
    text.trim_start_matches('\u{feff}').lines().map(|line| line.trim().to_owned()).collect()
}

/// Each declaration of a kernel, and then its definition. Both have the place of the definition.
pub(super) fn kernel_positions(lowered: &str) -> impl Iterator<Item = (&str, Position)> {
    memmem::find_iter(lowered.as_bytes(), b"__global__ ").filter_map(|at| {
        let head = lowered[at..].lines().next()?;
        let (symbol, _) = head.split_once(" void ")?.1.split_once('(')?;
        Some((symbol, line_markers::position_at_end(&lowered.as_bytes()[..at])?))
    })
}

/// The `///` or `/** */` comment of the kernel whose name is in the last of `lines`.
fn comment_of_last(lines: &[String]) -> String {
    let Some((own, above)) = lines.split_last() else { return String::new() };
    if let Some((comment, _)) = own.strip_prefix("/** ").and_then(|rest| rest.split_once("*/")) {
        return comment.trim().to_owned();
    }
    let declaration_len = above.iter().rev().take_while(|line| is_of_declaration(line)).count();
    let lines = &above[..above.len() - declaration_len];
    let comment = match lines.last() {
        Some(last) if last.ends_with("*/") && !last.starts_with("//") => block_comment(lines),
        _ => line_comments(lines),
    };
    let comment = comment.join("\n");
    let kept = comment.char_indices().find(|(at, _)| *at >= MAX_COMMENT).map_or(comment.len(), |(at, _)| at);
    comment[..kept].trim().to_owned()
}

fn is_of_declaration(line: &str) -> bool {
    let starts = ["template", "extern", "static", "requires", "typename", "class", "void", "__", "[["];
    let is_comment = line.starts_with("/*") || line.starts_with('*') || line.ends_with("*/");
    let code = line.split("//").next().unwrap_or_default().trim_end();
    let closes_earlier_line = code.matches(')').count() > code.matches('(').count();
    let is_part = starts.iter().any(|word| code.starts_with(word)) || code.ends_with([',', '>']) || closes_earlier_line;
    is_part && !is_comment && !code.contains([';', '{', '}', '#'])
}

fn line_comments(lines: &[String]) -> Vec<&str> {
    let texts = lines.iter().rev().map_while(|line| line.strip_prefix("///").filter(|text| !text.starts_with('/')));
    let mut texts: Vec<_> = texts.map(str::trim).collect();
    texts.reverse();
    texts
}

fn block_comment(lines: &[String]) -> Vec<&str> {
    let Some(first) = lines.iter().rposition(|line| line.contains("/*")) else { return Vec::new() };
    // A row of stars is a banner.
    let Some(opening) = lines[first].strip_prefix("/**").filter(|text| !text.starts_with(['*', '/'])) else {
        return Vec::new();
    };
    let texts = std::iter::once(opening).chain(lines[first + 1..].iter().map(String::as_str));
    texts.map(|text| text.trim_end_matches("*/").trim_start_matches('*').trim()).collect()
}

#[test]
fn only_a_documentation_comment_right_above_counts() {
    for (above, comment) in [
        ("\u{feff}/// One.\r\n///\r\n/// Two.\r\n", "One.\n\nTwo."),
        ("/** One,\n * two.\n */\ntemplate <class T,\n  int N>\n__global__ void\n", "One,\ntwo."),
        ("/** One. */\n", "One."),
        ("// Plain.\n", ""),
        ("/* Plain. */\n", ""),
        ("/*********/\n", ""),
        ("/// Of another.\nstatic int x;\n", ""),
        ("/// Of another.\nMAKE_KERNEL(a)\n", ""),
        ("/// Of another.\n__device__ int f() { return 1; } // quick\n", ""),
        ("/// One.\n__global__ void __launch_bounds__(128,\n 2)\n", "One."),
        ("/// Of another.\n/** One. */ ", "One."),
        ("/// Far away.\n\n", ""),
    ] {
        assert_eq!(comment_of_last(&lines_of(format!("{above}k() {{}}").as_bytes())), comment, "{above}");
    }
}
