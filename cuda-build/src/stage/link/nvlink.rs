//! Has nvlink link relocatable cubins or LTO-IR, and words its errors.

use super::nvvm;
use crate::base::error::{Cause, Error, Result};
use crate::base::files::digest_of;
use crate::plan::Flags;
use crate::runner::{Alias, Content, Step, Subject};
use crate::stage::assemble::{Assembled, PtxModule, assemble};
use crate::toolkit::{Tool, Tools};
use cuda_image::Arch;

pub const DEVICE_RUNTIME: &str = if cfg!(windows) { "cudadevrt.lib" } else { "libcudadevrt.a" };
const OUTPUT_FILE: &str = "linked.out";

/// A relocatable cubin, or a fatbin of LTO-IR.
#[derive(Clone)]
pub struct LinkInput {
    /// Where it came from, for messages.
    pub label: String,
    pub bytes: Vec<u8>,
    pub is_lto: bool,
}

/// How much of the program a link of LTO-IR has.
#[derive(Clone, Copy, PartialEq)]
pub enum LtoScope {
    Whole,
    /// Other code will be linked later, so whatever that may refer to is kept.
    Partial,
}

#[derive(Clone)]
pub struct Link<'a> {
    pub tools: &'a Tools,
    pub subject: Subject,
    pub arch: Arch,
    pub inputs: Vec<LinkInput>,
    pub flags: &'a Flags,
}

/// What nvlink wrote.
struct Linked {
    bytes: Vec<u8>,
    log: String,
}

impl Link<'_> {
    pub fn to_cubin(&self) -> Result<Assembled> {
        let mut args = vec![format!("-arch={}", self.arch), "-v".to_owned()];
        args.extend(self.flags.is_debug().then(|| "-g".to_owned()));
        let linked = if self.has_lto() {
            args.extend(self.code_args());
            self.run(&args).map_err(|error| self.error_without_lto(&error).unwrap_or(error))?
        } else {
            self.run(&args)?
        };
        Ok(Assembled { cubin: linked.bytes, log: linked.log })
    }

    /// Every input must be LTO-IR.
    pub fn to_ptx(&self, scope: LtoScope) -> Result<Vec<u8>> {
        let mut args = vec![format!("-arch={}", self.arch.virtual_name()), "-emit-ptx".to_owned()];
        if scope == LtoScope::Partial {
            args.push("--force-partial-lto".to_owned());
        }
        let mut ptx = self.run(&args)?.bytes;
        ptx.retain(|&byte| byte != 0);
        Ok(ptx)
    }

    fn has_lto(&self) -> bool {
        self.inputs.iter().any(|input| input.is_lto)
    }

    /// The user's options that nvcc gives nvlink for LTO-IR, since that then generates the code and runs ptxas.
    fn code_args(&self) -> Vec<String> {
        let value =
            |arg: &String| Some(arg.strip_prefix("-Xptxas=").or(arg.strip_prefix("--ptxas-options="))?.to_owned());
        let for_ptxas = self.flags.nvcc.iter().filter_map(value).chain(["-v".to_owned()]);
        let mut args = Vec::from_iter(for_ptxas.map(|value| format!("-Xptxas={value}")));
        for option in ["-maxrregcount", "-split-compile"] {
            args.extend(self.flags.value(&[option, &format!("-{option}")]).map(|value| format!("{option}={value}")));
        }
        args
    }

    /// The error of an ordinary link of the same inputs, which unlike that of LTO says where a symbol is.
    fn error_without_lto(&self, error: &Error) -> Option<Error> {
        if error.cause() != Cause::Rejected {
            return None;
        }
        let mut cubins = Vec::new();
        for input in &self.inputs {
            let alone = Link { inputs: vec![input.clone()], ..self.clone() };
            let text = alone.to_ptx(LtoScope::Partial).ok()?;
            let ptx = PtxModule { text, arch: self.arch, relocatable: true, code_args: self.flags.nvcc.clone() };
            let bytes = assemble(self.tools, self.subject.clone(), &ptx, 1).ok()?.cubin;
            cubins.push(LinkInput { label: input.label.clone(), bytes, is_lto: false });
        }
        Link { inputs: cubins, ..self.clone() }.to_cubin().err()
    }

    fn run(&self, output_args: &[String]) -> Result<Linked> {
        let step = self.step(output_args)?;
        let mut outputs = self.tools.runner.run(&step).map_err(with_remedy)?;
        let bytes = outputs.take(OUTPUT_FILE)?;
        let mut log = outputs.log;
        for Alias { plain, real } in &step.subject.aliases {
            log = log.replace(plain, real);
        }
        Ok(Linked { bytes, log })
    }

    fn step(&self, output_args: &[String]) -> Result<Step<'_>> {
        let toolkit = &self.tools.toolkit;
        let mut step = self.tools.step(Tool::Nvlink, "link", self.subject.clone());
        step = step.args(output_args).args(["-o", OUTPUT_FILE]).outputs([OUTPUT_FILE]);
        if self.has_lto() {
            // nvlink wants libNVVM at a path that pip's layout does not have.
            let library = nvvm::library(toolkit)?;
            let place = match library.file_name() {
                Some(file) if cfg!(windows) => format!("nvvm/bin/{}", file.display()),
                _ => "nvvm/lib64/libnvvm.so".to_owned(),
            };
            step = step.args(["-dlto", "-nvvmpath=nvvm"]).input(&place, Content::Link(library));
        }
        step = step.args(&self.flags.linker);

        for (index, input) in self.inputs.iter().enumerate() {
            let file = format!("input{index}.{}", if input.is_lto { "fatbin" } else { "cubin" });
            step = step.args([&file]).input(&file, Content::bytes(&input.bytes));
            step.subject.aliases.push(Alias { plain: file, real: input.label.clone() });
        }
        // It is dropped if nothing uses it, but a link with LTO fails without it.
        match toolkit.library(DEVICE_RUNTIME) {
            Ok(path) => {
                let digest = digest_of(&path).map_err(Error::io("read", &path))?;
                Ok(step.args([DEVICE_RUNTIME]).input(DEVICE_RUNTIME, Content::Link(path)).depending_on([digest]))
            }
            Err(error) if self.has_lto() => Err(error),
            Err(_) => Ok(step),
        }
    }
}

fn with_remedy(error: Error) -> Error {
    let text = error.to_string();
    let remedy = if text.contains("Undefined reference") {
        "add the input that defines the symbol, or set `relocatable` on a bundle to supply it at run time"
    } else if text.contains("Multiple definition") || text.contains("multiply defined") {
        "keep one definition, or make the others `static` or `inline`"
    } else {
        return error;
    };
    error.with_remedy(remedy)
}
