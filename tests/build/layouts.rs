//! Generates random C++ structs, and the same questions about them for nvcc and for rustc.

use crate::random::Random;
use std::fmt::Write;
use std::path::Path;

const STRUCTS: usize = 240;

const LEAVES: [&str; 26] = [
    "bool",
    "char",
    "unsigned char",
    "short",
    "int",
    "unsigned",
    "long",
    "size_t",
    "unsigned long long",
    "__int128",
    "float",
    "double",
    "__half",
    "__nv_bfloat16",
    "__nv_fp8_e4m3",
    "float2",
    "float3",
    "float4",
    "char3",
    "double2",
    "const float *",
    "void *",
    "Small",
    "Wide",
    "Pair<char, double>",
    "Pair<short, Small>",
];

const PRELUDE: &str = "#include <cstddef>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#pragma nv_diag_suppress 1427
enum class Small : unsigned char { A };
enum Wide { Huge = 1ll << 40 };
template <class A, class B> struct Pair { A a; B b; };
";

/// Writes `layouts.cu`, whose variable `answers` has nvcc's numbers, and `layouts.rs`, an array with rustc's.
pub fn generate(out: &Path) {
    let mut random = Random::new(0x5eed);
    let (mut cpp, mut answers, mut rust) = (PRELUDE.to_owned(), String::new(), String::new());
    // The fields of each struct, with those of its base, and the structs that are small enough to build on.
    let (mut all_fields, mut small): (Vec<Vec<String>>, Vec<usize>) = (Vec::new(), Vec::new());
    for index in 0..STRUCTS {
        let (is_union, is_packed) = [(true, false), (false, true)].get(random.below(16)).copied().unwrap_or_default();
        let earlier = |random: &mut Random, odds| {
            (!is_union && !is_packed && !small.is_empty() && random.one_in(odds)).then(|| random.pick(&small))
        };
        let base = earlier(&mut random, 4);
        let (mut fields, mut body, mut is_small) =
            (base.map_or(Vec::new(), |base| all_fields[base].clone()), String::new(), true);
        for member in 0..1 + random.below(6) {
            let (name, nested) = (format!("f{index}_{member}"), earlier(&mut random, 6));
            let choices = if is_packed || is_union { 12 } else { LEAVES.len() };
            let ty = nested.map_or_else(|| LEAVES[random.below(choices)].to_owned(), |nested| format!("S{nested}"));
            is_small &= nested.is_none();
            let (before, after) = match random.below(14) {
                0 => {
                    write!(body, "unsigned {name} : {}; ", 1 + random.below(20)).unwrap();
                    continue;
                }
                1 if !is_packed && nested.is_none() => (format!("alignas({}) ", 16 << random.below(2)), String::new()),
                2 | 3 => (String::new(), format!("[{}]", 1 + random.below(4))),
                4 => (String::new(), "[2][3]".to_owned()),
                _ => Default::default(),
            };
            write!(body, "{before}{ty} {name}{after}; ").unwrap();
            fields.extend((!is_union).then_some(name));
        }
        // A constructor lets a derived struct use the padding at the end.
        if !is_union && random.below(3) == 0 {
            write!(body, "__device__ S{index}() {{}} ").unwrap();
        }
        let attribute = match random.below(8) {
            _ if is_packed => "__attribute__((packed))",
            0 => "alignas(64)",
            _ => "",
        };
        let (keyword, parent) =
            (if is_union { "union" } else { "struct" }, base.map_or(String::new(), |base| format!(": S{base}")));
        writeln!(cpp, "{keyword} {attribute} S{index} {parent} {{ {body}}};").unwrap();
        let param = if random.below(2) == 0 && is_small && base.is_none() { "" } else { "*" };
        writeln!(cpp, "__global__ void k{index}(S{index} {param}s) {{}}").unwrap();

        writeln!(answers, "sizeof(S{index}), alignof(S{index}),").unwrap();
        writeln!(
            rust,
            "(\"size of S{index}\", size_of::<S{index}>()), (\"alignment of S{index}\", align_of::<S{index}>()),"
        )
        .unwrap();
        for field in &fields {
            writeln!(answers, "offsetof(S{index}, {field}),").unwrap();
            writeln!(rust, "(\"{field} in S{index}\", offset_of!(S{index}, {field})),").unwrap();
        }
        small.extend((is_small && !is_union && attribute != "alignas(64)").then_some(index));
        all_fields.push(fields);
    }
    std::fs::write(out.join("layouts.cu"), format!("{cpp}__device__ unsigned answers[] = {{\n{answers}}};\n")).unwrap();
    std::fs::write(out.join("layouts.rs"), format!("[\n{rust}]\n")).unwrap();
}
