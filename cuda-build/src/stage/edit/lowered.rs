//! Splits lowered C into its top-level statements, bodies included, and finds the name that each one declares.

use crate::runner::cache::Digest;
use crate::syntax::Piece;
use crate::syntax::c::{Kind, Token, Tokens, is_word};
use std::collections::{BTreeSet, HashMap};

pub struct Statement<'a> {
    /// `None` for one that declares nothing, such as a pragma.
    pub name: Option<&'a str>,
    pub pieces: Vec<Piece<'a>>,
    /// The words and marks before its body or initialiser.
    head: Vec<&'a str>,
    has_body: bool,
}

impl<'a> Statement<'a> {
    pub fn defines_kernel(&self) -> bool {
        self.has_body && self.head.contains(&"__global__")
    }

    /// Whether it defines an explicit instantiation, which other files may call although this one has inlined it.
    pub fn is_explicit_instance(&self) -> bool {
        self.head.contains(&"nv_weak_odr")
    }

    /// Its name, if it declares a `static` inside a function that code may write.
    pub fn writable_local_static(&self) -> Option<&'a str> {
        self.name.filter(|name| (name.starts_with("_ZZ") || name.starts_with("_ZGV")) && self.is_writable_variable())
    }

    fn is_writable_variable(&self) -> bool {
        self.head.contains(&"__device__") && (!self.head.contains(&"const") || self.head.contains(&"*"))
    }
}

/// Whether the compiler has made the name up, with a counter or a position in it.
pub fn is_numbered(name: &str) -> bool {
    // A local enumerator ends in its counter.
    let Some(rest) = name.strip_prefix("__").or_else(|| Some(name.strip_suffix('_')?.rsplit_once("__")?.1)) else {
        return false;
    };
    let number = rest.strip_prefix(['T', 'C']).or(rest.strip_prefix("cuda_local_var_")).unwrap_or(rest);
    number.starts_with(|c: char| c.is_ascii_digit())
}

/// The tokens, without the line markers.
fn code(text: &str) -> impl Iterator<Item = Token<'_>> {
    Tokens::new(text).filter(|token| token.kind != Kind::Directive || token.text.starts_with("#pragma"))
}

/// A hash of lowered C that does not depend on where its code is written.
pub fn lowered_digest(lowered: &[u8]) -> Digest {
    let lowered = String::from_utf8_lossy(lowered);
    let mut ranks = HashMap::new();
    let mut words = String::new();
    for Token { text, .. } in code(&lowered) {
        if is_numbered(text) {
            let next = ranks.len();
            words.push_str(ranks.entry(text).or_insert_with(|| format!("\0{next}")));
        } else {
            words.push_str(text);
        }
        words.push(' ');
    }
    blake3::hash(words.as_bytes())
}

pub fn writable_local_statics(lowered: &str) -> BTreeSet<&str> {
    statements(lowered).iter().filter_map(Statement::writable_local_static).collect()
}

pub fn statements(text: &str) -> Vec<Statement<'_>> {
    let mut tokens = code(text);
    std::iter::from_fn(|| Some(statement(&mut tokens)).filter(|statement| !statement.pieces.is_empty())).collect()
}

fn statement<'a>(tokens: &mut impl Iterator<Item = Token<'a>>) -> Statement<'a> {
    let mut statement = Statement { name: None, pieces: Vec::new(), head: Vec::new(), has_body: false };
    let mut depth = 0usize;
    let mut is_in_head = true;
    for Token { kind, text } in tokens {
        let first = text.as_bytes()[0];
        match kind {
            Kind::Word if !first.is_ascii_digit() => statement.pieces.extend([Piece::Name(text), Piece::Text(" ")]),
            Kind::Directive => statement.pieces.extend([Piece::Text(text), Piece::Text("\n")]),
            _ => statement.pieces.push(Piece::Text(text)),
        }
        match first {
            b'#' if statement.pieces.len() == 2 => break,
            b';' if depth == 0 => break,
            b'=' => is_in_head = false,
            b'{' => {
                statement.has_body |= is_in_head && opens_function(&statement.head);
                is_in_head = false;
                depth += 1;
            }
            b'}' if depth == 1 && statement.has_body => break,
            b'}' => depth = depth.saturating_sub(1),
            _ if is_in_head => statement.head.push(text),
            _ => {}
        }
    }
    statement.name = declared_name(&without_attributes(&statement.head));
    statement
}

fn opens_function(head: &[&str]) -> bool {
    matches!(without_attributes(head).last(), Some(&(")" | "]")))
}

/// The tokens without words like `__global__` and `__attribute__`, and without the arguments of those that take some.
fn without_attributes<'a>(head: &[&'a str]) -> Vec<&'a str> {
    let mut kept = Vec::new();
    let mut tokens = head.iter().copied().peekable();
    while let Some(token) = tokens.next() {
        if !(token.starts_with("__") && token.ends_with("__")) {
            kept.push(token);
            continue;
        }
        let mut depth = 0;
        while let Some(argument) = tokens.next_if(|next| depth > 0 || *next == "(") {
            depth += i32::from(argument == "(") - i32::from(argument == ")");
        }
    }
    kept
}

/// The first word that is no part of the type, which shows in what follows it.
fn declared_name<'a>(head: &[&'a str]) -> Option<&'a str> {
    let is_of_type = |rest: &[&str]| match rest {
        ["*", ..] | ["(", "*" | "(", ..] => true,
        [next, ..] => is_word(next),
        [] => false,
    };
    (0..head.len()).find(|&index| is_word(head[index]) && !is_of_type(&head[index + 1..])).map(|index| head[index])
}

#[test]
fn a_digest_counts_all_but_the_positions() {
    let digest = |text: &str| lowered_digest(text.as_bytes());
    let before = digest("# 3 \"k.cu\"\n f(\"__T1\", __cuda_local_var_12_3_x, __T4, __hadd2, _Z1E__16_);");
    assert_eq!(before, digest("# 9 \"k.cu\"\nf(\"__T1\", __cuda_local_var_19_3_x,\n__T7, __hadd2, _Z1E__17_);"));
    for other in
        ["f(\"__T2\", __T0, __T4, __hadd2);", "f(\"__T1\", __T4, __T4, __hadd2);", "f(\"__T1\", __T0, __T4, __hadd);"]
    {
        assert_ne!(before, digest(&other.replace(");", ", _Z1E__16_);")), "{other}");
    }
}

#[test]
fn each_statement_gets_the_name_that_it_declares() {
    let text = r#"
# 3 "k.cu"
struct __attribute__((__aligned__(16))) P { int a; };
typedef struct P Q;
#if !defined(__CUDABE__)
___device__(static __no_sc__) __inline__ const struct P *f(int, Q);
#endif
static __device__ __var_used__ float (*table[2])(float) = {g, h};
__asm__(".align 2");
#pragma pack(1)
__launch_bounds__(128) __global__ void k(float *__val_param(p)){ { __asm("}\"" : :); '}'; } }
static float (*returns_array(void))[4] { }
enum E { E0 = 1 };"#;
    let statements = statements(text);
    let names: Vec<_> = statements.iter().map(|statement| statement.name.unwrap_or("-")).collect();
    assert_eq!(names, ["P", "Q", "f", "table", "-", "-", "k", "returns_array", "E"]);
    assert!(statements[6].defines_kernel() && statements[3].is_writable_variable());
}
