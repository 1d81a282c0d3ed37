//! Gives a source's host code as preprocessed C++ or C, which needs no other file.
//!
//! nvcc replaces the kernels with launch stubs. It reads the files themselves, so the texts serve only to say what the
//! result depends on. A source for the host alone is its own text.

use super::registered::Registered;
use crate::base::error::Result;
use crate::runner::cache::Key;
use crate::runner::{Appetite, Content, InputFile, Spilled, Step};
use crate::stage::front_end::{Mode, no_code_args};
use crate::stage::preprocess::{Text, Unit, UserPath, WRAPPER_FILE};
use crate::toolkit::line_markers::{remove_working_folder, rename_files};
use crate::toolkit::{Tool, Tools, ptx_target};
use std::rc::Rc;

/// Where the `math.h` goes that must be found before the C library's.
const MATH_FOLDER: &str = "cuda-build-math";
/// The stubs include this in the place of the fatbin as C.
const FATBIN_HEADER: &str = "cuda-build-fatbin.h";
const OUTPUT_FILE: &str = "unit.host.ii";
const STUBS_FILE: &str = "unit.cudafe1.stub.c";
/// The step reads the source through links, so its input files say nothing of its size.
const APPETITE: Appetite = Appetite { base_bytes: 1 << 30, per_input_byte: 0 };

/// The host code of one unit.
pub struct HostSource<'a> {
    pub unit: &'a Unit<'a>,
    /// Its line markers name the files as every checkout does, unless the flags ask for real paths.
    pub code: Spilled,
    /// A symbol that no other code has, for its object to define.
    pub mark: String,
    /// What its stubs tell the CUDA runtime to look for in the fatbin.
    pub registered: Registered,
    pub log: String,
}

pub struct SplitInput<'t, 'a> {
    /// The unit as the host's compiler sees it.
    pub host_text: &'t Text<'a>,
    /// The unit for the architecture whose kernels get stubs. As with nvcc, that is the last.
    pub device_text: &'t Text<'a>,
    pub mode: Mode,
}

/// The host code of a CUDA source.
pub fn split<'a>(tools: &Tools, input: &SplitInput<'_, 'a>) -> Result<HostSource<'a>> {
    let unit = input.host_text.unit;
    let texts = [input.host_text, input.device_text];
    let mark = mark(&texts);
    let step = step(tools, input, &mark);
    let mut outputs = tools.runner.run_by(&step, || {
        let outputs = tools.runner.run_uncached(&step)?;
        // The key has the texts, so the files must not have changed meanwhile.
        texts.iter().try_for_each(|text| text.check_steady())?;
        Ok(outputs)
    })?;
    let registered = Registered::in_stubs(&String::from_utf8_lossy(&outputs.take(STUBS_FILE)?));
    let source = HostSource::new(tools, unit, outputs.take(OUTPUT_FILE)?, mark)?;
    Ok(HostSource { registered, log: outputs.log, ..source })
}

impl<'a> HostSource<'a> {
    /// The code of a source that is for the host alone.
    pub fn of_host_only(tools: &Tools, text: &Text<'a>) -> Result<Self> {
        Self::new(tools, text.unit, text.bytes()?, mark(&[text]))
    }

    fn new(tools: &Tools, unit: &'a Unit<'a>, code: Vec<u8>, mark: String) -> Result<Self> {
        let code = with_lasting_names(unit, code);
        Ok(Self {
            unit,
            code: tools.runner.scratch.spill(&code)?,
            mark,
            registered: Registered::default(),
            log: String::new(),
        })
    }

    /// The symbol under which the code of a CUDA source expects its fatbin.
    pub fn fatbin_symbol(&self) -> String {
        fatbin_symbol(&self.mark)
    }

    /// The code without its mark, its line markers and its layout, to compare with another's.
    pub fn words(&self) -> Result<String> {
        let code = String::from_utf8_lossy(&self.code.read()?).replace(&self.mark, "");
        let lines = code.lines().filter(|line| !line.starts_with("# ") && !line.starts_with("#line "));
        Ok(lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "))
    }
}

fn mark(texts: &[&Text<'_>]) -> String {
    let key = texts.iter().fold(Key::lasting("mark"), |key, text| key.digest(text.digest));
    format!("__cuda_build_object_{}", &key.finish().to_hex()[..16])
}

fn fatbin_symbol(mark: &str) -> String {
    format!("{mark}_fatbin")
}

fn step<'s>(tools: &'s Tools, input: &'s SplitInput<'_, '_>, mark: &str) -> Step<'s> {
    let SplitInput { host_text, device_text, mode } = *input;
    let unit = host_text.unit;
    // The texts say all that these files bring about. Their own bytes also have the list of architectures, and so would
    // have this step run again for every change to it.
    let covered_by_texts = |InputFile { name, content }: InputFile<'s>| match content {
        Content::Bytes(bytes) => {
            let content = Content::Deferred { digest: host_text.digest, make: Rc::new(move || Ok(bytes.clone())) };
            InputFile { name, content }
        }
        content => InputFile { name, content },
    };
    let mut step = tools
        .shared(tools.step(Tool::Nvcc, "separate the host code of", unit.subject()))
        .args(["-cuda", WRAPPER_FILE, "-o", OUTPUT_FILE, "--keep", &ptx_target(device_text.view.arch)])
        .args(no_code_args(&tools.toolkit))
        .args([format!("-Xcicc=--include_file_name,{FATBIN_HEADER}")])
        .inputs(unit.input_files(device_text.view).into_iter().map(covered_by_texts))
        .input(FATBIN_HEADER, Content::bytes(fatbin_header(&fatbin_symbol(mark), mode).into_bytes()))
        .outputs([OUTPUT_FILE, STUBS_FILE])
        .with_appetite(APPETITE)
        .depending_on([device_text.digest]);
    if let Some(header) = &host_text.math_header {
        step = step
            .args([format!("-I{MATH_FOLDER}")])
            .input(&format!("{MATH_FOLDER}/math.h"), Content::bytes(header.as_bytes()));
    }
    step.args(&unit.source_args).args(&unit.stable_name_args).args(&unit.input.flags.nvcc)
}

/// Defines what the stubs hand to the CUDA runtime, around the fatbin at `symbol`.
fn fatbin_header(symbol: &str, mode: Mode) -> String {
    let declaration = match mode {
        Mode::WholeProgram => "static const __fatBinC_Wrapper_t __fatDeviceText",
        Mode::Relocatable | Mode::Lto => "extern const __fatBinC_Wrapper_t __FATIDNAME(__NV_MODULE_ID)",
    };
    fatbin_wrapper(symbol, declaration, "FATBINC_VERSION", "0")
}

/// The C++ that defines the wrapper `declaration` of the fatbin at `symbol`. `parts` lists the fatbins that it was linked from.
///
/// nvcc puts a wrapper in a section of its own. cuobjdump would then refuse the object, for want of the fatbin beside it.
pub(super) fn fatbin_wrapper(symbol: &str, declaration: &str, version: &str, parts: &str) -> String {
    format!(
        "#include \"fatbinary_section.h\"
extern \"C\" {{
extern const unsigned long long {symbol}[];
{declaration} = {{ FATBINC_MAGIC, {version}, {symbol}, {parts} }};
}}
"
    )
}

/// The code with the user's own names for its files, which debuggers and the linker's errors then show.
fn with_lasting_names(unit: &Unit<'_>, mut code: Vec<u8>) -> Vec<u8> {
    remove_working_folder(&mut code);
    let has_real_paths = unit.input.flags.records_lines();
    let is_first = std::cell::Cell::new(true);
    let rename = |name: &str| {
        // The first marker names the whole object.
        let UserPath { folder, rest } = match is_first.replace(false) {
            true => UserPath { folder: &unit.input.folder, rest: &unit.input.file },
            false => unit.split(name)?,
        };
        if has_real_paths { Some(folder.path.join(rest).to_str()?.to_owned()) } else { Some(folder.name_of(rest)) }
    };
    rename_files(&code, rename)
}
