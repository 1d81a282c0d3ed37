//! A differential test: for random C++ types, g++ and the generated Rust give every field the same kind, sign and size.
//! That holds for the types of a bundle and for those of a library.

mod source;

use crate::cargo::on_this_checkout;
use crate::project::Project;
use crate::tools::run;
use cuda_image::__private::manifest::{HostType, Library};
use source::{Root, Source, Ty};
use std::fmt::Write;
use std::process::Command;

/// How many fields deep each parameter is followed.
const DEPTH: usize = 3;

const CPP_REPORTS: &str = r#"#include <cstdio>
#include <type_traits>
template <class E> using bare = std::remove_cv_t<std::remove_reference_t<E>>;
template <class T> void number() {
    if (std::is_same_v<T, bool>) std::puts("bool");
    else std::printf("%c%zu\n", std::is_floating_point_v<T> ? 'f' : T(-1) < T(0) ? 'i' : 'u', 8 * sizeof(T));
}
template <class T> void layout() { std::printf("%zu %zu\n", sizeof(T), alignof(T)); }
"#;

const RUST_REPORTS: &str = r#"#![allow(warnings)]
cuda_rt::include_fatbin!(mod k);
cuda_rt::include_library!(mod host);
fn number<R, T>(_: fn(R) -> T) { println!("{}", std::any::type_name::<T>().replace("size", "64")); }
fn layout<R, T>(_: fn(R) -> T) { println!("{} {}", size_of::<T>(), align_of::<T>()); }
fn through_const<T>(_: cuda_rt::ConstPtr<T>) -> T { unreachable!() }
fn through_mut<T>(_: cuda_rt::MutPtr<T>) -> T { unreachable!() }
"#;

/// One way into a parameter, as an expression in each language.
#[derive(Clone)]
struct Access {
    /// The parameter's Rust type.
    root: String,
    cpp: String,
    rust: String,
}

/// The statements of two programs that must print the same lines.
#[derive(Default)]
struct Reports {
    cpp: Vec<String>,
    rust: Vec<String>,
}

impl Reports {
    fn add(&mut self, report: &str, cpp_type: String, root: &str, rust: &str) {
        self.cpp.push(format!("{report}<{cpp_type}>();"));
        self.rust.push(format!("{report}(|v: {root}| {rust});"));
    }

    fn follow_root(&mut self, root: &Root, rust_type: String) {
        let cpp = format!("(*({} *)0)", root.cpp);
        self.follow(&root.ty, Access { root: rust_type, cpp, rust: "v".into() }, DEPTH);
    }

    fn follow(&mut self, ty: &Ty, Access { root, cpp, rust }: Access, depth: usize) {
        let cpp_type = format!("bare<decltype({cpp})>");
        match ty {
            Ty::Number => self.add("number", cpp_type, &root, &rust),
            Ty::Enum => self.add("number", format!("std::underlying_type_t<{cpp_type}>"), &root, &format!("{rust}.0")),
            Ty::Array(element, len) => {
                let last = len - 1;
                self.add("layout", cpp_type, &root, &rust);
                self.follow(
                    element,
                    Access { root, cpp: format!("{cpp}[{last}]"), rust: format!("{rust}[{last}]") },
                    depth,
                );
            }
            Ty::Pointer { pointee, constant } => {
                let through = if *constant { "through_const" } else { "through_mut" };
                self.follow(
                    pointee,
                    Access { root, cpp: format!("(*{cpp})"), rust: format!("{through}({rust})") },
                    depth,
                );
            }
            Ty::Struct(fields) => {
                self.add("layout", cpp_type, &root, &rust);
                for (name, ty) in fields.iter().filter(|_| depth > 0) {
                    let access =
                        Access { root: root.clone(), cpp: format!("{cpp}.{name}"), rust: format!("{rust}.{name}") };
                    self.follow(ty, access, depth - 1);
                }
            }
        }
    }
}

/// A struct of a template has no fields until something instantiates it, so the library's source has the reports too.
fn host_code(source: &Source) -> String {
    let mut reports = Reports::default();
    source.roots.iter().for_each(|root| reports.follow_root(root, String::new()));
    let Source { types, host_functions, .. } = source;
    format!("{CPP_REPORTS}{types}{host_functions}static void instantiate() {{\n{}\n}}", reports.cpp.join("\n"))
}

/// The Rust path of the struct that a kernel takes or points to.
fn root_path(manifest: &cuda_image::__private::manifest::Manifest, kernel: &str) -> String {
    let kernel = manifest.kernels.iter().find(|found| found.info.name() == kernel).unwrap();
    let name = kernel.info.params()[0].ty().leaf().to_string();
    let Some(ty) = manifest.types.iter().find(|ty| ty.name == name) else { panic!("{:?} is untyped", kernel.info) };
    format!("k::{}", ty.path.join("::"))
}

/// The Rust path of the struct that the kernel's host function points to.
fn host_root_path(library: &Library, kernel: &str) -> String {
    let function = library.functions.iter().find(|function| function.name == format!("host_{kernel}")).unwrap();
    let HostType::Value(pointer) = &function.prototype.params[0].ty else { panic!("{function:?}") };
    let name = pointer.leaf().to_string();
    let Some(ty) = library.types.iter().find(|ty| ty.name == name) else { panic!("{function:?} is untyped") };
    format!("host::{}", ty.path.join("::"))
}

#[test]
#[ignore = "slow"]
fn the_generated_rust_agrees_with_the_cpp_compiler() {
    let manifest = format!(
        "{}[package.metadata.cuda.k]\nfiles = 'kernels/*.cu'\narchs = '80'\nflags = '-w'\n[package.metadata.cuda.host]\n\
         sources = [{{ file = 'kernels/*.cpp', kind = 'cpp' }}]\nstatic = true\nflags = '-w'",
        on_this_checkout()
    );
    let project = Project::package("random-types", &manifest, &[]);
    let mut compared = 0;
    for mut random in crate::seeded(2) {
        // The two files use the same names for different types.
        let sources = ["a", "b"].map(|name| Source::generate(name, &mut random));
        for source in &sources {
            project.write(format!("kernels/{}.cu", source.name), format!("{}{}", source.types, source.kernels));
            project.write(format!("kernels/{}.cpp", source.name), host_code(source));
        }
        // Shown if the test fails.
        println!("{}\n{}\n{}", sources[0].types, sources[1].types, project.build().warnings());
        let manifest = project.manifest();
        let library = project.library("host");

        let mut expected = String::new();
        let mut rust = Vec::new();
        for source in &sources {
            let mut reports = Reports::default();
            for root in &source.roots {
                for path in [root_path(&manifest, &root.kernel), host_root_path(&library, &root.kernel)] {
                    reports.follow_root(root, path);
                }
            }
            project.write(
                "judge.cpp",
                format!("{CPP_REPORTS}{}int main() {{\n{}\n}}", source.types, reports.cpp.join("\n")),
            );
            run(Command::new("g++")
                .args(["-std=gnu++17", "-w", "judge.cpp", "-o", "judge"])
                .current_dir(&project.root));
            expected += &run(&mut Command::new(project.path("judge")));
            rust.extend(reports.rust);
        }
        let mut main = RUST_REPORTS.to_owned();
        write!(main, "fn main() {{\n{}\n}}", rust.join("\n")).unwrap();
        project.write("src/main.rs", main);
        let printed = run(&mut project.cargo("run --quiet"));

        assert_eq!((printed.lines().count(), expected.lines().count()), (rust.len(), rust.len()));
        for ((ours, theirs), statement) in printed.lines().zip(expected.lines()).zip(&rust) {
            assert_eq!(ours, theirs, "{statement}");
        }
        compared += rust.len();
    }
    println!("{compared} fields and pointees were compared");
    assert!(compared > 200);
}
