//! A differential test against the calling convention: of a random C++ signature, the right Rust declaration compiles, and any
//! mutated one that compiles passes its values intact.
//!
//! Each number has a name. Rust sets it by that name and C++ compares it by that name, wherever either has put it.

use crate::project::Project;
use cuda_tests::assert_has;
use cuda_tests::random::Random;
use std::collections::BTreeSet;
use std::fmt::Write;

const FUNCTIONS: usize = 30;
const MUTANTS: usize = 5;

/// Each as C++ and Rust spell it.
const NUMBERS: [(&str, &str); 10] = [
    ("float", "f32"),
    ("float", "std::ffi::c_float"),
    ("double", "f64"),
    ("double", "std::ffi::c_double"),
    ("signed char", "i8"),
    ("unsigned char", "u8"),
    ("short", "i16"),
    ("int", "i32"),
    ("unsigned", "u32"),
    ("long", "std::ffi::c_long"),
];

#[derive(Clone)]
enum Shape {
    /// By its index in [`NUMBERS`].
    Number(usize),
    Array(Box<Shape>, usize),
    Struct {
        members: Vec<Member>,
        repr: &'static str,
        is_derived: bool,
    },
    Pointer(Box<Shape>),
}

/// A field or a parameter. One that only Rust has is called `extra`.
#[derive(Clone)]
struct Member {
    name: String,
    shape: Shape,
}

fn members(random: &mut Random, prefix: &str, count: usize, depth: usize) -> Vec<Member> {
    let member = |index| {
        let name = format!("{prefix}_{index}");
        let shape = match random.below(if depth < 2 { 10 } else { 6 }) {
            0 if depth > 0 => Shape::Array(Box::new(Shape::Number(random.below(NUMBERS.len()))), 2),
            6..=7 => record(random, &name, depth),
            8 if depth > 0 => Shape::Array(Box::new(record(random, &name, depth)), 2),
            8..=9 => Shape::Pointer(Box::new(record(random, &name, depth))),
            _ => Shape::Number(random.below(NUMBERS.len())),
        };
        Member { name, shape }
    };
    (0..count).map(member).collect()
}

fn record(random: &mut Random, name: &str, depth: usize) -> Shape {
    let count = 1 + random.below(3);
    Shape::Struct { members: members(random, name, count, depth + 1), repr: "C", is_derived: false }
}

/// Has the structs derive their layout. Those in one that does must too.
fn derive(shape: &mut Shape) {
    match shape {
        Shape::Number(_) => {}
        Shape::Array(inner, _) | Shape::Pointer(inner) => derive(inner),
        Shape::Struct { members, is_derived, .. } => {
            *is_derived = true;
            members.iter_mut().for_each(|member| derive(&mut member.shape));
        }
    }
}

/// The inner one may be small, with padding beside a float. Only a derive shows that Rust has no field there.
fn only_wraps_a_struct(shape: &Shape) -> bool {
    let Shape::Struct { members, .. } = shape else { return false };
    matches!(members[..], [Member { shape: Shape::Struct { .. }, .. }])
}

fn mutate(random: &mut Random, members: &mut Vec<Member>) {
    let [at, other] = [(); 2].map(|()| random.below(members.len()));
    let has_extra = members.iter().any(|member| member.name == "extra");
    let mut shape = &mut members[at].shape;
    while let Shape::Array(inner, _) | Shape::Pointer(inner) = shape {
        shape = inner;
    }
    match (shape, random.below(8)) {
        (Shape::Number(number), 0..=3) => *number = random.below(NUMBERS.len()),
        (Shape::Struct { members, .. }, 0..=4) => mutate(random, members),
        (Shape::Struct { repr, .. }, 5) => *repr = random.pick(&["C, align(16)", "C, align(8)", "Rust"]),
        (_, 6) if !has_extra => {
            members
                .insert(other + 1, Member { name: "extra".into(), shape: Shape::Number(random.below(NUMBERS.len())) });
        }
        _ => members.swap(at, other),
    }
}

/// A small number that differs between the names, and that every type holds.
fn value(path: &str) -> u64 {
    1 + cuda_image::__private::content_id(path.as_bytes()) % 120
}

/// Gives the type, and adds the definitions of its structs.
fn cpp_type(shape: &Shape, name: &str, cpp: &mut String) -> String {
    match shape {
        Shape::Number(number) => NUMBERS[*number].0.to_owned(),
        Shape::Array(element, len) => format!("Array<{}, {len}>", cpp_type(element, name, cpp)),
        Shape::Pointer(pointee) => format!("const {} *", cpp_type(pointee, name, cpp)),
        Shape::Struct { members, .. } => {
            let fields: String =
                members.iter().map(|m| format!("{} {}; ", cpp_type(&m.shape, &m.name, cpp), m.name)).collect();
            writeln!(cpp, "struct S{name} {{ {fields}}};").unwrap();
            format!("S{name}")
        }
    }
}

/// The expression of each number in a value. It is both C++ and Rust.
fn numbers(shape: &Shape, path: &str) -> Vec<String> {
    match shape {
        Shape::Number(_) => vec![path.to_owned()],
        Shape::Array(element, len) => {
            (0..*len).flat_map(|index| numbers(element, &format!("{path}[{index}]"))).collect()
        }
        Shape::Pointer(pointee) => numbers(pointee, &format!("(*{path})")),
        Shape::Struct { members, .. } => {
            members.iter().flat_map(|member| numbers(&member.shape, &format!("{path}.{}", member.name))).collect()
        }
    }
}

fn rust_type(shape: &Shape, name: &str, rust: &mut String) -> String {
    match shape {
        Shape::Number(number) => NUMBERS[*number].1.to_owned(),
        Shape::Array(element, len) => format!("[{}; {len}]", rust_type(element, name, rust)),
        Shape::Pointer(pointee) => format!("*const {}", rust_type(pointee, name, rust)),
        Shape::Struct { members, repr, is_derived } => {
            let fields: String =
                members.iter().map(|m| format!("{}: {}, ", m.name, rust_type(&m.shape, &m.name, rust))).collect();
            let derive = if *is_derived { "#[derive(cuda_rt::Layout)]" } else { "" };
            write!(rust, "{derive} #[repr({repr})] struct S{name} {{ {fields}}} ").unwrap();
            format!("S{name}")
        }
    }
}

fn rust_value(shape: &Shape, name: &str, path: &str) -> String {
    match shape {
        Shape::Number(number) => format!("{}u8 as {}", value(path), NUMBERS[*number].1),
        Shape::Array(element, len) => {
            let elements = (0..*len).map(|index| rust_value(element, name, &format!("{path}[{index}]")) + ", ");
            format!("[{}]", String::from_iter(elements))
        }
        Shape::Pointer(pointee) => {
            format!("Box::into_raw(Box::new({}))", rust_value(pointee, name, &format!("(*{path})")))
        }
        Shape::Struct { members, .. } => {
            let field =
                |m: &Member| format!("{}: {}, ", m.name, rust_value(&m.shape, &m.name, &format!("{path}.{}", m.name)));
            format!("S{name} {{ {} }}", String::from_iter(members.iter().map(field)))
        }
    }
}

/// A function that traps unless every number is right, and returns its first parameter.
fn cpp_function(name: &str, params: &[Member], cpp: &mut String) {
    let types = Vec::from_iter(params.iter().map(|param| cpp_type(&param.shape, &param.name, cpp)));
    let list = Vec::from_iter(types.iter().zip(params).map(|(ty, param)| format!("{ty} {}", param.name))).join(", ");
    let all = params.iter().flat_map(|param| numbers(&param.shape, &param.name));
    let checks: String = all.map(|path| format!("if ({path} != {}) __builtin_trap(); ", value(&path))).collect();
    writeln!(cpp, "extern \"C\" {} {name}({list}) {{ {checks}return {}; }}", types[0], params[0].name).unwrap();
}

/// One line: a module that declares the function, and whose `run` calls it.
fn rust_module(module: usize, name: &str, params: &[Member]) -> String {
    let mut items = String::new();
    let types = Vec::from_iter(params.iter().map(|param| rust_type(&param.shape, &param.name, &mut items)));
    let list: String = types.iter().zip(params).map(|(ty, param)| format!("{}: {ty}, ", param.name)).collect();
    let arguments: String =
        params.iter().map(|param| rust_value(&param.shape, &param.name, &param.name) + ", ").collect();
    let first = params.iter().position(|param| param.name == format!("{name}_0")).unwrap();
    let returned =
        numbers(&params[first].shape, &params[first].name).into_iter().filter(|path| !path.contains("extra"));
    let checks: String = returned.map(|path| format!("assert_eq!({path} as f64, {}.0); ", value(&path))).collect();
    format!(
        "mod m{module} {{ {items} #[cuda_rt::cuda_library(\"ops\")] unsafe extern \"C\" {{ fn {name}({list}) -> {}; }} \
         pub fn run() {{ println!(\"m{module}\"); unsafe {{ let {name}_0 = {name}({arguments}); {checks} }} }} }}\n",
        types[first]
    )
}

/// The modules that rustc refuses, by their index.
fn refused(project: &Project, modules: &[String], left_out: &BTreeSet<usize>) -> BTreeSet<usize> {
    let kept = || (0..modules.len()).filter(|index| !left_out.contains(index));
    let lines = modules.iter().enumerate().map(|(index, line)| if left_out.contains(&index) { "\n" } else { line });
    let calls: String = kept().map(|index| format!("m{index}::run(); ")).collect();
    let main = format!(
        "#![allow(warnings)]\n{}fn main() {{ {calls} println!(\"all are intact\"); }}",
        String::from_iter(lines)
    );
    project.write("src/main.rs", main);
    let text = project.outcome(&mut project.cargo("check --message-format=short")).text;
    let line_of = |line: &str| line.strip_prefix("src/main.rs:")?.split(':').next()?.parse::<usize>().ok();
    text.lines().filter_map(line_of).map(|line| line - 2).collect()
}

#[test]
#[ignore = "slow"]
fn whatever_compiles_passes_its_values_intact() {
    let project = Project::on_fakes("random-declarations", "sources = [{ file = 'k.cpp', kind = 'cpp' }]", &[]);
    let (mut mutants, mut refusals) = (0, 0);
    for mut random in crate::seeded(2) {
        let mut cpp = "template <class T, int N> using Array = T[N];\n".to_owned();
        let mut modules = Vec::new();
        for function in 0..FUNCTIONS {
            let (name, count) = (format!("f{function}"), 1 + random.below(8));
            let params = members(&mut random, &name, count, 0);
            cpp_function(&name, &params, &mut cpp);
            for variant in 0..=MUTANTS {
                let mut params = params.clone();
                (0..variant.min(1 + random.below(2))).for_each(|_| mutate(&mut random, &mut params));
                for param in &mut params {
                    if random.one_in(2) || only_wraps_a_struct(&param.shape) {
                        derive(&mut param.shape);
                    }
                }
                modules.push(rust_module(modules.len(), &name, &params));
            }
        }
        project.write("k.cpp", &cpp);

        // rustc reports the errors of one of its stages at a time.
        let mut left_out = BTreeSet::new();
        loop {
            let more = refused(&project, &modules, &left_out);
            if let Some(right) = more.iter().find(|index| *index % (MUTANTS + 1) == 0) {
                panic!(
                    "a right declaration is refused:\n{}\n{}",
                    modules[*right],
                    project.expect("check --message-format=short", false)
                );
            }
            if more.is_empty() {
                break;
            }
            left_out.extend(more);
        }
        let outcome = project.outcome(&mut project.cargo("run -q"));
        let last = outcome.text.lines().filter_map(|line| line.strip_prefix('m')?.parse::<usize>().ok()).next_back();
        assert!(outcome.succeeded, "{}\n{}\n{cpp}", outcome.text, last.map_or("", |index| &modules[index]));
        assert_has(&outcome.text, &["all are intact"]);
        mutants += FUNCTIONS * MUTANTS;
        refusals += left_out.len();
    }
    println!("{refusals} of {mutants} mutated declarations were refused");
    assert!(refusals > mutants / 3 && refusals < mutants);
}
