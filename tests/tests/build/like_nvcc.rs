//! A differential test: whatever the options, each pass has the macros of plain nvcc's, and gives its instructions.

use crate::project::Project;
use crate::tools::{NVCC, RELEASE, instructions, pip, run};
use cuda_tests::random::Random;
use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

const BUILDS_PER_SEED: usize = 4;

const FLAGS: [&str; 16] = [
    "--use_fast_math",
    "-O2",
    "-G",
    "-g",
    "-lineinfo",
    "-std=c++20",
    "--extended-lambda",
    "--expt-relaxed-constexpr",
    "--default-stream=per-thread",
    "-maxrregcount=40",
    "--fmad=false",
    "--ftz=true",
    "--prec-div=false",
    "-Xptxas=-O1",
    "-Xcompiler=-fopenmp",
    "-DNDEBUG",
];

/// What the host compiler defines by itself for some of those flags. nvcc's own macros are read from its commands.
const HOST_MACROS: [&str; 5] = ["__cplusplus", "__OPTIMIZE__", "_OPENMP", "__FAST_MATH__", "__CUDACC_RDC__"];

#[derive(Debug)]
struct Case {
    is_library: bool,
    is_rdc: bool,
    is_lto: bool,
    files: &'static [&'static str],
    archs: Vec<&'static str>,
    flags: BTreeSet<&'static str>,
}

impl Case {
    fn new(random: &mut Random) -> Self {
        let newest: &[&str] = if RELEASE.major >= 13 { &["100f", "100a", "120f", "120"] } else { &["90a"] };
        let lists = [vec!["80"], vec!["90a"], vec![random.pick(newest)], vec!["86", random.pick(newest)]];
        let mut flags: BTreeSet<_> = (0..random.below(4)).map(|_| random.pick(&FLAGS)).collect();
        let is_library = random.one_in(2);
        let is_lto = !is_library && random.one_in(2);
        if is_lto || flags.contains("-lineinfo") {
            flags.remove("-G");
        }
        let files = random.pick(&[&["a.cu"][..], &["a.cu", "b.cu"]]);
        Self { is_library, is_rdc: random.one_in(2), is_lto, files, archs: random.pick(&lists), flags }
    }

    fn is_linked(&self) -> bool {
        self.is_rdc || self.is_lto || (!self.is_library && self.files.len() > 1)
    }

    fn keys(&self) -> String {
        let Self { is_library, is_lto, files, .. } = self;
        let flags = Vec::from_iter(self.flags.iter().chain(self.is_rdc.then_some(&"-rdc=true")));
        let archs = Vec::from_iter(self.archs.iter().map(|arch| format!("{arch}-real")));
        format!("static = {is_library}\nlto = {is_lto}\nfiles = {files:?}\narchs = {archs:?}\nflags = {flags:?}")
    }

    /// nvcc's arguments for code of this kind, which is `sm` or `lto`.
    fn args(&self, code: &str) -> String {
        let targets = self.archs.iter().map(|arch| format!("-gencode=arch=compute_{arch},code={code}_{arch}"));
        Vec::from_iter(targets.chain(self.flags.iter().map(|flag| flag.to_string()))).join(" ")
    }

    fn compile_args(&self, file: &str) -> String {
        let args = self.args(if self.is_lto { "lto" } else { "sm" });
        format!("-c -rdc={} {args} {file} -o {file}.o", self.is_linked())
    }
}

/// The name of each macro that nvcc defines in any of its steps.
fn macro_names(project: &Project, case: &Case) -> BTreeSet<String> {
    let output = project.command(NVCC).arg("--dryrun").args(case.compile_args("a.cu").split(' ')).output().unwrap();
    let commands = String::from_utf8(output.stderr).unwrap().replace("-D ", "-D").replace('"', "");
    let defined = commands.split_whitespace().filter_map(|word| word.strip_prefix("-D")?.split('=').next());
    defined.chain(HOST_MACROS).map(str::to_owned).collect()
}

/// A file whose kernel stores a hash of each macro, and whose host code holds their text.
fn source(file: &str, case: &Case, macros: &BTreeSet<String>) -> String {
    let stem = &file[..1];
    let stores: String = macros.iter().map(|name| format!("*out++ = Hashed<hash(TEXT({name}))>::value;\n")).collect();
    let texts: String = macros.iter().map(|name| format!("\"{name}=\" TEXT({name}) \";\"\n")).collect();
    let linkage = if case.is_linked() { "" } else { "static" };
    let helper = match stem == "a" || !case.is_linked() {
        true => format!("{linkage} __device__ float helper(float x, float y) {{ return sinf(x) / y + x * y; }}"),
        false => "__device__ float helper(float, float);".to_owned(),
    };
    format!(
        "#define QUOTE(...) #__VA_ARGS__\n#define TEXT(name) QUOTE(name)
        __host__ __device__ constexpr unsigned hash(const char *text) {{ return *text ? *text + 31 * hash(text + 1) : 0; }}
        template <unsigned N> struct Hashed {{ static constexpr unsigned value = N; }};
        {helper}
        extern \"C\" __global__ void {stem}(unsigned *out, float *x) {{ {stores} x[0] = helper(x[1], x[2]); }}
        extern \"C\" const char *macros_{stem}() {{ return \"<<<\" {texts} \">>>\"; }}"
    )
}

/// The text that the first function of [`source`] in an object returns.
fn host_macros(file: &Path) -> Vec<String> {
    let bytes = String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
    bytes.split_once("<<<").unwrap().1.split_once(">>>").unwrap().0.split(';').map(str::to_owned).collect()
}

/// pip's toolkit does not have libNVVM where nvlink looks for it, so this is in a copy of that, made of links, which does.
fn nvcc_that_can_link(project: &Project) -> PathBuf {
    let (real, copy) = (Path::new(NVCC).with_file_name(".."), project.beside("toolkit"));
    let library = real.join("lib/libnvvm.so.4");
    if !library.exists() {
        return NVCC.into();
    }
    for folder in ["bin", "nvvm/lib64"] {
        std::fs::create_dir_all(copy.join(folder)).unwrap();
    }
    symlink(library, copy.join("nvvm/lib64/libnvvm.so")).unwrap();
    let programs =
        std::fs::read_dir(real.join("bin")).unwrap().map(|entry| Path::new("bin").join(entry.unwrap().file_name()));
    for part in programs.chain(["include", "lib", "nvvm/libdevice"].map(PathBuf::from)) {
        symlink(real.join(&part), copy.join(&part)).unwrap();
    }
    copy.join("bin/nvcc")
}

#[test]
#[ignore = "slow"]
fn each_pass_sees_what_nvccs_would() {
    for mut random in crate::seeded(2) {
        for _ in 0..BUILDS_PER_SEED {
            let case = Case::new(&mut random);
            println!("{case:?}");
            let project = Project::new(&case.keys(), &[("a.cu", "")]);
            let macros = macro_names(&project, &case);
            for file in case.files {
                project.write(file, source(file, &case, &macros));
                project.nvcc(&case.compile_args(file));
            }
            let objects = Vec::from_iter(case.files.iter().map(|file| format!("{file}.o")));
            let mut expected = if case.is_linked() {
                // With LTO, nvlink wants the device runtime even where nothing calls it.
                let link = match case.is_lto {
                    true => format!("-dlto -L{}", Path::new(NVCC).with_file_name("../lib").display()),
                    false => "-cudadevrt none".to_owned(),
                };
                let args = format!("-dlink {link} {} {} -o linked.o", case.args("sm"), objects.join(" "));
                run(Command::new(nvcc_that_can_link(&project)).args(args.split(' ')).current_dir(project.path("")));
                instructions(&project.path("linked.o"))
            } else {
                objects.iter().flat_map(|object| instructions(&project.path(object))).collect()
            };
            expected.sort();

            project.build();
            if case.is_library {
                assert_eq!(host_macros(&project.archive()), host_macros(&project.path("a.cu.o")), "{case:?}");
            }
            let ours = instructions(&if case.is_library { project.archive() } else { project.fatbin_path() });
            assert!(ours == expected, "{case:?} gives\n{}\nand nvcc\n{}", ours.join("\n"), expected.join("\n"));
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_kernel_can_call_cub() {
    let source = "#include <cub/device/device_reduce.cuh>
        __global__ void k(void *storage, size_t bytes, const int *in, int *out) { cub::DeviceReduce::Sum(storage, bytes, in, out, 9); }";
    let project = Project::new("archs = '80-real'\nflags = ['-rdc=true', '-std=c++17']", &[("k.cu", source)]);
    project.build();
    assert!(project.handles().contains(&"k(*mut void, usize, *const i32, *mut i32)".to_owned()));
}

/// The folder that has the `include` and `lib` of NVIDIA's NVSHMEM.
pub fn nvshmem() -> std::path::PathBuf {
    pip(&[&format!("nvidia-nvshmem-cu{}==3.9.1", RELEASE.major)]).join("nvidia/nvshmem")
}

pub const NVSHMEM_KERNEL: &str =
    "#include <nvshmem.h>\n__global__ void k(int *p) { nvshmem_int_p(p, nvshmem_my_pe(), 0); }";

#[test]
#[ignore = "slow"]
fn a_bundle_links_with_nvshmem() {
    let (include, archive) = (nvshmem().join("include"), nvshmem().join("lib/libnvshmem_device.a"));
    let keys = format!("archs = '90-real'\nfiles = ['k.cu', {archive:?}]\ninclude = {include:?}");
    let project = Project::new(&keys, &[("k.cu", NVSHMEM_KERNEL)]);
    project.build();
    assert!(project.handles().contains(&"k(*mut i32)".to_owned()));
}
