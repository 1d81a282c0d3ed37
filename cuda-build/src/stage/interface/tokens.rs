//! Splits lowered C into tokens, and has the helpers that work on slices of them.
//!
//! The text comes in, and its top-level statements go out. Function bodies and preprocessor lines are dropped.

/// The start of every name that the probe's questions declare.
pub const PREFIX: &str = "__cuda_probe_";

/// One declaration, without its `;`.
pub struct Statement<'a> {
    pub tokens: Vec<&'a str>,
    /// Whether a function's body followed.
    pub has_body: bool,
}

pub fn is_word(token: &str) -> bool {
    token.bytes().next().is_some_and(is_word_byte)
}

fn is_word_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 128..)
}

/// The top-level statements of `text`. Each string or character literal becomes the token `""`.
pub fn statements(text: &str) -> Vec<Statement<'_>> {
    let bytes = text.as_bytes();
    let mut statements = Vec::new();
    let mut tokens = Vec::new();
    let mut at = 0;
    let mut brace_depth = 0usize;
    let mut in_body = false;
    while at < bytes.len() {
        let start = at;
        let first = bytes[at];
        at += 1;
        match first {
            b'#' => at = memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |len| at + len),
            b'"' | b'\'' => {
                at = literal_end(bytes, start);
                if !in_body {
                    tokens.push("\"\"");
                }
            }
            b'{' if brace_depth == 0 && tokens.last() == Some(&")") => {
                brace_depth = 1;
                in_body = true;
            }
            b'{' if in_body => brace_depth += 1,
            b'}' if in_body => {
                brace_depth -= 1;
                if brace_depth == 0 {
                    statements.push(Statement { tokens: std::mem::take(&mut tokens), has_body: true });
                    in_body = false;
                }
            }
            b';' if brace_depth == 0 => {
                statements.push(Statement { tokens: std::mem::take(&mut tokens), has_body: false })
            }
            _ if in_body || first.is_ascii_whitespace() => {}
            _ => {
                while is_word_byte(first) && at < bytes.len() && is_word_byte(bytes[at]) {
                    at += 1;
                }
                if first == b'{' {
                    brace_depth += 1;
                } else if first == b'}' {
                    brace_depth = brace_depth.saturating_sub(1);
                }
                tokens.extend(text.get(start..at));
            }
        }
    }
    statements
}

/// The position after the literal whose opening quote is at `start`. One that is not closed ends with its line.
fn literal_end(bytes: &[u8], start: usize) -> usize {
    let quote = bytes[start];
    let mut at = start + 1;
    while at < bytes.len() && bytes[at] != quote && bytes[at] != b'\n' {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}

/// How a token changes the depth of brackets.
fn nesting(token: &str) -> isize {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// Tokens that start with a bracket, split at its partner.
pub struct Bracketed<'t, 'a> {
    pub inside: &'t [&'a str],
    pub after: &'t [&'a str],
}

/// Finds the partner of the bracket that `tokens` starts with.
pub fn bracketed<'t, 'a>(tokens: &'t [&'a str]) -> Option<Bracketed<'t, 'a>> {
    let mut depth = 0;
    let close = tokens.iter().position(|token| {
        depth += nesting(token);
        depth <= 0
    })?;
    Some(Bracketed { inside: tokens.get(1..close)?, after: &tokens[close + 1..] })
}

/// The non-empty parts between the `separator`s that are outside all brackets.
pub fn split<'t, 'a>(tokens: &'t [&'a str], separator: &str) -> Vec<&'t [&'a str]> {
    let mut depth = 0;
    let parts = tokens.split(|token| {
        depth += nesting(token);
        depth == 0 && *token == separator
    });
    parts.filter(|part| !part.is_empty()).collect()
}

/// The integer in a constant such as `(-5L)`, `((char)2)`, `0x10U`, or `(HIGH<<64 | LOW)` for one of 128 bits.
pub fn integer(tokens: &[&str]) -> Option<i128> {
    let Some(shift) = tokens.windows(4).position(|window| window == ["<", "<", "64", "|"]) else {
        return narrow_integer(tokens);
    };
    let high = narrow_integer(&tokens[..shift])?;
    let low = narrow_integer(&tokens[shift + 4..])?;
    Some(high << 64 | i128::from(low as u64))
}

fn narrow_integer(tokens: &[&str]) -> Option<i128> {
    let mut literals = tokens.iter().filter(|token| token.starts_with(|c: char| c.is_ascii_digit()));
    let first = literal_value(literals.next()?)?;
    let minus_signs = tokens.iter().filter(|token| **token == "-").count();
    match (minus_signs, literals.next()) {
        (0, None) => Some(first),
        (1, None) => Some(-first),
        // The lowest value of a type is written `-MAX - 1`.
        (2, Some(second)) => Some(-first - literal_value(second)?),
        _ => None,
    }
}

fn literal_value(literal: &str) -> Option<i128> {
    let digits = literal.trim_end_matches(['U', 'L', 'u', 'l']);
    let number = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    number.ok().map(i128::from)
}
