//! Random C++ with unnamed, nested, inherited, hidden, templated, same-named and non-ASCII types.

use cuda_tests::random::Random;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

const TYPES: usize = 24;

const INTEGERS: [&str; 10] = [
    "signed char",
    "unsigned char",
    "short",
    "int",
    "unsigned",
    "long",
    "size_t",
    "unsigned long long",
    "__int128",
    "unsigned __int128",
];
const OTHER_NUMBERS: [&str; 3] = ["bool", "float", "double"];
/// There are few of each, so that they meet.
const TYPE_NAMES: [&str; 4] = ["P", "Q", "Größe", "数据"];
const FIELD_NAMES: [&str; 6] = ["x", "y", "z", "höhe", "数量", "to_u16be"];

#[derive(Clone, Copy)]
struct Scope {
    open: &'static str,
    close: &'static str,
    qualifier: &'static str,
}

const SCOPES: [Scope; 4] = [
    Scope { open: "", close: "", qualifier: "" },
    Scope { open: "namespace {", close: "}", qualifier: "" },
    Scope { open: "namespace n {", close: "}", qualifier: "n::" },
    Scope { open: "namespace n { namespace {", close: "} }", qualifier: "n::" },
];

/// As much of a type as it takes to walk it. The two compilers tell the rest.
#[derive(Clone)]
pub enum Ty {
    Number,
    Enum,
    Array(Box<Ty>, usize),
    Pointer {
        pointee: Box<Ty>,
        constant: bool,
    },
    /// The fields that their names lead to.
    Struct(Fields),
}

pub type Fields = BTreeMap<&'static str, Ty>;

/// A type, and the C++ that names or defines it.
#[derive(Clone)]
struct Written {
    cpp: String,
    ty: Ty,
}

/// A struct that a kernel takes or points to.
pub struct Root {
    pub kernel: String,
    pub cpp: String,
    pub ty: Ty,
}

pub struct Source {
    pub name: &'static str,
    /// Plain C++.
    pub types: String,
    pub kernels: String,
    /// One for each kernel, which points to the same type.
    pub host_functions: String,
    pub roots: Vec<Root>,
}

struct Generator<'a> {
    random: &'a mut Random,
    /// The types so far, each by a typedef that no other has.
    defined: Vec<Written>,
    /// Those that have no base and hold no named struct. Only they are built on, which keeps the sizes small.
    simple: Vec<Written>,
    is_simple: bool,
    next_name: usize,
}

impl Generator<'_> {
    fn unique(&mut self, prefix: &str) -> String {
        self.next_name += 1;
        format!("{prefix}{}", self.next_name)
    }

    fn number(&mut self) -> Written {
        let cpp = if self.random.one_in(3) { self.random.pick(&OTHER_NUMBERS) } else { self.random.pick(&INTEGERS) };
        Written { cpp: cpp.to_owned(), ty: Ty::Number }
    }

    fn enumeration(&mut self, name: &str) -> Written {
        let base = if self.random.one_in(3) { String::new() } else { format!(": {}", self.random.pick(&INTEGERS)) };
        Written { cpp: format!("enum {name} {base} {{ {} = 3 }}", self.unique("E")), ty: Ty::Enum }
    }

    /// The type of a field, before its pointers and arrays.
    fn leaf(&mut self, is_pointee: bool, may_nest: bool, parameter: Option<&Written>) -> Written {
        let choices = if is_pointee { &self.defined } else { &self.simple };
        match (self.random.below(8), parameter) {
            (0 | 1, _) if !choices.is_empty() => {
                self.is_simple &= is_pointee;
                self.random.pick(choices)
            }
            (2 | 3, _) if may_nest => {
                let name = if self.random.one_in(3) { self.unique("Inner") } else { String::new() };
                let (body, fields) = self.members(Fields::new(), false, parameter);
                Written { cpp: format!("struct {name} {{ {body}}}"), ty: Ty::Struct(fields) }
            }
            (4, _) => self.enumeration(""),
            (5, Some(parameter)) => parameter.clone(),
            _ => self.number(),
        }
    }

    /// The members of a struct, and its fields with those that it inherits.
    fn members(&mut self, mut fields: Fields, may_nest: bool, parameter: Option<&Written>) -> (String, Fields) {
        let names: BTreeSet<_> = (0..1 + self.random.below(4)).map(|_| self.random.pick(&FIELD_NAMES)).collect();
        let mut body = String::new();
        for name in names {
            if fields.contains_key(name) && self.random.one_in(3) {
                write!(body, "union {{ {} {name}; }}; ", self.number().cpp).unwrap();
                fields.insert(name, Ty::Number);
                continue;
            }
            let is_pointer = self.random.one_in(3);
            let Written { mut cpp, mut ty } = self.leaf(is_pointer, may_nest, parameter);
            if is_pointer {
                let constant = self.random.one_in(2);
                cpp += if constant { " const *" } else { " *" };
                ty = Ty::Pointer { pointee: Box::new(ty), constant };
            }
            write!(body, "{cpp} {name}").unwrap();
            if self.random.one_in(5) {
                body += "[2]";
                ty = Ty::Array(Box::new(ty), 2);
            }
            body += "; ";
            fields.insert(name, ty);
        }
        (body, fields)
    }

    fn structure(&mut self, name: &str) -> Written {
        let mut bases: BTreeMap<String, Fields> = BTreeMap::new();
        for _ in 0..self.random.below(3).min(self.simple.len()) {
            if let Written { cpp, ty: Ty::Struct(fields) } = self.random.pick(&self.simple) {
                bases.insert(cpp, fields);
            }
        }
        self.is_simple &= bases.is_empty();
        let inherited = bases.values().flatten().map(|(name, ty)| (*name, ty.clone())).collect();
        let (mut body, mut fields) = self.members(inherited, true, None);
        // A name that two bases have leads nowhere, unless a member or a `using` settles it.
        let is_own = |body: &str, field: &str| [";", "[2];"].iter().any(|end| body.contains(&format!(" {field}{end}")));
        if let [(first, of_first), (_, of_second)] = Vec::from_iter(&bases)[..] {
            for (field, ty) in of_first.iter().filter(|(field, _)| of_second.contains_key(*field)) {
                if is_own(&body, field) {
                    fields.remove(field);
                } else {
                    write!(body, "using {first}::{field}; ").unwrap();
                    fields.insert(field, ty.clone());
                }
            }
        }
        let colon = if bases.is_empty() { "" } else { ":" };
        let bases = Vec::from_iter(bases.into_keys()).join(", ");
        Written { cpp: format!("struct {name} {colon} {bases} {{ {body}}}"), ty: Ty::Struct(fields) }
    }

    /// The declarations that end in a typedef of a new type to `alias`.
    fn definition(&mut self, name: &str, alias: &str) -> Written {
        let Written { cpp, ty } = match self.random.below(6) {
            0 => self.enumeration(name),
            1 => {
                let argument = if self.simple.is_empty() { self.number() } else { self.random.pick(&self.simple) };
                let (body, fields) =
                    self.members(Fields::new(), true, Some(&Written { cpp: "A".into(), ty: argument.ty }));
                let template = self.unique("Box");
                self.is_simple = false;
                let cpp = format!(
                    "template <class A> struct {template} {{ {body}}}; typedef {template}<{}> {alias};",
                    argument.cpp
                );
                return Written { cpp, ty: Ty::Struct(fields) };
            }
            _ => self.structure(name),
        };
        Written { cpp: format!("typedef {cpp} {alias};"), ty }
    }
}

impl Source {
    pub fn generate(name: &'static str, random: &mut Random) -> Self {
        let mut generator =
            Generator { random, defined: Vec::new(), simple: Vec::new(), is_simple: true, next_name: 0 };
        let mut source = Self {
            name,
            types: "#include <cstddef>\n".to_owned(),
            kernels: String::new(),
            host_functions: String::new(),
            roots: Vec::new(),
        };
        let mut taken = BTreeSet::new();
        for index in 0..TYPES {
            let Scope { open, close, qualifier } = generator.random.pick(&SCOPES);
            let wanted = generator.random.pick(&TYPE_NAMES);
            let type_name = if taken.insert((open, wanted)) { wanted.to_owned() } else { generator.unique("S") };
            generator.is_simple = true;
            let Written { cpp, ty } = generator.definition(&type_name, &format!("T{index}"));
            writeln!(source.types, "{open} {cpp} {close}").unwrap();

            let defined = Written { cpp: format!("{qualifier}T{index}"), ty };
            if matches!(defined.ty, Ty::Struct(_)) && !generator.random.one_in(3) {
                let kernel = format!("{name}{index}");
                let linkage = generator.random.pick(&["", "extern \"C\""]);
                let pointer = if generator.is_simple && generator.random.one_in(2) { "" } else { "*" };
                writeln!(source.kernels, "{linkage} __global__ void {kernel}({} {pointer}p) {{}}", defined.cpp)
                    .unwrap();
                writeln!(source.host_functions, "extern \"C\" void host_{kernel}({} *p) {{}}", defined.cpp).unwrap();
                source.roots.push(Root { kernel, cpp: defined.cpp.clone(), ty: defined.ty.clone() });
            }
            generator.simple.extend(generator.is_simple.then(|| defined.clone()));
            generator.defined.push(defined);
        }
        source
    }
}
