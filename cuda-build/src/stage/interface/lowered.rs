//! Reads the declarations in the lowered C, which is the plain C that nvcc's front end makes of a source.
//!
//! The format is not documented, so nothing here is trusted alone: layouts come from a [probe](super::probe), and
//! parameter sizes are checked against the cubin.

use super::declaration::{Declaration, Scope, may_be_respelled};
use super::tokens::{PREFIX, Statement, bracketed, integer, split, statements};
use crate::syntax::c::is_word;
use cuda_image::__private::{demangle, parse_type};
use cuda_image::Type;
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Default)]
pub struct Lowered {
    pub kernels: Vec<Kernel>,
    /// By symbol.
    pub variables: BTreeMap<String, Variable>,
    pub definitions: Definitions,
}

/// The types that lowered C defines. It leaves out those that are only pointed to.
#[derive(Default)]
pub struct Definitions {
    /// The structs and unions, by tag.
    records: HashMap<String, Record>,
    /// The enumerators of each enum, by tag.
    pub enums: HashMap<String, Vec<Enumerator>>,
    /// The C++ name of every struct and union, defined or not.
    pub classes: BTreeSet<String>,
    /// How each of them is spelled in a base class's field.
    base_prefixes: BTreeSet<String>,
}

pub struct Kernel {
    pub symbol: String,
    pub params: Vec<Parameter>,
}

pub struct Parameter {
    /// `None` if it is not understood.
    pub declaration: Option<Declaration>,
    /// As its author would write it.
    pub spelling: String,
}

pub struct Variable {
    /// Its type is `void` if it is not understood.
    pub declaration: Declaration,
    /// The initialiser's tokens. Only the probe's variables keep them.
    pub value: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Record {
    /// With those of base classes.
    pub fields: Vec<Declaration>,
    /// Whether it has data that `fields` leaves out.
    pub partial: bool,
    /// The plain fields among that data: those that another hides, and those that are not understood.
    pub left_out: BTreeSet<String>,
    /// Whether that data includes an anonymous struct or a virtual base.
    pub has_untyped_part: bool,
}

#[derive(PartialEq, Debug)]
pub struct Enumerator {
    pub name: String,
    pub value: i128,
}

/// A member's name in the lowered C, taken apart.
struct MemberName<'a> {
    /// Empty if the member is a whole base class.
    own: &'a str,
    /// The mangled names of the base classes that it is in.
    bases: Vec<&'a str>,
}

impl Lowered {
    /// Reads `text`. With `short_long`, `long` has 32 bits.
    pub fn parse(text: &str, short_long: bool) -> Self {
        let mut scope = Scope { typedefs: HashMap::new(), short_long };
        let mut lowered = Self::default();
        // In the name of a base class's field, an escape keeps C's backslash.
        let text = text.replace("\\u", "_u").replace("\\U", "_U");
        for statement in statements(&text) {
            // What is not understood is left out, and then found missing.
            lowered.read(&statement, &mut scope);
        }
        lowered
    }

    fn read(&mut self, statement: &Statement<'_>, scope: &mut Scope) -> Option<()> {
        let tokens = &statement.tokens[..];
        match tokens {
            _ if statement.has_body => self.kernels.push(kernel(tokens, scope)?),
            ["typedef", ..] => scope.add_typedef(scope.parse(tokens)?),
            ["enum" | "struct" | "union", tag, ..] if tag.contains(PREFIX) => {}
            ["enum", tag, body @ ..] if is_word(tag) => {
                self.definitions.enums.insert(tag.to_string(), enumerators(bracketed(body)?.inside));
            }
            [keyword @ ("struct" | "union"), tag, body @ ..] if matches!(body.first(), None | Some(&"{")) => {
                self.definitions.declare(tag);
                let members = bracketed(body)?.inside;
                let record = match *keyword {
                    "union" => Record { partial: true, ..Record::default() },
                    _ => self.definitions.read_struct(tag, members, scope),
                };
                self.definitions.records.insert(tag.to_string(), record);
            }
            _ if tokens.contains(&"__device__") || tokens.contains(&"__constant__") => {
                let variable = variable(tokens, scope)?;
                self.variables.insert(variable.declaration.name.clone(), variable);
            }
            _ => {}
        }
        Some(())
    }
}

impl Definitions {
    /// Adds what another pass over the same source defines.
    pub fn extend(&mut self, other: Self) {
        self.records.extend(other.records);
        self.enums.extend(other.enums);
        self.classes.extend(other.classes);
    }

    fn declare(&mut self, tag: &str) {
        let base_prefix = match tag.strip_prefix("_Z") {
            Some(mangled) => mangled.to_owned(),
            None => format!("{}{tag}", tag.len()),
        };
        self.base_prefixes.insert(base_prefix);
        self.classes.insert(demangle(tag).name);
    }

    fn read_struct(&self, tag: &str, members: &[&str], scope: &Scope) -> Record {
        let mut record = Record::default();
        let is_respelled = may_be_respelled(&demangle(tag).name);
        for member in split(members, ";") {
            let Some(mut field) = scope.parse(member) else {
                self.leave_out(&mut record, member);
                continue;
            };
            let name = self.member_name(&field.name);
            let is_respelled_base = |base: &&str| may_be_respelled(&demangle(&format!("_Z{base}")).name);
            if is_respelled || name.bases.iter().any(is_respelled_base) {
                field.ty = field.ty.fixed_width();
            }
            field.name = name.own.to_owned();
            self.add_member(&mut record, field);
        }
        record
    }

    /// Notes in `record` a member that is not understood.
    fn leave_out(&self, record: &mut Record, member: &[&str]) {
        let is_bit_field_or_anonymous = member.contains(&":") || member.contains(&"{");
        if !is_bit_field_or_anonymous && let Some(name) = last_name(member) {
            record.left_out.insert(self.member_name(name).own.to_owned());
        }
        record.has_untyped_part |= member.starts_with(&["struct", "{"]);
        record.partial = true;
    }

    /// Adds a member to `record`: a base class, something of the compiler's own, or a plain field.
    fn add_member(&self, record: &mut Record, member: Declaration) {
        if member.name.is_empty()
            && let Type::Named { name: tag, .. } = &member.ty
            && let Some(base) = self.records.get(tag)
        {
            record.inherit(base);
            return;
        }
        let name = &member.name;
        let is_padding = name.starts_with("__nv_no_debug_dummy") || name.starts_with("__dummy");
        if is_padding {
            return;
        }
        let is_virtual_base = name.starts_with("__v_");
        let is_unknown_base = name.is_empty() || name.starts_with("__b_");
        let is_vtable_pointer = name.starts_with("__vptr");
        if is_virtual_base || is_unknown_base || is_vtable_pointer {
            record.has_untyped_part |= is_virtual_base;
            record.partial = true;
        } else {
            record.add(member);
        }
    }

    /// A member's own name, and the base classes that it is in.
    ///
    /// A base class is a member `__b_<class>` or, where its padding is reused, members `__b_<class>_<field>`.
    fn member_name<'a>(&'a self, mut name: &'a str) -> MemberName<'a> {
        let mut bases = Vec::new();
        while let Some(rest) = name.strip_prefix("__b_")
            && let Some(class) = self.base_prefixes.iter().rfind(|class| rest.starts_with(class.as_str()))
        {
            bases.push(class.as_str());
            let own = &rest[class.len()..];
            name = own.strip_prefix('_').unwrap_or(own);
        }
        MemberName { own: name, bases }
    }

    /// The definition of a struct or union. The built-in vectors are used without one.
    pub fn record(&self, tag: &str) -> Option<Record> {
        self.records.get(tag).cloned().or_else(|| built_in_vector(tag))
    }
}

impl Record {
    /// Adds all that a base class has.
    fn inherit(&mut self, base: &Record) {
        self.partial |= base.partial;
        self.has_untyped_part |= base.has_untyped_part;
        self.left_out.extend(base.left_out.iter().cloned());
        for field in &base.fields {
            self.add(field.clone());
        }
    }

    /// Adds a field, which hides a base's field of the same name.
    fn add(&mut self, field: Declaration) {
        if let Some(hidden) = self.fields.iter().position(|earlier| earlier.name == field.name) {
            self.left_out.insert(self.fields.remove(hidden).name);
            self.partial = true;
        }
        self.fields.push(field);
    }
}

/// The definition of one of CUDA's vector types, such as `float4`.
fn built_in_vector(name: &str) -> Option<Record> {
    let vector = if name == "dim3" { "uint3" } else { name.trim_end_matches("_16a").trim_end_matches("_32a") };
    let (element, lanes) = vector.split_at_checked(vector.len().checked_sub(1)?)?;
    let element = match element.strip_prefix('u') {
        Some(signed) => format!("unsigned {signed}"),
        None => element.to_owned(),
    };
    let ty = parse_type(&element.replace("longlong", "long"));
    if !matches!(ty, Type::Scalar(_)) {
        return None;
    }
    let lanes: usize = lanes.parse().ok()?;
    let field = |name: &&str| Declaration { name: name.to_string(), ty: ty.clone(), constant: false };
    let fields = ["x", "y", "z", "w"].get(..lanes)?.iter().map(field).collect();
    Some(Record { fields, ..Record::default() })
}

/// The name in a declaration that is not understood.
fn last_name<'a>(tokens: &[&'a str]) -> Option<&'a str> {
    let before_suffixes = tokens.iter().copied().take_while(|token| !matches!(*token, "[" | "__attribute__"));
    before_suffixes.filter(|token| is_word(token)).last()
}

fn variable(tokens: &[&str], scope: &Scope) -> Option<Variable> {
    let equals_sign = tokens.iter().position(|token| *token == "=").unwrap_or(tokens.len());
    let (head, initialiser) = tokens.split_at(equals_sign);
    if head.contains(&"extern") {
        return None;
    }
    let declaration = match scope.parse(head) {
        Some(function) if function.ty == Type::Void => return None,
        Some(declaration) => declaration,
        None if head.contains(&"(") => return None,
        None => Declaration { name: last_name(head)?.to_owned(), ty: Type::Void, constant: false },
    };
    let mut value = Vec::new();
    if declaration.name.starts_with(PREFIX) {
        value.extend(initialiser.iter().skip(1).map(|token| token.to_string()));
    }
    Some(Variable { declaration, value })
}

fn enumerators(body: &[&str]) -> Vec<Enumerator> {
    let mut enumerators = Vec::new();
    let mut implicit_value = Some(0i128);
    for tokens in split(body, ",") {
        let value = if tokens.len() > 1 { integer(&tokens[1..]) } else { implicit_value };
        implicit_value = value.map(|value| value.wrapping_add(1));
        let qualified = demangle(tokens[0]).name;
        if let Some(name) = qualified.rsplit("::").next()
            && let Some(value) = value
        {
            enumerators.push(Enumerator { name: name.to_owned(), value });
        }
    }
    enumerators
}

fn kernel(tokens: &[&str], scope: &Scope) -> Option<Kernel> {
    let start = tokens.iter().position(|token| *token == "__global__")?;
    let head = &tokens[start..];
    let name_at = head.windows(3).position(|window| window[0] == "void" && window[2] == "(")? + 1;
    let symbol = head[name_at];
    if !is_word(symbol) {
        return None;
    }
    let param_list = bracketed(&head[name_at + 1..])?.inside;
    let mut params = Vec::new();
    for param in split(param_list, ",") {
        if param != ["void"] {
            params.push(Parameter { declaration: scope.parse(param), spelling: spelling(param) });
        }
    }
    Some(Kernel { symbol: symbol.to_owned(), params })
}

/// A parameter as its author would write it.
fn spelling(tokens: &[&str]) -> String {
    let mut text = String::new();
    let mut rest = tokens;
    while let [token, tail @ ..] = rest {
        rest = tail;
        let word = match (*token, tail) {
            ("struct" | "union" | "enum", _) => continue,
            ("__val_param", ["(", name, ")", tail @ ..]) => {
                rest = tail;
                name.to_string()
            }
            ("__nv_bool", _) => "bool".to_owned(),
            _ => demangle(token).name,
        };
        let follows_name = text.ends_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '>' | '}'));
        if follows_name && !matches!(*token, ")" | "[" | "]") {
            text.push(' ');
        }
        text += &word;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const SAMPLE: &str = "typedef unsigned long size_t;\n# 3 \"a{.cu\"\n\
        enum E { A, _ZN1E1BE = (-5L), C, W = ((long long)-1<<64 | (long long)2)};\n\
        struct B { int a;char __nv_no_debug_dummy_end_padding_0[3];}; \
        struct D { struct B __b_1B; int z: 3; long v[2][3]; long double wide;};\n\
        static __device__ __var_used__ const char s[2] = \"};\";\n\
        __device__ void helper(int *p){ k(p); }\n\
        __global__ __var_used__ void k(const size_t *__restrict__ p, int (*rows)[64], unsigned __val_param(n)){ { '}'; } }";

    fn show(declaration: &Declaration) -> String {
        format!("{}: {}", declaration.name, declaration.ty)
    }

    fn params(kernel: &Kernel) -> Vec<Option<String>> {
        kernel.params.iter().map(|param| param.declaration.as_ref().map(show)).collect()
    }

    #[test]
    fn reads_declarations_and_skips_bodies() {
        let Lowered { kernels, variables, definitions } = Lowered::parse(SAMPLE, false);
        assert_eq!(params(&kernels[0]), ["p: *const usize", "rows: *mut [i32; 64]", "n: u32"].map(|p| Some(p.into())));
        let derived = &definitions.records["D"];
        assert_eq!(Vec::from_iter(derived.fields.iter().map(show)), ["a: i32", "v: [[i64; 3]; 2]"]);
        assert_eq!(Vec::from_iter(&derived.left_out), ["wide"]);
        assert!(derived.partial && !definitions.records["B"].partial);
        let enumerators = Vec::from_iter(definitions.enums["E"].iter().map(|one| (one.name.as_str(), one.value)));
        assert_eq!(enumerators, [("A", 0), ("B", -5), ("C", -4), ("W", (-1 << 64) + 2)]);
        assert!(variables["s"].declaration.constant);
        assert_eq!(show(&Lowered::parse(SAMPLE, true).definitions.records["D"].fields[1]), "v: [[i32; 3]; 2]");
    }

    #[test]
    fn nesting_is_limited() {
        let param = |stars: usize| {
            let text = format!("__global__ void k(int {} p){{}}", "*".repeat(stars));
            Lowered::parse(&text, false).kernels[0].params[0].declaration.is_some()
        };
        assert!(param(128) && !param(129) && !param(100_000));
    }

    proptest! {
        #![proptest_config(crate::base::seeded::config())]

        /// Damage can lose the kernel. One that is found is the one that the text has, with what the damage left of it.
        #[test]
        fn damage_never_invents_a_kernel(at in 0..SAMPLE.len(), cut in 0..9usize, noise in "[(){}\\[\\];*,\"'#\\\\é ]{0,4}") {
            let text = format!("{}{noise}{}", &SAMPLE[..at], SAMPLE.get(at + cut..).unwrap_or(""));
            let found = Lowered::parse(&text, false).kernels;
            prop_assert!(found.len() <= 1);
            let name = SAMPLE.find("void k(").unwrap() + "void ".len();
            let is_hit = |start: usize, end: usize| at <= end && at + cut >= start;
            for kernel in found.iter().filter(|_| !is_hit(name, name + 1)) {
                prop_assert_eq!(&kernel.symbol, "k");
                if !is_hit(name, SAMPLE.rfind("){").unwrap() + 1) {
                    // The first parameter needs the typedef, which may be what was damaged.
                    prop_assert_eq!(&params(kernel)[1..], &params(&Lowered::parse(SAMPLE, false).kernels[0])[1..]);
                }
            }
        }
    }
}
