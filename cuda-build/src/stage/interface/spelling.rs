//! Writes a type in C++ that comes after the source, so that the compiler can be asked about it.
//!
//! A spelling can fail, or lead to another type. The [probe](super::probe) tries several in turn, and believes one only
//! if the compiler gives back the tag that was meant.

use super::escapes::in_source;
use super::tokens::PREFIX;
use cuda_image::__private::split_outside_brackets;

const ANONYMOUS: &str = "(anonymous namespace)";

/// The C++ for a type, with its pointers, arrays and qualifiers taken off.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Spelling {
    /// The namespaces that it must stand in, down to the last anonymous one. That has no name to reach it by.
    namespaces: Vec<String>,
    text: String,
}

impl Spelling {
    /// The type with this demangled name. `keyword`, such as `struct`, finds it behind a function of the same name.
    pub fn by_name(keyword: &str, name: &str) -> Option<Self> {
        Self::around(name, |name| format!("{keyword} {name}"))
    }

    /// The type of a variable.
    pub fn of_variable(name: &str) -> Option<Self> {
        Self::around(name, |name| format!("decltype({name})"))
    }

    /// The type of a kernel's parameter. It fails for an overloaded kernel.
    pub fn of_parameter(kernel: &str, index: usize) -> Option<Self> {
        Self::around(kernel, |kernel| format!("{PREFIX}param<{index}, decltype(&{kernel})>::type"))
    }

    /// The type that this C++ stands for, at the end of the source.
    pub fn as_written(ty: &str) -> Self {
        Self { namespaces: Vec::new(), text: leaf(ty) }
    }

    /// The type of one of this type's fields. This also reaches types that have no name.
    pub fn of_field(&self, field: &str) -> Self {
        let text = leaf(&format!("decltype({}::{})", self.text, in_source(field)));
        Self { namespaces: self.namespaces.clone(), text }
    }

    fn around(name: &str, write_type: impl Fn(&str) -> String) -> Option<Self> {
        // The demangler's words for lambdas and unnamed types are not C++.
        if name.contains('{') {
            return None;
        }
        let name = in_source(name);
        let segments = split_outside_brackets(&name, "::");
        let last_anonymous = segments.iter().rposition(|segment| *segment == ANONYMOUS);
        let (namespaces, rest) = segments.split_at(last_anonymous.map_or(0, |last| last + 1));
        let root = if namespaces.is_empty() { "::" } else { "" };
        let path = format!("{root}{}", rest.join("::").replace(&format!("{ANONYMOUS}::"), ""));
        let namespaces = namespaces.iter().map(|namespace| namespace.replace(ANONYMOUS, "")).collect();
        Some(Self { namespaces, text: leaf(&write_type(&path)) })
    }

    /// C++ that gives the type the global name `alias`.
    pub fn typedef(&self, alias: &str) -> String {
        if self.namespaces.is_empty() {
            return format!("typedef {} {alias};", self.text);
        }
        let open: String = self.namespaces.iter().map(|namespace| format!("namespace {namespace} {{ ")).collect();
        let close = "}".repeat(self.namespaces.len());
        let named = self.namespaces.iter().filter(|namespace| !namespace.is_empty());
        let path: String = named.map(|namespace| format!("::{namespace}")).collect();
        format!("{open}typedef {} {alias}_; {close} typedef {path}::{alias}_ {alias};", self.text)
    }
}

/// The C++ that takes the pointers, arrays and qualifiers off `ty`.
fn leaf(ty: &str) -> String {
    format!("{PREFIX}leaf< {ty} >::type")
}
