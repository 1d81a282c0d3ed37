//! The host stage: a `.cu` file with host code comes in, and an object for the host's linker goes out.
//!
//! It is one `nvcc -c`, which also compiles the file's device code for every architecture. That reads the files themselves,
//! so the texts serve only to say what the result depends on.

use super::code_args::code_args;
use super::front_end::{FrontEnd, Mode};
use super::pack::Packer;
use super::preprocess::{Side, SourceFile, Text, WRAPPER_FILE};
use crate::base::env;
use crate::base::error::{Cause, Error, Result};
use crate::plan::BundleOptions;
use crate::runner::{Content, Step};
use crate::toolkit::{Tool, Tools, ptx_target};
use cuda_image::__private::list;
use cuda_image::Targets;

/// Where the `math.h` goes that must be found before the C library's.
const MATH_FOLDER: &str = "cuda-build-math";

/// One unit, and what its object is to hold.
pub struct HostInput<'a> {
    /// The unit as the host's compiler sees it.
    pub host_text: &'a Text<'a>,
    /// The unit for each architecture of `targets`.
    pub device_texts: Vec<&'a Text<'a>>,
    pub targets: Targets,
    pub options: &'a BundleOptions,
}

#[derive(Clone)]
pub struct HostObject {
    pub object: Vec<u8>,
    pub log: String,
}

/// `threads` compile the architectures side by side.
pub fn compile(tools: &Tools, input: &HostInput<'_>, threads: usize) -> Result<HostObject> {
    let step = step(tools, input, threads)?;
    let produce = || {
        let outputs =
            tools.run_through_launcher(&step, WRAPPER_FILE).map_err(|error| name_failing_archs(tools, input, error))?;
        // The key has the texts, so the files must not have changed meanwhile.
        for text in input.texts() {
            text.check_steady()?;
        }
        Ok(outputs)
    };
    let mut outputs = if includes_binary_file(tools, input.host_text) {
        let outputs = produce()?;
        tools.runner.transcribe(&step, &outputs.log);
        outputs
    } else {
        tools.runner.run_by(&step, produce)?
    };
    Ok(HostObject { object: outputs.take("unit.o")?, log: outputs.log })
}

impl HostInput<'_> {
    fn texts(&self) -> impl Iterator<Item = &Text<'_>> {
        self.device_texts.iter().copied().chain([self.host_text])
    }
}

fn step<'a>(tools: &'a Tools, input: &'a HostInput<'_>, threads: usize) -> Result<Step<'a>> {
    let unit = input.host_text.unit;
    let target_features = env::unwatched("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    let object_flag = tools.toolkit.host.object_flag(target_features.contains("crt-static"));
    let mut step = tools
        .step(Tool::Nvcc, "compile", unit.subject())
        .args(["-c", WRAPPER_FILE, "-o", "unit.o", object_flag, &unit.stable_name_arg()])
        .args(input.targets.cubins.iter().map(|arch| format!("-gencode=arch={},code={arch}", arch.virtual_name())))
        .args(input.targets.ptx.iter().map(|arch| ptx_target(*arch)))
        .args(Packer::for_library(tools, input.options.compression)?.nvcc_args())
        .inputs(unit.input_files(Side::Device))
        .outputs(["unit.o"])
        .depending_on(input.texts().map(|text| text.digest))
        .depending_on([blake3::hash(tools.toolkit.host_commands.as_bytes())]);
    if let Some(header) = &input.host_text.math_header {
        step = step
            .args([format!("-I{MATH_FOLDER}")])
            .input(&format!("{MATH_FOLDER}/math.h"), Content::bytes(header.as_bytes()));
    }
    step = step.args(&unit.source_args).args(code_args(unit.input, input.options, &tools.toolkit)?);
    if tools.has_launcher() {
        // sccache compiles the wrapper under its real path, which is in the cache.
        step = step.args(&unit.working_folder_args);
    }
    if input.device_texts.len() > 1 {
        step = step.on_threads("--threads=", threads);
    }
    Ok(step)
}

/// Whether the user's files have `.incbin`. The assembler reads that file itself, and no tool says which it is.
fn includes_binary_file(tools: &Tools, text: &Text<'_>) -> bool {
    let has_directive = |file: &SourceFile| {
        let source = std::fs::read(&file.path).unwrap_or_default();
        memchr::memmem::find(&source, b".incbin").is_some()
    };
    text.sources.read.iter().filter(|file| !tools.toolkit.is_system_path(&file.path)).any(has_directive)
}

/// Says which architectures an error is for, unless it is for all. One nvcc call for several does not.
fn name_failing_archs(tools: &Tools, input: &HostInput<'_>, error: Error) -> Error {
    if error.cause() != Cause::Rejected {
        return error;
    }
    let message = error.to_string();
    let mut failing = Vec::new();
    for text in &input.device_texts {
        // ptxas names the file of PTX, which nvcc names after the target.
        let fails_in_ptxas = message.contains(&format!(".{}.ptx", text.view.arch.virtual_name()));
        let check = || FrontEnd::new(tools, text, Mode::WholeProgram, input.options)?.check();
        if fails_in_ptxas || check().is_err_and(|error| error.cause() == Cause::Rejected) {
            failing.push(text.view.arch);
        }
    }
    if failing.is_empty() || failing.len() == input.device_texts.len() {
        return error;
    }
    let detail = format!(" for {}; limit it to the other archs with `Source::archs`, or correct it\n", list(failing));
    Error::caused(Cause::Rejected, message.replacen('\n', &detail, 1))
}
