//! What a mangled name says: the C++ name, and the parameters' types.

use super::{Scalar, Type};
use crate::MAX_TYPE_DEPTH;
use cpp_demangle::{DemangleNodeType, DemangleOptions, DemangleWrite, ParseOptions, Symbol};
use std::fmt;

/// Substitutions let a short symbol expand exponentially.
const MAX_DEMANGLED_BYTES: usize = 1 << 16;

/// A symbol in C++'s notation.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Demangled {
    /// The qualified name, with template arguments.
    pub name: String,
    /// The parameters' types, if the symbol records them.
    pub params: Option<Vec<String>>,
}

impl fmt::Display for Demangled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.params.as_ref().map_or(Ok(()), |params| write!(f, "({})", params.join(", ")))
    }
}

struct Capped(String);

impl DemangleWrite for Capped {
    fn push_demangle_node(&mut self, _: DemangleNodeType) {}
    fn pop_demangle_node(&mut self) {}

    fn write_string(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_DEMANGLED_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

/// Demangles `symbol`. One that is not mangled is its own name.
pub fn demangle(symbol: &str) -> Demangled {
    let Demangled { name, params } = demangle_in_full(symbol);
    if name == without_static_prefix(symbol) {
        return Demangled { name, params };
    }
    let params = params.map(|params| params.iter().map(|param| without_hidden_namespaces(param)).collect());
    Demangled { name: without_hidden_namespaces(&name), params }
}

/// Like [`demangle`], but keeps the anonymous namespaces and those of a library's version.
pub fn demangle_in_full(symbol: &str) -> Demangled {
    let symbol = without_static_prefix(symbol);
    let text = Some(symbol).filter(|symbol| symbol.starts_with("_Z")).and_then(|symbol| {
        let depth = 4 * MAX_TYPE_DEPTH as u32;
        let parsed = Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(depth)).ok()?;
        let options = DemangleOptions::new().no_return_type().recursion_limit(depth);
        let mut text = Capped(String::new());
        parsed.structured_demangle(&mut text, &options).ok()?;
        // nvcc puts what has internal linkage in a namespace that is named after the file.
        let public =
            text.0.strip_prefix("_INTERNAL_").and_then(|rest| rest.split_once("::")).map_or(&text.0[..], |p| p.1);
        Some(public.replace(" >", ">"))
    });
    let Some(text) = text else { return Demangled { name: symbol.to_owned(), params: None } };
    let mut depth = 0;
    let open = text.ends_with(')').then(|| {
        text.rfind(|c| {
            depth += i32::from(c == ')') - i32::from(c == '(');
            depth == 0
        })
    });
    match open.flatten() {
        Some(open) => {
            let params = split_outside_brackets(&text[open + 1..text.len() - 1], ",");
            let params = params.into_iter().filter(|param| !param.is_empty()).map(str::to_owned).collect();
            Demangled { name: text[..open].to_owned(), params: Some(params) }
        }
        None => Demangled { name: text, params: None },
    }
}

/// Drops the namespaces that nobody writes: anonymous ones, and the inline ones in which libraries record their version.
/// Thrust's and CUB's also list the architectures, so they would make a crate's API depend on the build.
pub(super) fn without_hidden_namespaces(name: &str) -> String {
    let is_version = |segment: &str| {
        let prefixes = ["THRUST_", "CUB_", "_V_", "__cxx", "__version_bump_ver", "__v", "__"];
        let mut tags = prefixes.iter().filter_map(|prefix| segment.strip_suffix("::")?.strip_prefix(prefix));
        tags.any(|tag| {
            tag.starts_with(|c: char| c.is_ascii_digit()) && tag.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        })
    };
    name.replace("(anonymous namespace)::", "").split_inclusive("::").filter(|segment| !is_version(segment)).collect()
}

/// A tool's message, with its symbols demangled.
pub fn demangle_words(text: &str) -> String {
    let ends = [' ', '\'', '"', '\n'];
    let word = |word: &str| {
        let (symbol, end) = word.split_at(word.trim_end_matches(ends).len());
        format!("{}{end}", demangle(symbol))
    };
    text.split_inclusive(ends).map(word).collect()
}

/// In relocatable code, nvcc renames a `static` to `__nv_static_<length>_<module of that length>_<symbol>`.
fn without_static_prefix(symbol: &str) -> &str {
    let strip = || {
        let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.get(length.parse::<usize>().ok()?..)?.strip_prefix('_')
    };
    strip().unwrap_or(symbol)
}

/// Splits at each `separator` that is outside all brackets, and trims the parts.
pub fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut depth, mut start) = (Vec::new(), 0, 0);
    for (at, c) in text.char_indices() {
        match c {
            '<' | '(' | '[' | '{' => depth += 1,
            '>' | ')' | ']' | '}' => depth -= 1,
            _ if depth == 0 && at >= start && text[at..].starts_with(separator) => {
                parts.push(text[start..at].trim());
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(text[start..].trim());
    parts
}

/// A type as the demangler prints it, such as `float const*` or `int (*) [64]`.
///
/// `long` is 64 bits wide. Any other name becomes a [`Type::Named`] of size 0, since a symbol has no layouts.
pub fn parse_type(text: &str) -> Type {
    parse_within(text, MAX_TYPE_DEPTH).0
}

/// The type, and whether it is `const`.
fn parse_within(text: &str, depth: usize) -> (Type, bool) {
    let text = text.trim();
    let Some(depth) = depth.checked_sub(1) else { return (Type::Void, false) };
    if let Some(rest) = text.strip_suffix(" const") {
        return (parse_within(rest, depth).0, true);
    }
    if let Some(rest) = text.strip_suffix(" volatile").or(text.strip_suffix(" restrict")) {
        return parse_within(rest, depth);
    }
    if let Some(rest) = text.strip_suffix(['*', '&']) {
        let (pointee, constant) = parse_within(rest, depth);
        return (pointee.pointer(constant), false);
    }
    let mut element = text;
    let mut lengths = Vec::new();
    while let Some((rest, len)) = element.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) {
        match len.parse() {
            Ok(len) if lengths.len() < depth => lengths.push(len),
            _ => return (Type::Void, false),
        }
        element = rest.trim_end();
    }
    if lengths.is_empty() {
        return (leaf(text), false);
    }
    let pointee = element.strip_suffix("(*)").or(element.strip_suffix("(&)"));
    let (element, constant) = parse_within(pointee.unwrap_or(element), depth - lengths.len());
    let array = lengths.into_iter().fold(element, |element, len| Type::Array(Box::new(element), len));
    if pointee.is_some() { (array.pointer(constant), false) } else { (array, constant) }
}

fn leaf(name: &str) -> Type {
    Type::Scalar(match name {
        "void" => return Type::Void,
        "bool" => Scalar::Bool,
        "char" | "signed char" => Scalar::I8,
        "unsigned char" | "char8_t" => Scalar::U8,
        "short" => Scalar::I16,
        "unsigned short" | "char16_t" => Scalar::U16,
        "int" | "wchar_t" => Scalar::I32,
        "unsigned int" | "char32_t" => Scalar::U32,
        "long" | "long long" => Scalar::I64,
        "unsigned long" | "unsigned long long" => Scalar::U64,
        "__int128" => Scalar::I128,
        "unsigned __int128" => Scalar::U128,
        "float" => Scalar::F32,
        "double" => Scalar::F64,
        "__half" => Scalar::F16,
        "__nv_bfloat16" => Scalar::Bf16,
        "__nv_fp8_e4m3" => Scalar::F8E4M3,
        "__nv_fp8_e5m2" => Scalar::F8E5M2,
        _ => return Type::named(name, 0, 1),
    })
}
