//! A differential test of incremental builds: after each random edit, no kernel is older than its source.
//!
//! Every definition of the program stores a mark of its own, which an edit replaces. A kernel is current if cuobjdump finds the
//! same marks in it as in a whole build's.

use crate::project::Project;
use crate::tools::instructions;
use cuda_tests::random::Random;
use std::collections::BTreeSet;
use std::path::Path;

const EDITS: usize = 10;
const HELPERS: usize = 8;
/// What the marks start with, in hexadecimal. A counter follows.
const MARK: &str = "0x5a7e";

/// Ways to define a helper, in which `#` is its number, `@` its mark and `CALL` the call of an earlier one.
const FORMS: [&str; 8] = [
    "__device__ void h#(volatile int *p, int n) { p[n] = @; CALL }",
    "static __device__ __forceinline__ void h#(volatile int *p, int n) { p[n] = @; CALL }",
    "static __device__ __noinline__ void h#(volatile int *p, int n) { p[n] = @; CALL }",
    "template <class T> __device__ void h#(volatile T *p, int n) { [=] { p[n] = @; }(); CALL }",
    "constexpr int C# = @;\ninline __device__ void h#(volatile int *p, int n) { p[n] = C#; CALL }",
    "struct S# { int v = @; };\ninline __device__ void h#(volatile int *p, int n) { p[n] = S#().v; CALL }",
    "__device__ const int T#[2] = {1, @};\ninline __device__ void h#(volatile int *p, int n) { p[n] = T#[1]; CALL }",
    "inline __device__ void h#(volatile int *p, int n) { volatile __shared__ int s[8]; s[n] = @; *p = s[*p]; printf(\"#\"); CALL }",
];

struct Definition {
    name: usize,
    form: &'static str,
    mark: usize,
    callee: Option<usize>,
}

struct Program {
    helpers: Vec<Definition>,
    kernels: Vec<Definition>,
    blank_lines: usize,
    counter: usize,
    random: Random,
}

impl Definition {
    fn source(&self) -> String {
        let call = self.callee.map_or(String::new(), |callee| format!("h{callee}(p + 8, {});", 1 + self.mark % 5));
        let text = self.form.replace('#', &self.name.to_string()).replace("CALL", &call);
        text.replace('@', &format!("{MARK}{:04x}", self.mark)) + "\n"
    }
}

impl Program {
    fn new(random: Random) -> Self {
        let mut program = Self { helpers: Vec::new(), kernels: Vec::new(), blank_lines: 0, counter: 0, random };
        program.helpers = (0..HELPERS).map(|name| program.helper(name)).collect();
        program.kernels = (0..12).map(|_| program.kernel()).collect();
        program
    }

    fn count(&mut self) -> usize {
        self.counter += 1;
        self.counter
    }

    fn helper(&mut self, name: usize) -> Definition {
        let callee = Some(self.random.below(2 * HELPERS)).filter(|callee| *callee < name);
        Definition { name, form: self.random.pick(&FORMS), mark: self.count(), callee }
    }

    fn kernel(&mut self) -> Definition {
        let form = self.random.pick(&[
            "extern \"C\" __global__ void k#(volatile int *p) { *p = @; CALL }",
            "template <class T> __global__ void k#(volatile T *p) { *p = @; CALL }\ntemplate __global__ void k#(volatile int *);",
        ]);
        Definition { name: self.count(), form, mark: self.count(), callee: Some(self.random.below(HELPERS)) }
    }

    fn edit(&mut self) {
        let helper = self.random.below(HELPERS);
        let kernel = self.random.below(self.kernels.len());
        match self.random.below(9) {
            0 | 1 => self.helpers[helper].mark = self.count(),
            2 => self.helpers[helper] = self.helper(helper),
            3 => self.kernels[kernel].mark = self.count(),
            4 => self.kernels[kernel].name = self.count(),
            5 => {
                let added = self.kernel();
                self.kernels.insert(kernel, added);
            }
            6 => drop(self.kernels.remove(kernel)),
            7 => self.kernels.swap(0, kernel),
            _ => self.blank_lines += 1,
        }
    }

    fn source(&self) -> String {
        let definitions: String = self.helpers.iter().chain(&self.kernels).map(Definition::source).collect();
        format!("#include <cstdio>\n__device__ int first;\n{}{definitions}", "\n".repeat(self.blank_lines))
    }
}

/// Each kernel, with the marks in its instructions and in those of the functions that it calls.
fn marks(fatbin: &Path) -> Vec<(String, BTreeSet<String>)> {
    let of_kernel = |listing: &String| {
        let operands = listing.lines().flat_map(|line| line.split([' ', ',', ';']));
        let marks = operands.filter(|word| word.starts_with(MARK) && word.len() == MARK.len() + 4);
        (listing.lines().next().unwrap().to_owned(), marks.map(str::to_owned).collect())
    };
    instructions(fatbin).iter().map(of_kernel).collect()
}

#[test]
#[ignore = "slow"]
fn no_kernel_is_older_than_its_source() {
    let (mut edits, mut partial) = (0, 0);
    for random in crate::seeded(2) {
        let mut program = Program::new(random);
        // For sm_80, ptxas writes some constants as pairs of floats.
        let project = Project::new("archs = '86'\nflags = ['-w']", &[("k.cu", &program.source())]);
        let whole = project.cleaned().with("CUDA_BUILD_CACHE", project.beside("whole"));
        let project = project.with("CUDA_BUILD_INCREMENTAL", "1");
        project.build();
        for _ in 0..EDITS {
            let before = program.source();
            while program.source() == before {
                program.edit();
            }
            project.write("k.cu", program.source());
            // With one job, no second thread gets a head start.
            let outcome = project.with("NUM_JOBS", program.random.pick(&["1", "2"])).build();
            whole.build();
            let current = marks(&whole.fatbin_path());
            assert!(current.iter().all(|(_, marks)| marks.len() >= 2), "{current:?}");
            assert_eq!(marks(&project.fatbin_path()), current, "{}", program.source());
            assert_eq!(project.handles(), whole.handles());
            edits += 1;
            partial += usize::from(!outcome.ran("join").is_empty() && outcome.ran("compile").is_empty());
        }
    }
    println!("{partial} of {edits} edits compiled only some kernels");
    assert!(2 * partial >= edits);
}
