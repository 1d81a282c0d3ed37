//! The declarations in the front end's lowered C.
//!
//! The format is not documented, so nothing here is trusted alone: layouts come from a [probe](super::probe), and
//! parameter sizes are checked against the cubin.

use super::declaration::{Declaration, Scope, may_be_respelled};
use super::tokens::{Statement, bracketed, integer, is_word, split, statements};
use cuda_image::__private::{demangle, parse_type};
use cuda_image::Type;
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Default)]
pub struct Lowered {
    pub kernels: Vec<Kernel>,
    /// By symbol.
    pub variables: BTreeMap<String, Variable>,
    /// The structs and unions that are defined, by C++ name.
    pub records: HashMap<String, Record>,
    /// The enumerators of each enum, by C++ name.
    pub enums: HashMap<String, Vec<(String, i128)>>,
    /// The C++ name of every struct and union, defined or not.
    pub classes: BTreeSet<String>,
    /// How each of them is spelled in a base class's field.
    base_prefixes: BTreeSet<String>,
}

pub struct Kernel {
    pub symbol: String,
    /// Each parameter's declaration, if it is understood, and its text without the name.
    pub params: Vec<(Option<Declaration>, String)>,
}

pub struct Variable {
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
}

impl Lowered {
    pub fn parse(text: &str, short_long: bool) -> Self {
        let mut scope = Scope { typedefs: HashMap::new(), short_long };
        let mut lowered = Self::default();
        for statement in statements(text) {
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
            ["enum", tag, body @ ..] if is_word(tag) => {
                self.enums.insert(demangle(tag).name, enumerators(bracketed(body)?.0));
            }
            [keyword @ ("struct" | "union"), tag, body @ ..] if matches!(body.first(), None | Some(&"{")) => {
                let name = demangle(tag).name;
                self.base_prefixes
                    .insert(tag.strip_prefix("_Z").map_or_else(|| format!("{}{tag}", tag.len()), str::to_owned));
                self.classes.insert(name.clone());
                let members = bracketed(body)?.0;
                let record = if *keyword == "union" {
                    Record { partial: true, ..Record::default() }
                } else {
                    self.record(&name, members, scope)
                };
                self.records.insert(name, record);
            }
            _ if tokens.contains(&"__device__") || tokens.contains(&"__constant__") => {
                let (head, value) =
                    tokens.split_at(tokens.iter().position(|token| *token == "=").unwrap_or(tokens.len()));
                let declaration =
                    scope.parse(head).filter(|found| found.ty != Type::Void && !head.contains(&"extern"))?;
                let keeps_value = declaration.name.starts_with(super::probe::PREFIX);
                let value = value.iter().skip(1).filter(|_| keeps_value).map(|token| token.to_string()).collect();
                self.variables.insert(declaration.name.clone(), Variable { declaration, value });
            }
            _ => {}
        }
        Some(())
    }

    fn record(&self, name: &str, members: &[&str], scope: &Scope) -> Record {
        let mut record = Record::default();
        for member in split(members, ";") {
            // Bit-fields and anonymous unions do not parse.
            let Some(mut field) = scope.parse(member) else {
                record.partial = true;
                continue;
            };
            let mut respelled = may_be_respelled(name);
            // A base class is a field `__b_<class>` or, where its padding is reused, fields `__b_<class>_<field>`.
            while let Some(rest) = field.name.strip_prefix("__b_") {
                let Some(class) = self.base_prefixes.iter().rfind(|class| rest.starts_with(class.as_str())) else {
                    break;
                };
                respelled |= may_be_respelled(&demangle(&format!("_Z{class}")).name);
                let own = &rest[class.len()..];
                field.name = own.strip_prefix('_').unwrap_or(own).to_owned();
            }
            let base = match &field.ty {
                Type::Named { name, .. } if field.name.is_empty() => self.records.get(name),
                _ => None,
            };
            let fields = match base {
                Some(base) => base.fields.clone(),
                None if ["__nv_no_debug_dummy", "__dummy"].iter().any(|padding| field.name.starts_with(padding)) => {
                    continue;
                }
                None if field.name.is_empty()
                    || ["__vptr", "__v_", "__b_"].iter().any(|own| field.name.starts_with(own)) =>
                {
                    Vec::new()
                }
                None => vec![Declaration { ty: if respelled { field.ty.fixed_width() } else { field.ty }, ..field }],
            };
            record.partial |= base.map_or(fields.is_empty(), |base| base.partial);
            for field in fields {
                // A field hides a base's field of the same name.
                let before = record.fields.len();
                record.fields.retain(|earlier| earlier.name != field.name);
                record.partial |= record.fields.len() < before;
                record.fields.push(field);
            }
        }
        record
    }

    /// The definition of a struct. The built-in vectors are used without one.
    pub fn definition(&self, name: &str) -> Option<Record> {
        self.records.get(name).cloned().or_else(|| {
            let vector = if name == "dim3" { "uint3" } else { name.trim_end_matches("_16a").trim_end_matches("_32a") };
            let (element, lanes) = vector.split_at_checked(vector.len().checked_sub(1)?)?;
            let element = element.strip_prefix('u').map_or(element.to_owned(), |signed| format!("unsigned {signed}"));
            let ty =
                Some(parse_type(&element.replace("longlong", "long"))).filter(|ty| matches!(ty, Type::Scalar(_)))?;
            let field = |name: &&str| Declaration { name: name.to_string(), ty: ty.clone(), constant: false };
            Some(Record {
                fields: ["x", "y", "z", "w"].get(..lanes.parse().ok()?)?.iter().map(field).collect(),
                partial: false,
            })
        })
    }
}

fn enumerators(body: &[&str]) -> Vec<(String, i128)> {
    let mut next = Some(0);
    let enumerator = |tokens: &[&str]| {
        let value = if tokens.len() > 1 { integer(&tokens[1..]) } else { next };
        next = value.map(|value| value + 1);
        Some((demangle(tokens[0]).name.rsplit("::").next()?.to_owned(), value?))
    };
    split(body, ",").into_iter().filter_map(enumerator).collect()
}

fn kernel(tokens: &[&str], scope: &Scope) -> Option<Kernel> {
    let head = &tokens[tokens.iter().position(|token| *token == "__global__")?..];
    let name = head.windows(3).position(|window| window[0] == "void" && window[2] == "(")? + 1;
    let params = split(bracketed(&head[name + 1..])?.0, ",").into_iter().filter(|param| *param != ["void"]);
    let params = params.map(|param| (scope.parse(param), spelling(param))).collect();
    Some(Kernel { symbol: head[name].to_owned(), params })
}

/// A parameter as its author would write it.
fn spelling(tokens: &[&str]) -> String {
    let (mut text, mut rest) = (String::new(), tokens);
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
        if text.ends_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '>' | '}'))
            && !matches!(*token, ")" | "[" | "]")
        {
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

    const SAMPLE: &str = "typedef unsigned long size_t;\n# 3 \"a{.cu\"\nenum E { A, _ZN1E1BE = (-5L), C};\n\
        struct B { int a;char __nv_no_debug_dummy_end_padding_0[3];}; struct D { struct B __b_1B; int z: 3; long v[2][3];};\n\
        static __device__ __var_used__ const char s[2] = \"};\";\n\
        __global__ __var_used__ void k(const size_t *__restrict__ p, int (*rows)[64], unsigned __val_param(n)){ { '}'; } }";

    #[test]
    fn reads_declarations_and_skips_bodies() {
        let lowered = Lowered::parse(SAMPLE, false);
        let show = |declaration: &Declaration| format!("{}: {}", declaration.name, declaration.ty);
        let params: Vec<_> = lowered.kernels[0].params.iter().map(|(param, _)| show(param.as_ref().unwrap())).collect();
        assert_eq!(params, ["p: *const usize", "rows: *mut [i32; 64]", "n: u32"]);
        assert_eq!(Vec::from_iter(lowered.records["D"].fields.iter().map(show)), ["a: i32", "v: [[i64; 3]; 2]"]);
        assert!(lowered.records["D"].partial && !lowered.records["B"].partial);
        assert_eq!(lowered.enums["E"], [("A".into(), 0), ("B".into(), -5), ("C".into(), -4)]);
        assert!(lowered.variables["s"].declaration.constant);
        assert_eq!(show(&Lowered::parse(SAMPLE, true).records["D"].fields[1]), "v: [[i32; 3]; 2]");
    }

    #[test]
    fn nesting_is_limited() {
        let param = |stars: usize| {
            let text = format!("__global__ void k(int {} p){{}}", "*".repeat(stars));
            Lowered::parse(&text, false).kernels[0].params[0].0.is_some()
        };
        assert!(param(128) && !param(129) && !param(100_000));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn damage_never_invents_a_kernel(at in 0..SAMPLE.len(), cut in 0..9usize, noise in "[(){}\\[\\];*,\"'#\\\\é ]{0,4}") {
            let text = format!("{}{noise}{}", &SAMPLE[..at], SAMPLE.get(at + cut..).unwrap_or(""));
            prop_assert!(Lowered::parse(&text, false).kernels.len() <= 1);
        }
    }
}
