//! Runs nvcc's front end on one text: to generate code, or only to read its declarations. It is the slowest stage by far.

use crate::base::error::Result;
use crate::plan::BundleOptions;
use crate::runner::cache::Digest;
use crate::runner::{Appetite, Content, Outputs, Step, Subject};
use crate::stage::code_args::code_args;
use crate::stage::preprocess::Text;
use crate::toolkit::{Tool, Toolkit, Tools, ptx_target};
use cuda_image::{Arch, Suffix, Version};

/// nvcc takes a file with this extension to be preprocessed already.
pub const TEXT_FILE: &str = "unit.cup";
const CODE_FILE: &str = "unit.out";
const LOWERED_FILE: &str = "unit.gpu";
const STUBS_FILE: &str = "unit.stub.c";
const KEEP_DECLARATIONS: &str =
    "-Xcicc=--gen_device_file_name,unit.gpu,--gen_c_file_name,unit.c,--stub_file_name,unit.stub.c";

/// `nvcc -ptx` runs ptxas as a check, for up to a second. All our PTX is assembled anyway, so this makes it a no-op.
const SKIP_CHECK: &str = "-Xptxas=--version";

const EVERY_ERROR: &str = "-Xcudafe=--error_limit=1000000";

/// Templates take the most for each byte of text: the 9 MB of one of flash-attn's files take 3.3 GB.
const APPETITE: Appetite = Appetite { base_bytes: 0, per_input_byte: 400 };

/// The nvcc arguments for a pass that generates no device code.
pub fn no_code_args(toolkit: &Toolkit) -> [&'static str; 2] {
    // Older releases always generate code, which takes little time if it is not optimised.
    let no_code = if toolkit.is_at_least(12, 3) { "-fdevice-syntax-only" } else { "-Xcicc=-O0" };
    [no_code, SKIP_CHECK]
}

/// Whether the PTX for `base` also serves `other`, a text of the same unit.
///
/// Equal text gives the same machine code either way for the 8.x GPUs, and for a plain target and its `a` or `f` one.
pub fn can_share(base: &Text<'_>, other: &Text<'_>) -> bool {
    let (from, to) = (base.view.arch, other.view.arch);
    let is_8x = |arch: Arch| arch.capability().major == 8;
    let are_alike = from.number() == to.number() || (is_8x(from) && is_8x(to));
    from == to || (base.digest == other.digest && from.suffix() == Suffix::None && are_alike)
}

/// What becomes of the code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Mode {
    WholeProgram,
    Relocatable,
    Lto,
}

/// What the front end wrote when it generated code.
pub struct Translation {
    /// The PTX or, with [`Mode::Lto`], a fatbin of LTO-IR.
    pub code: Vec<u8>,
    /// A compile to LTO-IR does not keep them.
    pub declarations: Option<Declarations>,

    pub log: String,
}

/// The compiler's own account of what a text declares.
#[derive(Clone)]
pub struct Declarations {
    /// The program, lowered to C.
    pub lowered: Vec<u8>,
    /// The host's launch stubs, which have a mangled name even for `extern "C"` kernels.
    pub stubs: Vec<u8>,
    pub log: String,
}

/// PTX, with the declarations from the same pass.
pub struct Generated {
    pub ptx: Vec<u8>,
    pub declarations: Declarations,
}

impl Generated {
    fn take(mut outputs: Outputs) -> Result<Self> {
        let declarations = Declarations::take(&mut outputs, LOWERED_FILE, STUBS_FILE)?;
        Ok(Self { ptx: outputs.take(CODE_FILE)?, declarations })
    }
}

impl Declarations {
    /// What a compile would give whose PTX is `code`.
    pub fn with_code(self, code: Vec<u8>) -> Outputs {
        let files = [(CODE_FILE, code), (LOWERED_FILE, self.lowered), (STUBS_FILE, self.stubs)];
        Outputs { files: files.map(|(name, bytes)| (name.to_owned(), bytes)).into(), log: self.log }
    }
    fn take(outputs: &mut Outputs, lowered_file: &str, stubs_file: &str) -> Result<Self> {
        Ok(Self { lowered: outputs.take(lowered_file)?, stubs: outputs.take(stubs_file)?, log: outputs.log.clone() })
    }
}

/// The front end, set up for one text.
pub struct FrontEnd<'a> {
    pub tools: &'a Tools,
    pub text: &'a Text<'a>,
    pub mode: Mode,
    splits: bool,
    /// Those that every pass gets.
    pub args: Vec<String>,
}

impl<'a> FrontEnd<'a> {
    pub fn new(tools: &'a Tools, text: &'a Text<'a>, mode: Mode, options: &BundleOptions) -> Result<Self> {
        let mut args = [&text.unit.stable_name_args[..], &text.unit.environment_args].concat();
        if mode != Mode::WholeProgram {
            args.push("-rdc=true".to_owned());
        }
        args.extend(code_args(text.unit.input, options, &tools.toolkit)?);
        if options.split_compile {
            tools.toolkit.require(Version::new(12, 1), "split-compile")?;
        }
        Ok(Self { tools, text, mode, splits: options.split_compile, args })
    }

    pub fn subject(&self) -> Subject {
        self.text.unit.subject().for_target(self.text.view.arch)
    }

    /// A key for the way in which it compiles, whatever the text.
    pub fn command_key(&self) -> Digest {
        self.compile_step(1).command_key()
    }

    /// A step from [`TEXT_FILE`] to [`CODE_FILE`], which does not yet say what that is to hold.
    fn step(&self, action: &'static str) -> Step<'_> {
        self.tools
            .step(Tool::Nvcc, action, self.subject())
            .args([TEXT_FILE, "-o", CODE_FILE])
            .args(&self.args)
            .outputs([CODE_FILE])
            .with_appetite(APPETITE)
    }

    fn ptx_arg(&self) -> String {
        ptx_target(self.text.view.arch)
    }

    fn lto_arg(&self) -> String {
        let target = self.text.view.arch.virtual_name();
        format!("-gencode=arch={target},code={}", target.replace("compute", "lto"))
    }

    pub(super) fn compile_step(&self, threads: usize) -> Step<'_> {
        let step = self.tools.shared(self.step("compile")).input(TEXT_FILE, self.text.whole());
        let step = if self.mode == Mode::Lto { step.args(["-fatbin", &self.lto_arg()]) } else { self.to_ptx(step) };
        if self.splits && threads > 1 { step.on_threads("--split-compile=", threads) } else { step }
    }

    fn to_ptx<'s>(&self, step: Step<'s>) -> Step<'s> {
        step.args([KEEP_DECLARATIONS, "-ptx", &self.ptx_arg(), SKIP_CHECK]).outputs([LOWERED_FILE, STUBS_FILE])
    }

    /// Generates PTX with more arguments than a compile has, and keeps it out of the cache.
    pub fn generate_with(&self, action: &'static str, args: Vec<String>) -> Result<Generated> {
        let step = self.to_ptx(self.step(action).input(TEXT_FILE, self.text.whole())).args(args);
        Generated::take(self.tools.runner.run_uncached(&step)?)
    }

    /// The step that gives the PTX of `text` without optimisation, which takes little longer than to parse it.
    pub fn survey_step<'s>(&'s self, text: Content<'s>) -> Step<'s> {
        self.to_ptx(self.tools.shared(self.step("survey")).input(TEXT_FILE, text)).args(["-Xcicc=-O0"])
    }

    /// Runs a [`survey_step`](Self::survey_step).
    pub fn unoptimised(&self, step: &Step<'_>) -> Result<Generated> {
        Generated::take(self.tools.runner.run(step)?)
    }

    /// The unoptimised IR of each text, unless the compiler gives none.
    pub fn ir_of(&self, texts: [&[u8]; 2]) -> Option<[Vec<u8>; 2]> {
        let runner = &self.tools.runner;
        let in_form = |form: &[&str]| {
            // The IR records the working folder.
            let parent = runner.scratch.folder().ok()?;
            let mut step = self.step("compare").args(form.iter().copied()).args(["-Xcicc=-O0"]);
            step.parent_folder = Some(&parent);
            let run = |text| runner.run_uncached(&step.clone().input(TEXT_FILE, Content::bytes(text)))?.take(CODE_FILE);
            Some([run(texts[0]).ok()?, run(texts[1]).ok()?])
        };
        // OptiX-IR leaves out unused functions, but refuses some of the C++ library from sm_100 on.
        in_form(&["-optix-ir", &self.ptx_arg()]).or_else(|| in_form(&["-fatbin", "-rdc=true", &self.lto_arg()]))
    }

    /// Names the outputs of the [`compile_step`](Self::compile_step).
    pub(super) fn translation(&self, mut outputs: Outputs) -> Result<Translation> {
        let main_output = outputs.take(CODE_FILE)?;
        let declarations = match self.mode {
            Mode::Lto => None,
            Mode::WholeProgram | Mode::Relocatable => Some(Declarations::take(&mut outputs, LOWERED_FILE, STUBS_FILE)?),
        };
        Ok(Translation { code: main_output, declarations, log: outputs.log })
    }

    /// Reads the declarations without generating code.
    pub fn check(&self) -> Result<Declarations> {
        self.run_check("check", &[], "")
    }

    /// Like [`check`](Self::check), with questions in C++ after the text. Every one that fails is reported.
    pub fn probe(&self, questions: &str) -> Result<Declarations> {
        self.run_check("measure the types of", &[EVERY_ERROR], questions)
    }

    /// The unoptimised PTX of the text with definitions in C++ after it. Every one that fails is reported.
    pub fn evaluate(&self, definitions: &str) -> Result<Vec<u8>> {
        let mut step = self.survey_step(self.text.followed_by(definitions)).args([EVERY_ERROR]);
        step.action = "evaluate the constants of";
        Ok(self.unoptimised(&step)?.ptx)
    }

    fn run_check(&self, action: &'static str, args: &[&str], appendix: &str) -> Result<Declarations> {
        let step = self
            .tools
            .shared(self.step(action))
            .args(args.iter().copied())
            .args(["-ptx", &self.ptx_arg()])
            .args(no_code_args(&self.tools.toolkit))
            .args([KEEP_DECLARATIONS])
            .input(TEXT_FILE, self.text.followed_by(appendix))
            .outputs([LOWERED_FILE, STUBS_FILE]);
        Declarations::take(&mut self.tools.runner.run(&step)?, LOWERED_FILE, STUBS_FILE)
    }
}
