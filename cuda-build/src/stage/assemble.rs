//! Has ptxas make a cubin of PTX.

use crate::base::error::{Error, Result};
use crate::runner::{Content, Subject};
use crate::toolkit::{Tool, Toolkit, Tools};
use cuda_image::{Arch, Suffix};
use memchr::memmem;

/// PTX this long keeps ptxas busy for seconds, so it is split over threads. The instructions stay the same.
const SPLIT_FROM_BYTES: usize = 2 << 20;

/// PTX, with all that decides what becomes of it.
#[derive(Clone)]
pub struct PtxModule {
    pub text: Vec<u8>,
    pub arch: Arch,
    /// Whether it is yet to be linked with other code.
    pub relocatable: bool,
    /// The [arguments](super::code_args) that it was generated with. nvcc derives those for ptxas from them.
    pub code_args: Vec<String>,
}

#[derive(Clone)]
pub struct Assembled {
    pub cubin: Vec<u8>,
    /// Includes what `ptxas -v` says of each function.
    pub log: String,
}

/// Whether [`assemble`] can use more than one thread.
pub fn is_worth_splitting(ptx: &PtxModule, toolkit: &Toolkit) -> bool {
    ptx.text.len() >= SPLIT_FROM_BYTES && toolkit.is_at_least(13, 0)
}

pub fn assemble(tools: &Tools, subject: Subject, ptx: &PtxModule, threads: usize) -> Result<Assembled> {
    let target = format!("-gencode=arch={},code={}", ptx.arch.virtual_name(), ptx.arch);
    let mut step = tools
        .shared(tools.step(Tool::Nvcc, "assemble", subject))
        .args(["-cubin", &target, "unit.ptx", "-o", "unit.cubin", "-Xptxas=-v"])
        .args(ptx.relocatable.then_some("-rdc=true"))
        .args(&ptx.code_args)
        .input("unit.ptx", Content::bytes(&ptx.text))
        .outputs(["unit.cubin"]);
    // On one thread too, so that the cubin has the same bytes however busy the machine is.
    let is_split = is_worth_splitting(ptx, &tools.toolkit);
    if is_split {
        step = step.on_threads("-Xptxas=--split-compile=", threads);
    }
    let mut outputs = tools.runner.run(&step).map_err(|error| naming_specific_target(error, ptx.arch))?;
    let mut cubin = outputs.take("unit.cubin")?;
    if is_split {
        normalise_thread_count(&mut cubin);
    }
    Ok(Assembled { cubin, log: outputs.log })
}

/// What nvcc would tell ptxas for these arguments. Most of them concern only the front end.
pub fn ptxas_command(tools: &Tools, subject: Subject, code_args: &[String]) -> Result<String> {
    let step = tools
        .step(Tool::Nvcc, "ask for the options of", subject)
        .args(["--dryrun", "-cubin", "unit.ptx", "-o", "unit.cubin"])
        .args(code_args)
        .input("unit.ptx", Content::bytes(b""));
    Ok(tools.runner.run(&step)?.log.lines().filter(|line| line.contains("unit.ptx")).collect())
}

/// ptxas does not say that an instruction which a plain target lacks is one of its `a` target's.
fn naming_specific_target(error: Error, arch: Arch) -> Error {
    let text = error.to_string();
    let (target, others) = match arch.number() {
        _ if arch.suffix() == Suffix::Specific || !text.contains("not supported on .target") => return error,
        _ if text.contains("wgmma") => (Arch::new(90, Suffix::Specific), "has `wgmma`"),
        _ if text.contains("tcgen05") => (Arch::new(100, Suffix::Specific), "and its kin have `tcgen05`"),
        90.. => (Arch::new(arch.number(), Suffix::Specific), "has some instructions"),
        _ => return error,
    };
    let item = format!("{}a", target.number());
    error.with_remedy(&format!(
        "only {target} {others}, so say `archs(\"{item}\")`, or guard the code with `__CUDA_ARCH_SPECIFIC__`"
    ))
}

/// The cubin records ptxas's options. The number of threads depends on the moment, and changes nothing else.
fn normalise_thread_count(cubin: &mut [u8]) {
    let option = b"-split-compile ";
    if let Some(at) = memmem::find(cubin, option)
        && let Some(digit) = cubin.get_mut(at + option.len())
    {
        *digit = b'2';
    }
}

/// The PTX that was generated for `from`, labelled for `to`.
pub fn retarget(ptx: &[u8], from: Arch, to: Arch) -> Vec<u8> {
    let old = format!("\n.target {from}");
    let new = format!("\n.target {to}");
    match memmem::find(ptx, old.as_bytes()) {
        Some(at) => [&ptx[..at], new.as_bytes(), &ptx[at + old.len()..]].concat(),
        None => ptx.to_vec(),
    }
}
