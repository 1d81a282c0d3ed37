//! The lexer for preprocessed C++ and for lowered C, neither of which has comments.

use memchr::memmem;
use std::io::BufRead;
use std::ops::Range;

/// The most letters between a raw string's quote and its parenthesis.
const MAX_DELIMITER: usize = 16;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    /// A name, a keyword or a number.
    Word,
    /// A string or a character.
    Literal,
    /// A whole line that starts with `#`.
    Directive,
    /// Any other single character.
    Mark,
}

/// The kind and the place of each token of any bytes.
pub struct Spans<'a> {
    text: &'a [u8],
    at: usize,
}

/// The tokens of a text.
pub struct Tokens<'a> {
    text: &'a str,
    spans: Spans<'a>,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

impl<'a> Spans<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }
}

impl Iterator for Spans<'_> {
    type Item = (Kind, Range<usize>);

    fn next(&mut self) -> Option<Self::Item> {
        // Build scripts are not optimised, and these texts have megabytes, so the loops of this file are plain ones.
        while self.at < self.text.len() && matches!(self.text[self.at], b' ' | b'\t'..=b'\r') {
            self.at += 1;
        }
        let (start, rest) = (self.at, &self.text[self.at..]);
        let (kind, len) = match *rest.first()? {
            b'#' => (Kind::Directive, memchr::memchr(b'\n', rest).unwrap_or(rest.len())),
            b'"' | b'\'' => (Kind::Literal, literal_len(rest)),
            first if is_word_byte(first) => word_or_raw_string(rest),
            _ => (Kind::Mark, 1),
        };
        self.at += len;
        Some((kind, start..self.at))
    }
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, spans: Spans::new(text.as_bytes()) }
    }

    /// Passes over all that follows an opening bracket, up to and with the one that closes it.
    pub fn skip_group(&mut self) {
        let mut depth = 1;
        while depth > 0
            && let Some((_, span)) = self.spans.next()
        {
            match self.spans.text[span.start] {
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth -= 1,
                _ => {}
            }
        }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        // No token ends within a character, as all the bytes outside ASCII belong to words.
        let (kind, span) = self.spans.next()?;
        Some(Token { kind, text: &self.text[span] })
    }
}

/// Whether a token is a name, a keyword or a number.
pub fn is_word(token: &str) -> bool {
    token.bytes().next().is_some_and(is_word_byte)
}

/// Each line that starts with `#` after any spaces, from there on, with its position.
pub fn directives(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    // The standard library's search is optimised even in a build script, which makes it ten times as quick as any other.
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            rest.skip_until(b'#').ok().filter(|_| !rest.is_empty())?;
            let at = text.len() - rest.len() - 1;
            let mut indent = at;
            while indent > 0 && text[indent - 1] == b' ' {
                indent -= 1;
            }
            if indent == 0 || text[indent - 1] == b'\n' {
                let len = 1 + rest.skip_until(b'\n').ok()?;
                let line = &text[at..at + len];
                return Some((at, line.strip_suffix(b"\n").unwrap_or(line)));
            }
        }
    })
}

/// Everything that may be a raw string. It takes a small part of the time that the tokens would.
pub fn raw_strings(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    memmem::find_iter(text, b"R\"").filter_map(|at| Some(&text[at + 1..][..raw_string_len(&text[at + 1..])?]))
}

fn is_word_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'\\' | 128..)
}

fn word_or_raw_string(text: &[u8]) -> (Kind, usize) {
    let is_number = text[0].is_ascii_digit();
    let mut len = 1;
    while len < text.len() && (is_word_byte(text[len]) || (is_number && text[len] == b'\'')) {
        len += 1;
    }
    if len < text.len()
        && text[len] == b'"'
        && matches!(&text[..len], b"R" | b"LR" | b"uR" | b"UR" | b"u8R")
        && let Some(string_len) = raw_string_len(&text[len..])
    {
        return (Kind::Literal, len + string_len);
    }
    (Kind::Word, len)
}

/// `text` starts at the opening quote. One that is not closed takes it all.
fn raw_string_len(text: &[u8]) -> Option<usize> {
    let open = text.iter().take(MAX_DELIMITER + 2).position(|&byte| byte == b'(')?;
    let closing = [b")", &text[1..open], b"\""].concat();
    Some(memmem::find(text, &closing).map_or(text.len(), |at| at + closing.len()))
}

/// `text` starts at the opening quote. One that is not closed ends with its line.
fn literal_len(text: &[u8]) -> usize {
    let mut len = 1;
    while len < text.len() && text[len] != text[0] && text[len] != b'\n' {
        len += if text[len] == b'\\' { 2 } else { 1 };
    }
    text.len().min(len + 1)
}

#[test]
fn literals_and_directives_are_one_token_each() {
    let text = "{ '}' \"\\\"}\" 1'0\n #pragma }\n u8R\"x(})\")x\" é[ \"#\"";
    let expected = ["{", "'}'", "\"\\\"}\"", "1'0", "#pragma }", "u8R\"x(})\")x\"", "é", "[", "\"#\""];
    assert_eq!(Vec::from_iter(Tokens::new(text).map(|token| token.text)), expected);
    assert_eq!(Vec::from_iter(directives(text.as_bytes())), [(17, &b"#pragma }"[..])]);
}
