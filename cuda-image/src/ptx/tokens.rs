//! The tokenizer for PTX.
//!
//! [`Tokens`] takes PTX text and gives its words and punctuation marks one at a time, as slices of that text. It skips
//! white space, comments and strings.

use crate::bytes::BYTE_ORDER_MARK;
use crate::error::{Error, Result};

/// The token at the end of the text.
pub(super) const END: &str = "";

/// The words and marks of PTX.
#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    text: &'a [u8],
    position: usize,
}

impl<'a> Tokens<'a> {
    /// The tokens from the start of `text`.
    pub fn new(text: &'a [u8]) -> Self {
        Self { text: text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text), position: 0 }
    }

    /// The whole text, without its byte order mark.
    pub fn text(&self) -> &'a [u8] {
        self.text
    }

    /// The next word or punctuation mark, or [`END`].
    #[allow(clippy::should_implement_trait, reason = "the end is a token too")]
    pub fn next(&mut self) -> &'a str {
        loop {
            let rest = &self.text[self.position..];
            match rest {
                [] => return END,
                [b'/', b'/', ..] => self.position += enclosed_length(rest, b"//", b"\n"),
                [b'/', b'*', ..] => self.position += enclosed_length(rest, b"/*", b"*/"),
                [b'"', ..] => self.position += enclosed_length(rest, b"\"", b"\""),
                [byte, ..] if byte.is_ascii_whitespace() => self.position += 1,
                _ => {
                    let length = token_length(rest);
                    self.position += length;
                    return str::from_utf8(&rest[..length]).unwrap_or("?");
                }
            }
        }
    }

    /// Where the next token is in the [`text`](Self::text), with the parts that dots join to it, as in `ld.global.f32`.
    pub fn next_joined(&mut self) -> Option<std::ops::Range<usize>> {
        let first = self.next();
        let start = self.position - first.len();
        while self.position < self.text.len() && self.text[self.position] == b'.' && is_word_byte(self.text[start]) {
            self.position += token_length(&self.text[self.position..]);
        }
        (first != END).then_some(start..self.position)
    }

    /// Takes the next token only if it is `token`, and tells whether it was.
    pub fn eat(&mut self, token: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.next() == token;
        if found {
            *self = ahead;
        }
        found
    }

    /// Takes the next token, which must be `token`.
    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.next() != token {
            return Err(self.error(&format!("`{token}`")));
        }
        Ok(())
    }

    /// Takes the next token, which must be a decimal or hexadecimal number.
    pub fn number(&mut self) -> Result<u32> {
        let token = self.next().trim_end_matches('U');
        let number = match token.strip_prefix("0x") {
            Some(hexadecimal) => u32::from_str_radix(hexadecimal, 16),
            None => token.parse(),
        };
        number.map_err(|_| self.error("a number"))
    }

    /// Takes every token up to and including `last`, or up to the end of the text.
    pub fn skip_past(&mut self, last: &str) {
        loop {
            let token = self.next();
            if token == last || token == END {
                return;
            }
        }
    }

    /// Skips to what could end a statement or start a comment or string. Instructions and tables are most of a file.
    pub fn skip_operands(&mut self) {
        let rest = &self.text[self.position..];
        let end = rest.iter().position(|byte| matches!(byte, b';' | b'{' | b'}' | b'/' | b'"'));
        self.position += end.unwrap_or(rest.len());
    }

    /// The error for text that lacks what is `expected` at the current position.
    pub fn error(&self, expected: &str) -> Error {
        let line_ends = self.text[..self.position].iter().filter(|&&byte| byte == b'\n').count();
        let line = line_ends + 1;
        Error::at(self.position, format!("the PTX is truncated or damaged: expected {expected} in line {line}"))
    }
}

/// The length of the comment or string that starts `text`, with its delimiters. One that is never closed takes it all.
fn enclosed_length(text: &[u8], opening: &[u8], closing: &[u8]) -> usize {
    let inside = &text[opening.len()..];
    match inside.windows(closing.len()).position(|window| window == closing) {
        Some(inside_length) => opening.len() + inside_length + closing.len(),
        None => text.len(),
    }
}

/// The length of the word or punctuation mark that starts `text`, which must not be empty.
fn token_length(text: &[u8]) -> usize {
    let first = text[0];
    if !is_word_byte(first) {
        return 1;
    }
    let is_number = first.is_ascii_digit();
    let mut length = 1;
    while length < text.len() && is_word_byte(text[length]) {
        // A dot starts a new word, as in `.u64.ptr`, except within a number.
        if text[length] == b'.' && !is_number {
            break;
        }
        length += 1;
    }
    length
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.')
}
