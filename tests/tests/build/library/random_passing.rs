//! A differential test: a random small struct that gets a binding reaches the C++ whole, and comes back whole.

use crate::project::Project;
use cuda_tests::assert_has;
use cuda_tests::random::Random;
use std::fmt::Write;

const STRUCTS: usize = 120;
const NUMBERS: [&str; 9] = ["float", "float", "float", "double", "double", "char", "short", "int", "long"];

/// A struct or union, with the expression of each number in it after `v`.
#[derive(Clone)]
struct Record {
    name: String,
    numbers: Vec<String>,
}

fn define(random: &mut Random, earlier: &[Record], cpp: &mut String) -> Record {
    let name = format!("S{}", earlier.len());
    let is_union = random.one_in(8);
    let mut body = String::new();
    let mut numbers = Vec::new();
    for index in 0..random.pick(&[0, 1, 1, 2, 2, 2, 3, 4]) {
        let field = format!("f{index}");
        let mut own = vec![format!(".{field}")];
        body += &match random.below(10) {
            0 => format!("int {field} : 7; "),
            1 => format!("alignas(8) float {field}; "),
            2 => {
                own = vec![format!(".{field}[0]"), format!(".{field}[1]")];
                format!("{} {field}[2]; ", random.pick(&NUMBERS))
            }
            3 | 4 if !earlier.is_empty() => {
                let Record { name, numbers } = random.pick(&earlier[..earlier.len().min(30)]);
                own = numbers.iter().map(|number| format!(".{field}{number}")).collect();
                format!("{name} {field}; ")
            }
            _ => format!("{} {field}; ", random.pick(&NUMBERS)),
        };
        if is_union {
            numbers.clear();
        }
        numbers.extend(own);
    }
    let keyword = if is_union { "union" } else { "struct" };
    let attribute = random.pick(&["", "", "", "", "", "", "__attribute__((packed))", "__attribute__((aligned(16)))"]);
    writeln!(cpp, "{keyword} {attribute} {name} {{ {body}}};").unwrap();
    Record { name, numbers }
}

/// `fill` sets every number, `holds` compares them, and `pick` returns its second struct if all that it got is right.
fn add_functions(Record { name, numbers }: &Record, cpp: &mut String) {
    let each = |operator: &str, separator: &str| -> String {
        let number = |(index, path)| format!("v{path} {operator} seed + {}{separator}", index % 30);
        numbers.iter().enumerate().map(number).collect()
    };
    let text = format!(
        "extern \"C\" void fill_{name}({name} &v, int seed) {{ {} }}
        extern \"C\" bool holds_{name}(const {name} &v, int seed) {{ return {} true; }}
        extern \"C\" {name} pick_{name}(int a, {name} first, double b, {name} second, int c, float d) {{
            if (a != 1 || b != 2 || c != 3 || d != 4 || !holds_{name}(first, 5)) __builtin_trap();
            return second;
        }}\n",
        each("=", "; "),
        each("==", " && ")
    );
    *cpp += &text;
}

#[test]
#[ignore = "slow"]
fn rust_and_cpp_pass_a_struct_alike() {
    let keys = "flags = '-w'\nsources = [{ file = 'structs.cpp', kind = 'cpp' }]";
    let project = Project::on_fakes("random-passing", keys, &[]);
    let mut bound = 0;
    let mut generated = 0;
    for mut random in crate::seeded(1) {
        let mut cpp = String::new();
        let mut records = Vec::new();
        for _ in 0..STRUCTS {
            records.push(define(&mut random, &records, &mut cpp));
        }
        // Shown if the test fails.
        println!("{cpp}");
        records.iter().for_each(|record| add_functions(record, &mut cpp));
        project.write("structs.cpp", cpp);
        project.build();

        let functions = project.library("ops").functions;
        let mut main =
            "cuda_rt::include_library!(mod ops); fn main() { let s = cuda_rt::context(0).unwrap().default_stream();"
                .to_owned();
        for name in functions.iter().filter_map(|function| function.name.strip_prefix("pick_")) {
            main += &format!(
                "unsafe {{ println!(\"{name}\"); let [mut first, mut second] = [ops::{name}::default(); 2];
                ops::raw::fill_{name}(&mut first, 5); ops::raw::fill_{name}(&mut second, 20);
                assert!(ops::raw::holds_{name}(&ops::raw::pick_{name}(1, first, 2.0, second, 3, 4.0), 20));
                assert!(ops::raw::holds_{name}(&ops::pick_{name}(&s, 1, first, 2.0, second, 3, 4.0).unwrap(), 20)); }}\n"
            );
            bound += 1;
        }
        project.write("src/main.rs", main + "println!(\"all are whole\"); }");
        assert_has(&project.expect("run", true), &["all are whole"]);
        generated += STRUCTS;
    }
    println!("{bound} of {generated} structs got a binding and were passed");
    assert!(bound > generated / 2);
}
