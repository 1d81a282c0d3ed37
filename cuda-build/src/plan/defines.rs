//! Checks the preprocessor macros that the options define or undefine.

use super::range::ArchLimit;
use crate::base::error::{Result, bail};
use crate::base::words::is_identifier;
use std::fmt::Write;

#[derive(Clone, PartialEq, Debug)]
pub struct Define {
    /// With its parameters, if it has any.
    pub name: String,
    /// `None` undefines it.
    pub value: Option<String>,
}

/// A macro that only the device code of some architectures has.
#[derive(Clone, Debug)]
pub struct ArchDefine {
    pub archs: ArchLimit,
    pub define: Define,
}

impl Define {
    pub fn new(name: &str, value: Option<&str>) -> Result<Self> {
        if !is_macro_name(name) {
            bail!("{name:?} cannot name a macro; pass the name and the value separately");
        }
        if value.is_some_and(|value| value.contains(['\n', '\r', '\0'])) {
            bail!("the value of the macro `{name}` has a line break or a NUL; write it on one line");
        }
        Ok(Self { name: name.to_owned(), value: value.map(str::to_owned) })
    }

    /// Its name without its parameters.
    pub fn identifier(&self) -> &str {
        self.name.split('(').next().unwrap_or(&self.name)
    }

    /// As prepared bundles store it.
    pub fn as_flag(&self) -> String {
        match &self.value {
            Some(value) => format!("-D{}={value}", self.name),
            None => format!("-U{}", self.name),
        }
    }

    /// The macros in the value of a `-D`. As with nvcc, `A=1,B=2` is two. A value that nvcc would tear apart, such as
    /// `pair<int,int>`, `1,2` or `float,half`, stays whole.
    pub fn parse_list(list: &str) -> Result<Vec<Self>> {
        let mut items: Vec<String> = Vec::new();
        for piece in split_at_outer_commas(list) {
            match items.last_mut() {
                Some(item) if continues(item, piece) => *item += &format!(",{piece}"),
                _ => items.push(piece.to_owned()),
            }
        }
        items.iter().map(|item| Self::parse(item)).collect()
    }

    /// One `NAME=value`, or a `NAME` that is defined as 1.
    fn parse(item: &str) -> Result<Self> {
        let item = item.replace("\\,", ",");
        let (name, value) = item.split_once('=').unwrap_or((&item, "1"));
        Self::new(name, Some(value))
    }
}

fn is_macro_name(name: &str) -> bool {
    let (identifier, params) = name.split_at(name.find('(').unwrap_or(name.len()));
    is_identifier(identifier) && params.chars().all(|c| c.is_alphanumeric() || "_,. ()".contains(c))
}

/// Whether the piece after a comma is more of the value in `item`, and not another macro.
fn continues(item: &str, piece: &str) -> bool {
    if let Some((name, value)) = piece.split_once('=') {
        return !is_macro_name(name) || value.starts_with('=');
    }
    let value = item.split_once('=').map_or("", |(_, value)| value);
    let is_in_template = value.replace("<<", "").matches('<').count() > value.matches('>').count();
    // Macros are written in capitals, and types are not.
    let is_list_of_types =
        value.starts_with(|c: char| c.is_alphabetic() || c == '_') && piece.contains(char::is_lowercase);
    !is_macro_name(piece) || is_in_template || is_list_of_types
}

/// Splits at each comma that is not escaped, in quotes or in round, square or curly brackets.
fn split_at_outer_commas(list: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut depth = 0usize;
    let mut quote = None;
    let mut chars = list.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => {
                // The escaped character means nothing here.
                chars.next();
            }
            _ if quote == Some(c) => quote = None,
            _ if quote.is_some() => {}
            '"' | '\'' => quote = Some(c),
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            ',' if depth == 0 => {
                pieces.push(&list[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    pieces.push(&list[start..]);
    pieces
}

/// The header that has the effect of these definitions, in their order.
pub fn header(defines: &[Define]) -> String {
    let mut header = String::new();
    for define @ Define { name, value } in defines {
        let _ = writeln!(header, "#undef {}", define.identifier());
        if let Some(value) = value {
            // The comment keeps a final backslash or an open comment from reaching into the next line.
            let _ = writeln!(header, "#define {name} {value} /**/");
        }
    }
    header
}

#[test]
fn a_comma_separates_macros_unless_it_is_in_a_value() {
    for (list, expected) in [
        ("A=1,B=2", "A 1; B 2"),
        ("A,B", "A 1; B 1"),
        ("A=1<<2,F(x,y)=x", "A 1<<2; F(x,y) x"),
        ("T=pair<int,X>,U=\"a,b\"", "T pair<int,X>; U \"a,b\""),
        ("L=1,2,N=3", "L 1,2; N 3"),
        ("T=uint8_t,half", "T uint8_t,half"),
        ("A=1<2,B=3>2,debug", "A 1<2; B 3>2; debug 1"),
        ("T=Three<A,B,C>,D", "T Three<A,B,C>; D 1"),
        ("V=a\\,b", "V a,b"),
    ] {
        let show = |define: Define| format!("{} {}", define.name, define.value.unwrap());
        assert_eq!(Vec::from_iter(Define::parse_list(list).unwrap().into_iter().map(show)).join("; "), expected);
    }
}
