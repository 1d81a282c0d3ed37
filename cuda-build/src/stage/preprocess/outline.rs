//! Tells when one architecture's text can declare nothing that another's does not, so that the compiler need not be asked.
//!
//! The user's own code comes in, with its macros expanded. Out goes an [`Outline`] of it. No signature and no layout is read
//! here: two outlines are only compared, and in any doubt they count as different.

use crate::runner::cache::Key;
use crate::syntax::c::{Token, Tokens};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// What `__global__` expands to.
pub const KERNEL_MARK: &str = "__attribute__((global))";
/// What `__device__`, `__constant__` and `__managed__` expand to.
const MEMORY_MARKS: [&str; 3] = ["__attribute__((device))", "__attribute__((constant))", "__attribute__((managed))"];
/// The words whose parentheses hold no parameters.
const ATTRIBUTE_WORDS: [&str; 6] = ["__attribute__", "alignas", "alignof", "sizeof", "decltype", "__declspec"];
/// What the head of a function can end in, unless a return type follows.
const LAST_OF_HEAD: [&str; 5] = ["(", "const", "volatile", "noexcept", "&"];
const TYPE_WORDS: [&str; 6] = ["struct", "class", "union", "enum", "typedef", "using"];
/// With these, a function's body or its mere presence can decide a type or a constant.
const DEDUCING_WORDS: [&str; 5] = ["auto", "decltype", "__decltype", "__typeof__", "typeof"];

/// Code without the bodies of its ordinary functions.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    /// A hash of all of the code.
    whole: String,
    /// A hash of all but the functions.
    declarations: String,
    /// The name of each kernel that is no template, by its namespaces and its head.
    kernels: BTreeMap<String, String>,
    /// How often the code has a word that can make a kernel, in an attribute of any spelling.
    kernel_marks: usize,
    /// Whether its functions can change what else it declares.
    depends_on_functions: bool,
}

impl Outline {
    pub fn read(code: &str) -> Self {
        let mut reader = Reader {
            tokens: Tokens::new(code),
            scopes: Vec::new(),
            declarations: Key::new("declarations"),
            kernels: BTreeMap::new(),
            depends_on_functions: false,
        };
        reader.read_all();
        Self {
            whole: blake3::hash(code.as_bytes()).to_string(),
            declarations: reader.declarations.finish().to_string(),
            kernels: reader.kernels,
            kernel_marks: Tokens::new(code).filter(|token| matches!(token.text, "global" | "__global__")).count(),
            depends_on_functions: reader.depends_on_functions,
        }
    }

    /// Whether it has every kernel of a text that says `__global__` this often, with the system's headers.
    ///
    /// Otherwise there is a template, whose instances any function can add to.
    pub fn accounts_for(&self, kernel_marks: usize) -> bool {
        self.kernels.len() == kernel_marks
    }

    /// The names of the kernels that it lacks, if that is all in which its declarations differ from those of `model`.
    pub fn lacking_of(&self, model: &Self) -> Option<BTreeSet<String>> {
        if self.whole == model.whole {
            return Some(BTreeSet::new());
        }
        let has_only_known_kernels = self.accounts_for(self.kernel_marks)
            && model.accounts_for(model.kernel_marks)
            && self.kernels.keys().all(|head| model.kernels.contains_key(head));
        let depends_on_functions = self.depends_on_functions || model.depends_on_functions;
        if !has_only_known_kernels || depends_on_functions || self.declarations != model.declarations {
            return None;
        }
        let lacking = model.kernels.iter().filter(|(head, _)| !self.kernels.contains_key(*head));
        let names: BTreeSet<_> = lacking.map(|(_, name)| name.clone()).collect();
        let is_overloaded = self.kernels.values().any(|name| names.contains(name));
        (!is_overloaded).then_some(names)
    }
}

struct Reader<'a> {
    tokens: Tokens<'a>,
    /// The heads of the open namespaces and `extern` blocks.
    scopes: Vec<String>,
    declarations: Key,
    kernels: BTreeMap<String, String>,
    depends_on_functions: bool,
}

impl<'a> Reader<'a> {
    fn read_all(&mut self) {
        let mut item = Item::default();
        while let Some(Token { text: token, .. }) = self.tokens.next() {
            match token {
                // A macro that defines a function is often followed by one.
                ";" if item.words.is_empty() => continue,
                "(" | "[" => item.push_group(token, self.tokens.rest_of_group()),
                "{" if item.opens_scope() => {
                    self.scopes.push(item.text());
                    self.declare(&std::mem::take(&mut item));
                }
                "{" => {
                    let body = self.tokens.rest_of_group();
                    match item.function_name().filter(|_| item.is_whole_head()) {
                        Some(name) => self.define(std::mem::take(&mut item), name, body),
                        None => item.push_group(token, body),
                    }
                }
                ";" | "}" => {
                    if token == "}" {
                        self.scopes.pop();
                    }
                    item.push(token);
                    self.declare(&std::mem::take(&mut item));
                }
                _ if token.starts_with('#') && item.words.is_empty() => {
                    self.declarations = self.declarations.clone().part(token);
                }
                _ => item.push(token),
            }
        }
        self.declare(&item);
    }

    fn define(&mut self, mut head: Item<'a>, name: &str, body: &'a str) {
        let text = head.text();
        if text.contains(KERNEL_MARK) {
            self.depends_on_functions |= deduces(&text);
            if !head.has("template") && name.is_ascii() && !name.contains('\\') {
                self.kernels.insert(format!("{:?} {text}", self.scopes), name.to_owned());
            }
        } else if head.has("constexpr") || head.has("consteval") || deduces(&text) {
            head.push_group("{", body);
            self.declare(&head);
        }
    }

    fn declare(&mut self, item: &Item<'_>) {
        let text = item.text();
        let is_variable = item.function_name().is_none() && item.has_memory_mark();
        // The compiler keeps a private variable, or makes one of a template, only if a function uses it.
        let is_private = ["static", "const", "constexpr", "inline", "template"].iter().any(|word| item.has(word));
        let is_in_unnamed_namespace = self.scopes.iter().any(|scope| scope.trim() == "namespace");
        self.depends_on_functions |= deduces(&text) || (is_variable && (is_private || is_in_unnamed_namespace));
        self.declarations = self.declarations.clone().part(text);
    }
}

fn deduces(text: &str) -> bool {
    Tokens::new(text).any(|token| DEDUCING_WORDS.contains(&token.text))
}

/// One declaration, or the head of a function or a namespace.
#[derive(Default)]
struct Item<'a> {
    words: Vec<Word<'a>>,
}

/// A token or, after an opening bracket, all up to the one that closes it.
struct Word<'a> {
    token: &'a str,
    group: &'a str,
}

impl<'a> Item<'a> {
    fn push(&mut self, token: &'a str) {
        self.push_group(token, "");
    }

    fn push_group(&mut self, token: &'a str, group: &'a str) {
        self.words.push(Word { token, group });
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for Word { token, group } in &self.words {
            if group.is_empty() {
                text.push(' ');
            }
            text.push_str(token);
            text.push_str(group);
        }
        text
    }

    fn has(&self, token: &str) -> bool {
        self.words.iter().any(|word| word.token == token)
    }

    fn has_memory_mark(&self) -> bool {
        let attributes = self.words.windows(2).filter(|pair| pair[1].token == "(");
        attributes.map(|pair| format!("{}({}", pair[0].token, pair[1].group)).any(|text| MEMORY_MARKS.contains(&&*text))
    }

    fn opens_scope(&self) -> bool {
        let is_extern_block = matches!(&self.words[..], [first, _] if first.token == "extern");
        is_extern_block || self.has("namespace")
    }

    /// The word before its parameters, if it is sure to start a function.
    fn function_name(&self) -> Option<&'a str> {
        let words = self.after_template_parameters();
        let has_initialiser = words.iter().any(|word| word.token == "=");
        for pair in words.windows(2) {
            let (word, next) = (pair[0].token, &pair[1]);
            if word == "operator" {
                return Some(word);
            }
            if TYPE_WORDS.contains(&word) {
                return None;
            }
            if next.token == "(" && !ATTRIBUTE_WORDS.contains(&word) {
                let declares_pointer = next.group.trim_start().starts_with(['*', '&']);
                return (!has_initialiser && !declares_pointer).then_some(word);
            }
        }
        None
    }

    /// Whether a body can follow it, where braces could also hold a variable's first value.
    fn is_whole_head(&self) -> bool {
        self.has("auto") || self.words.last().is_some_and(|word| LAST_OF_HEAD.contains(&word.token))
    }

    fn after_template_parameters(&self) -> &[Word<'a>] {
        if self.words.first().is_none_or(|word| word.token != "template") {
            return &self.words;
        }
        let mut depth = 0;
        for (index, word) in self.words.iter().enumerate() {
            match word.token {
                "<" => depth += 1,
                ">" if depth <= 1 => return &self.words[index + 1..],
                ">" => depth -= 1,
                _ => {}
            }
        }
        &[]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `other` lacks of `model`, or "ask" if the compiler must be asked.
    fn compare(model: &str, other: &str) -> String {
        let read = |code: &str| Outline::read(&code.replace("GLOBAL", KERNEL_MARK).replace("DEVICE", MEMORY_MARKS[0]));
        read(other).lacking_of(&read(model)).map_or("ask".to_owned(), |names| Vec::from_iter(names).join(" "))
    }

    #[test]
    fn bodies_and_other_functions_do_not_count() {
        let model = "struct S { int a; }; namespace n { GLOBAL void a(S s) { f('}', \"{\", 1'0); } }; \
                     extern \"C\" GLOBAL void __attribute__((launch_bounds(1))) b() { R\"x(})\")x\"; }";
        let other = "struct S { int a; }; template <class T = int> DEVICE T f(T t) { return t; } \
                     namespace n { GLOBAL void a(S s) {} }";
        assert_eq!(compare(model, other), "b");
        assert_eq!(compare(model, model), "");
    }

    #[test]
    fn whatever_could_declare_more_is_left_to_the_compiler() {
        for (model, other) in [
            ("GLOBAL void a() {}", "GLOBAL void b() {}"),
            ("GLOBAL void a(int) {}", "GLOBAL void a(long) {}"),
            ("GLOBAL void a(int) {} GLOBAL void a() {}", "GLOBAL void a() {}"),
            ("namespace m { GLOBAL void a() {} } namespace n {}", "namespace m {} namespace n { GLOBAL void a() {} }"),
            ("typedef int T; GLOBAL void a(T) {}", "typedef long T; GLOBAL void a(T) {}"),
            ("struct __attribute__((packed)) { int a; } s;", "struct __attribute__((packed)) { long a; } s;"),
            ("constexpr int n() { return 1; }", "constexpr int n() { return 2; }"),
            ("", "__attribute__(( global )) void a() {}"),
            ("__attribute__((noinline, global)) void a() {}", ""),
            ("", "DEVICE int v;"),
            ("", "DEVICE Vec<size(1)> v = {1};"),
            ("", "DEVICE Vec<size(1)> v{1};"),
            ("", "DEVICE float (*op)(float){f};"),
            ("", "#pragma pack(1)\n"),
            ("static DEVICE int v; void f() {}", "static DEVICE int v; void f() { v = 1; }"),
            ("namespace { DEVICE int v; } void f() {}", "namespace { DEVICE int v; } void f() { v = 1; }"),
            ("int f(int) {} GLOBAL void a(decltype(f(0))) {}", "long f(int) {} GLOBAL void a(decltype(f(0))) {}"),
            ("template <int> GLOBAL void a() {}", "template <int> GLOBAL void a() {} void f() { a<1><<<1, 1>>>(); }"),
        ] {
            assert_eq!(compare(model, other), "ask", "{other}");
        }
    }
}
