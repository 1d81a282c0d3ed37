//! Splits lowered C into declarations, and has the helpers that work on slices of their tokens.

use crate::syntax::c::{Kind, Token, Tokens};

/// The start of every name that the probe's questions declare.
pub const PREFIX: &str = "__cuda_probe_";

/// One declaration, without its `;`.
pub struct Statement<'a> {
    pub tokens: Vec<&'a str>,
    /// Whether a function's body followed.
    pub has_body: bool,
}

/// The top-level statements of `text`, without bodies and directives. Each string or character becomes the token `""`.
pub fn statements(text: &str) -> Vec<Statement<'_>> {
    let mut source = Tokens::new(text);
    let mut statements = Vec::new();
    let mut tokens = Vec::new();
    let mut brace_depth = 0usize;
    while let Some(Token { kind, text }) = source.next() {
        match (kind, text) {
            (Kind::Directive, _) => {}
            (Kind::Literal, _) => tokens.push("\"\""),
            (_, "{") if brace_depth == 0 && tokens.last() == Some(&")") => {
                source.skip_group();
                statements.push(Statement { tokens: std::mem::take(&mut tokens), has_body: true });
            }
            (_, ";") if brace_depth == 0 => {
                statements.push(Statement { tokens: std::mem::take(&mut tokens), has_body: false })
            }
            _ => {
                brace_depth = (brace_depth + usize::from(text == "{")).saturating_sub(usize::from(text == "}"));
                tokens.push(text);
            }
        }
    }
    statements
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
