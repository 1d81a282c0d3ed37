//! From preprocessed C++ to PTX or LTO-IR, with the compiler's own account of the declarations.

use super::{code_args, unchanged};
use crate::builder::BundleOptions;
use crate::cache::Digest;
use crate::error::Result;
use crate::preprocess::Text;
use crate::session::{Outputs, Session, Step};
use crate::toolkit::{Tool, ptx_target};
use cuda_image::{Arch, Suffix};
use std::sync::Arc;

const OUTPUTS: [&str; 3] = ["unit.out", "unit.gpu", "unit.stub.c"];
const KEEP_DECLARATIONS: &str =
    "-Xcicc=--gen_device_file_name,unit.gpu,--gen_c_file_name,unit.c,--stub_file_name,unit.stub.c";
/// The same files and the cubin, as `nvcc -cubin --keep` leaves them.
const KEPT: [&str; 4] = ["unit.ptx", "unit.cudafe1.gpu", "unit.cudafe1.stub.c", "unit.out"];
/// `nvcc -ptx` runs ptxas as a check, for up to a second. All our PTX is assembled anyway, so this makes it a no-op.
const SKIP_CHECK: &str = "-Xptxas=--version";

/// What becomes of the code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Mode {
    WholeProgram,
    Relocatable,
    Lto,
}

/// What the front end wrote.
#[derive(Clone)]
pub struct Translation(pub(super) Arc<Outputs>);

impl Translation {
    /// The PTX or, with [`Mode::Lto`], a fatbin of LTO-IR.
    pub fn code(&self) -> &[u8] {
        &self.0.files[0]
    }

    /// The program, lowered to C.
    pub fn lowered(&self) -> &[u8] {
        &self.0.files[1]
    }

    /// The host's launch stubs, which have a mangled name even for `extern "C"` kernels.
    pub fn stubs(&self) -> &[u8] {
        &self.0.files[2]
    }

    /// The cubin, if the same step has made it.
    pub fn cubin(&self) -> Option<&[u8]> {
        self.0.files.get(3).map(Vec::as_slice)
    }

    pub fn log(&self) -> &str {
        &self.0.log
    }
}

/// Whether the PTX for `base` also serves `other`. Equal text gives the same machine code either way for the 8.x GPUs,
/// and for a plain target and its `a` or `f` one.
pub fn shares_front_end(base: &Text<'_>, other: &Text<'_>) -> bool {
    let is_8x = |arch: Arch| arch.capability().major == 8;
    let are_alike = base.arch.number() == other.arch.number() || (is_8x(base.arch) && is_8x(other.arch));
    base.arch == other.arch || (base.digest == other.digest && base.arch.suffix() == Suffix::None && are_alike)
}

/// The front end, set up for one text.
pub struct FrontEnd<'a> {
    pub session: &'a Session,
    pub text: &'a Text<'a>,
    pub(super) mode: Mode,
    split: bool,
    args: Vec<String>,
}

impl<'a> FrontEnd<'a> {
    pub fn new(session: &'a Session, text: &'a Text<'a>, mode: Mode, options: &BundleOptions) -> Result<Self> {
        let mut args = vec![text.unit.stable_name_arg()];
        args.extend((mode != Mode::WholeProgram).then(|| "-rdc=true".to_owned()));
        args.extend(code_args(text.unit.input, options, &session.toolkit)?);
        if options.split_compile {
            session.toolkit.require((12, 1), "split-compile")?;
        }
        Ok(Self { session, text, mode, split: options.split_compile, args })
    }

    pub(super) fn step(&self, action: &'static str, outputs: &'a [&'a str]) -> Step<'a> {
        let subject = self.text.unit.subject(Some(self.text.arch));
        Step::new(action, subject, Tool::Nvcc, outputs).args(["unit.cup", "-o", "unit.out"]).args(&self.args)
    }

    pub(super) fn arch_arg(&self) -> String {
        ptx_target(self.text.arch)
    }

    pub(super) fn lto_arg(&self) -> String {
        let target = self.text.arch.virtual_name();
        format!("-gencode=arch={target},code={}", target.replace("compute", "lto"))
    }

    fn check_step(&self, action: &'static str) -> Step<'a> {
        // Older releases always generate code, which takes little time if it is not optimised.
        let no_code = if self.session.toolkit.is_at_least(12, 3) { "-fdevice-syntax-only" } else { "-Xcicc=-O0" };
        self.step(action, &OUTPUTS).args(["-ptx", &self.arch_arg(), no_code, SKIP_CHECK, KEEP_DECLARATIONS])
    }

    pub(super) fn run_on(&self, step: &Step<'_>, text: &[u8]) -> Result<Outputs> {
        self.session.produce(step, |folder| folder.write("unit.cup", text))
    }

    /// The front end and ptxas in one call, the form that sccache understands. It takes only CUDA C++, so the text is
    /// preprocessed again, which changes nothing.
    fn launched_step(&self) -> Step<'a> {
        let arch = self.text.arch;
        let mut step = self.step("compile", &KEPT);
        step.args.splice(..0, ["-x".to_owned(), "cu".to_owned()]);
        step.launch = Some("unit.cup");
        let again = if self.session.toolkit.host.msvc { "-D__CUDA_RUNTIME_H__" } else { "-Xcompiler=-fpreprocessed" };
        step.args([
            again,
            "-cubin",
            "--keep",
            &format!("-gencode=arch={},code={arch}", arch.virtual_name()),
            "-Xptxas=-v",
        ])
    }

    /// Generates code.
    pub fn compile(&self) -> Result<Translation> {
        let mut step = match self.mode {
            Mode::Lto => self.step("compile", &OUTPUTS[..1]).args(["-fatbin", &self.lto_arg()]),
            _ if self.session.launcher.is_some() => self.launched_step(),
            _ => self.step("compile", &OUTPUTS).args([KEEP_DECLARATIONS, "-ptx", &self.arch_arg(), SKIP_CHECK]),
        };
        if self.split {
            step = step.split("--split-compile=");
        }
        let key = self.session.key(&step, &[self.text.digest]);
        let compile = || {
            let history = unchanged::History::new(self, &step);
            let outputs = match history.reuse()? {
                Some(outputs) => outputs,
                None => self.run_on(&step, self.text.bytes(self.session)?)?,
            };
            history.record(key)?;
            Ok(outputs)
        };
        self.session.cached(&step, key, compile).map(Translation)
    }

    /// The declarations of a text that is compiled anyway. A compile to LTO-IR does not keep them.
    pub fn declarations(&self) -> Result<Translation> {
        if self.mode == Mode::Lto { self.check() } else { self.compile() }
    }

    /// Reads the declarations without generating code.
    pub fn check(&self) -> Result<Translation> {
        self.check_with(self.check_step("check"), "")
    }

    /// Like [`check`](Self::check), with questions in C++ after the text. Every one that fails is reported.
    pub fn probe(&self, questions: &str) -> Result<Translation> {
        self.check_with(self.check_step("measure the types of").args(["-Xcudafe=--error_limit=1000000"]), questions)
    }

    fn check_with(&self, step: Step<'_>, appendix: &str) -> Result<Translation> {
        let key = self.session.key(&step, &[self.text.digest, blake3::hash(appendix.as_bytes())]);
        let check = || self.run_on(&step, &[self.text.bytes(self.session)?, appendix.as_bytes()].concat());
        self.session.cached(&step, key, check).map(Translation)
    }

    /// Tells this front end's declarations from any other's.
    pub fn identity(&self) -> Digest {
        self.session.key(&self.check_step("check"), &[self.text.digest])
    }
}
