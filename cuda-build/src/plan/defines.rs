//! Macros from the options, and the header that defines them.

use crate::error::{Result, bail};
use std::fmt::Write;

/// After a comma these are part of a value, as in `-DTYPES=int,float`. Defining one would break every header.
const KEYWORDS: &str = "auto bool char class const double false float int long nullptr short signed size_t struct true \
                        typename unsigned void";

#[derive(Clone, PartialEq, Debug)]
pub struct Define {
    /// With its parameters, if it has any.
    pub name: String,
    /// `None` undefines it.
    pub value: Option<String>,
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

    /// As prepared bundles store it.
    pub fn as_flag(&self) -> String {
        self.value.as_ref().map_or(format!("-U{}", self.name), |value| format!("-D{}={value}", self.name))
    }

    /// The macros in the value of a `-D`. As with nvcc, `A=1,B=2` is two. A value that nvcc would tear apart, such as
    /// `pair<int,int>` or `1,2`, stays whole.
    pub fn parse_list(list: &str) -> Result<Vec<Self>> {
        let name_of = |item: &&str| item.split('=').next().unwrap_or_default().to_owned();
        let is_macro = |name: String| is_macro_name(&name) && !super::options::is_one_of(KEYWORDS, &name);
        let mut items: Vec<String> = Vec::new();
        for piece in split_at_outer_commas(list) {
            match items.last_mut() {
                Some(item) if !is_macro(name_of(&piece)) => *item += &format!(",{piece}"),
                _ => items.push(piece.to_owned()),
            }
        }
        let define = |item: &String| {
            let item = item.replace("\\,", ",");
            let (name, value) = item.split_once('=').unwrap_or((&item, "1"));
            Self::new(name, Some(value))
        };
        items.iter().map(define).collect()
    }
}

fn is_macro_name(name: &str) -> bool {
    let (identifier, params) = name.split_at(name.find('(').unwrap_or(name.len()));
    super::is_identifier(identifier) && params.chars().all(|c| c.is_alphanumeric() || "_,. ()".contains(c))
}

/// Splits at each comma that is not escaped, in quotes or in brackets.
fn split_at_outer_commas(list: &str) -> Vec<&str> {
    // Unless they pair up, they are operators.
    let angles_are_brackets = list.matches('<').count() == list.matches('>').count();
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut depth = 0usize;
    let mut quote = None;
    let mut chars = list.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            _ if quote.is_some() => drop(quote.take_if(|open| *open == c)),
            '"' | '\'' => quote = Some(c),
            '<' | '>' if !angles_are_brackets => {}
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth = depth.saturating_sub(1),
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
    for Define { name, value } in defines {
        let _ = writeln!(header, "#undef {}", name.split('(').next().unwrap_or(name));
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
        ("T=int,float", "T int,float"),
        ("V=a\\,b", "V a,b"),
    ] {
        let show = |define: Define| format!("{} {}", define.name, define.value.unwrap());
        assert_eq!(Vec::from_iter(Define::parse_list(list).unwrap().into_iter().map(show)).join("; "), expected);
    }
}
