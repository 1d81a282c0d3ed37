//! Demangling, which turns a symbol back into the C++ that it was made from.
//!
//! [`demangle`] takes a symbol such as `_Z5scalePfi` and gives the name `scale` and the parameter types `float*` and
//! `int`, as text. It drops the prefixes and namespaces that nvcc and libraries add, which nobody writes.

use super::type_name::split_outside_brackets;
use crate::MAX_TYPE_DEPTH;
use cpp_demangle::{DemangleNodeType, DemangleOptions, DemangleWrite, ParseOptions, Symbol};
use std::fmt;

/// Substitutions let a short symbol expand exponentially.
const MAX_DEMANGLED_BYTES: usize = 1 << 16;
/// The demangler recurses several times for each level of a type.
const RECURSION_LIMIT: u32 = 4 * MAX_TYPE_DEPTH as u32;
/// How the inline namespaces in which libraries record their version start. A digit follows.
const VERSION_NAMESPACE_PREFIXES: [&str; 7] = ["THRUST_", "CUB_", "_V_", "__cxx", "__version_bump_ver", "__v", "__"];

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
        if let Some(params) = &self.params {
            write!(f, "({})", params.join(", "))?;
        }
        Ok(())
    }
}

/// Collects the demangler's output, and stops it beyond [`MAX_DEMANGLED_BYTES`].
struct BoundedWriter {
    text: String,
}

impl DemangleWrite for BoundedWriter {
    fn push_demangle_node(&mut self, _: DemangleNodeType) {}
    fn pop_demangle_node(&mut self) {}

    fn write_string(&mut self, text: &str) -> fmt::Result {
        self.text.push_str(text);
        if self.text.len() > MAX_DEMANGLED_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

/// Demangles `symbol`. One that is not mangled is its own name.
pub fn demangle(symbol: &str) -> Demangled {
    let mut demangled = demangle_in_full(symbol);
    let was_mangled = demangled.name != without_static_prefix(symbol);
    if !was_mangled {
        return demangled;
    }
    demangled.name = without_hidden_namespaces(&demangled.name);
    if let Some(params) = &mut demangled.params {
        for param in params {
            *param = without_hidden_namespaces(param);
        }
    }
    demangled
}

/// Like [`demangle`], but keeps the anonymous namespaces and those of a library's version.
pub fn demangle_in_full(symbol: &str) -> Demangled {
    let symbol = without_static_prefix(symbol);
    let Some(text) = demangled_text(symbol) else {
        return Demangled { name: symbol.to_owned(), params: None };
    };
    let Some(opening) = start_of_params(&text) else {
        return Demangled { name: text, params: None };
    };
    let inside_parentheses = &text[opening + 1..text.len() - 1];
    let mut params = Vec::new();
    for param in split_outside_brackets(inside_parentheses, ",") {
        if !param.is_empty() {
            params.push(param.to_owned());
        }
    }
    Demangled { name: text[..opening].to_owned(), params: Some(params) }
}

/// The name and parameters as one string, or `None` if `symbol` is not mangled or exceeds a limit.
fn demangled_text(symbol: &str) -> Option<String> {
    if !symbol.starts_with("_Z") {
        return None;
    }
    let parse_options = ParseOptions::default().recursion_limit(RECURSION_LIMIT);
    let parsed = Symbol::new_with_options(symbol, &parse_options).ok()?;

    let print_options = DemangleOptions::new().no_return_type().recursion_limit(RECURSION_LIMIT);
    let mut writer = BoundedWriter { text: String::new() };
    parsed.structured_demangle(&mut writer, &print_options).ok()?;
    Some(without_internal_namespace(&writer.text).replace(" >", ">"))
}

/// nvcc puts what has internal linkage in a namespace that is named after the file.
fn without_internal_namespace(name: &str) -> &str {
    if let Some(rest) = name.strip_prefix("_INTERNAL_")
        && let Some((_file, inner_name)) = rest.split_once("::")
    {
        return inner_name;
    }
    name
}

/// The index of the `(` that matches the `)` at the end of `text`, if it ends in one.
fn start_of_params(text: &str) -> Option<usize> {
    if !text.ends_with(')') {
        return None;
    }
    let mut depth = 0;
    for (index, character) in text.char_indices().rev() {
        match character {
            ')' => depth += 1,
            '(' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return Some(index);
        }
    }
    None
}

/// Drops the namespaces that nobody writes: anonymous ones, and the inline ones in which libraries record their
/// version. Thrust's and CUB's also list the architectures, so they would make a crate's API depend on the build.
pub fn without_hidden_namespaces(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    name.split_inclusive("::").filter(|segment| !is_version_namespace(segment)).collect()
}

/// Whether `segment` is like `THRUST_200500_800_NS::` or `__cxx11::`.
fn is_version_namespace(segment: &str) -> bool {
    let Some(namespace) = segment.strip_suffix("::") else {
        return false;
    };
    for prefix in VERSION_NAMESPACE_PREFIXES {
        if let Some(version) = namespace.strip_prefix(prefix)
            && version.starts_with(|first: char| first.is_ascii_digit())
            && version.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            return true;
        }
    }
    false
}

/// A tool's message, with its symbols demangled.
pub fn demangle_words(text: &str) -> String {
    const DELIMITERS: [char; 4] = [' ', '\'', '"', '\n'];

    let mut message = String::new();
    for word_and_delimiter in text.split_inclusive(DELIMITERS) {
        let word = word_and_delimiter.trim_end_matches(DELIMITERS);
        let delimiter = &word_and_delimiter[word.len()..];
        message.push_str(&demangle(word).to_string());
        message.push_str(delimiter);
    }
    message
}

/// The symbol that a `static` has in a whole program.
pub fn without_static_prefix(symbol: &str) -> &str {
    strip_static_prefix(symbol).unwrap_or(symbol)
}

/// In relocatable code, nvcc renames a `static` to `__nv_static_<length>_<module of that length>_<symbol>`.
fn strip_static_prefix(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("__nv_static_")?;
    let (module_length, rest) = rest.split_once('_')?;
    let module_length: usize = module_length.parse().ok()?;
    let after_module = rest.get(module_length..)?;
    after_module.strip_prefix('_')
}
