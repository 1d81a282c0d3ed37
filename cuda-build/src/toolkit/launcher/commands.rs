//! Reads what `nvcc --dryrun` prints, and picks out the commands that a compiler cache can run.
//!
//! sccache can split nvcc's work itself, but only for some of our steps, with keys that have this machine's paths, and not for
//! every release of nvcc. So it is given the compilers directly.

use std::path::Path;

/// What starts a line that nvcc would run, or that sets a variable.
const PLANNED: &str = "#$ ";
/// The options whose value is a file of C that a front end writes, with line markers.
const WRITES_C: [&str; 3] = ["--gen_c_file_name", "--gen_device_file_name", "--stub_file_name"];

#[derive(Default)]
pub struct DryRun {
    pub variables: Vec<(String, String)>,
    /// For a shell, in order.
    pub lines: Vec<String>,
    /// nvcc's own warnings.
    pub log: String,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Compiler {
    Cicc,
    Cudafe,
    Ptxas,
    Host,
}

/// One run of a compiler on one file, which needs no other.
#[derive(Debug)]
pub struct Compile {
    pub compiler: Compiler,
    pub program: String,
    pub args: Vec<String>,
    /// Where the input is in `args`.
    pub input: usize,
}

impl DryRun {
    pub fn parse(printed: &str) -> Self {
        let mut dry_run = Self::default();
        for line in printed.lines() {
            let Some(planned) = line.strip_prefix(PLANNED) else {
                dry_run.log += &format!("{line}\n");
                continue;
            };
            match planned.split_once('=').filter(|(name, _)| crate::base::words::is_identifier(name)) {
                Some((name, value)) => dry_run.variables.push((name.to_owned(), value.to_owned())),
                None => dry_run.lines.push(planned.to_owned()),
            }
        }
        dry_run
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().rfind(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    /// `None` for a line that is no compile, or that sccache would not run as it stands.
    pub fn compile_in(&self, line: &str) -> Option<Compile> {
        let mut args = shlex::split(line).filter(|words| words.len() > 2)?;
        let program = args.remove(0).replace("$CICC_PATH", self.variable("CICC_PATH").unwrap_or_default());
        if args.iter().any(|arg| arg.contains(['$', '`']) || arg.ends_with("=native")) {
            return None;
        }
        let (compiler, inputs): (_, &[&str]) = match Path::new(&program).file_name()?.to_str()? {
            "cicc" => (Compiler::Cicc, &[".cup", ".ii"]),
            "cudafe++" => (Compiler::Cudafe, &[".ii"]),
            "ptxas" if !args.iter().any(|arg| arg == "--version") => (Compiler::Ptxas, &[".ptx"]),
            _ if args.iter().any(|arg| arg.ends_with("cpp-output")) => (Compiler::Host, &["unit.cpp", "unit.c"]),
            _ => return None,
        };
        // sccache refuses the language of a preprocessed source as an option, and tells it from the file's name.
        while let Some(at) = args.iter().position(|arg| compiler == Compiler::Host && arg == "-x") {
            args.drain(at..args.len().min(at + 2));
        }
        let input =
            args.iter().rposition(|arg| !arg.starts_with('-') && inputs.iter().any(|end| arg.ends_with(end)))?;
        // sccache drops a word that does not follow an option.
        let others = Vec::from_iter(args.iter().enumerate().filter(|(index, _)| *index != input).map(|(_, arg)| arg));
        let has_loose_word = others.windows(2).any(|pair| !pair[0].starts_with('-') && !pair[1].starts_with('-'));
        (!has_loose_word && others.first()?.starts_with('-')).then_some(Compile { compiler, program, args, input })
    }
}

impl Compile {
    pub fn c_outputs(&self) -> impl Iterator<Item = &str> {
        self.args.windows(2).filter(|pair| WRITES_C.contains(&pair[0].as_str())).map(|pair| pair[1].as_str())
    }
}

#[test]
fn only_a_compile_that_sccache_reads_rightly_is_shared() {
    let dry_run = DryRun::parse(
        "nvcc warning : old\n#$ CICC_PATH=/a b/bin\n#$ gcc -E -DA=1 \"unit.cu\" -o \"unit.cpp1.ii\"\n\
         #$ \"$CICC_PATH/cicc\" --orig_src_file_name \"unit.cup\" --stub_file_name unit.stub.c \"unit.cup\" -lto -o \"unit.out\"\n\
         #$ ptxas -arch=sm_80 --version \"unit.ptx\" -o \"x\"\n#$ ptxas -arch=sm_80 --pair one two \"unit.ptx\" -o \"x\"\n",
    );
    let compiles = Vec::from_iter(dry_run.lines.iter().map(|line| dry_run.compile_in(line)));
    let [None, Some(cicc), None, None] = &compiles[..] else { panic!("{compiles:?}") };
    assert_eq!(
        (cicc.program.as_str(), cicc.input, Vec::from_iter(cicc.c_outputs())),
        ("/a b/bin/cicc", 4, vec!["unit.stub.c"])
    );
    assert_eq!(dry_run.log, "nvcc warning : old\n");
}
