//! Compiles host code.

use super::assembler::{self, Reads};
use super::hooks;
use super::source::HostSource;
use super::symbols::{called_symbols, defined_symbols, undefined_symbols};
use crate::base::error::{Cause, Error, Result};
use crate::plan::{HostOptions, InputKind};
use crate::runner::{Content, Outputs, Step, Subject};
use crate::toolkit::{Tool, Tools, for_host_compiler};
use std::collections::BTreeSet;

pub(super) const OBJECT_FILE: &str = "unit.o";
/// The remedy where one file declares a variable that another defines.
pub const LINK_SHARED_VARIABLES: &str =
    "files share a variable only if their device code is linked, so add the flag `-rdc=true`";

/// What gcc and clang are told last, so that a plain linker can put the object in a program or a shared library, and can drop
/// what is not called. With `-fplt`, the object also tells a call of a function from the use of a variable.
const LINKABLE: [&str; 5] = ["-fPIC", "-fplt", "-fno-lto", "-ffunction-sections", "-fdata-sections"];
/// The one form of debug information that the exports stage reads, whatever the flags before it ask for.
const READABLE_DEBUG_INFO: [&str; 7] =
    ["-g2", "-gdwarf-4", "-gno-strict-dwarf", "-gno-split-dwarf", "-gz=none", "-fno-debug-types-section", "-w"];

#[derive(Clone)]
pub struct HostObject {
    pub object: Vec<u8>,
    pub log: String,
    /// Unless this is nothing, the object is not cached.
    pub reads: Reads,
}

/// The host's compiler, set up for one library.
#[derive(Clone, Copy)]
pub struct HostCompile<'a> {
    pub tools: &'a Tools,
    pub options: &'a HostOptions,
    /// The symbol that every object refers to, so that what must be kept is linked with any of them.
    pub keeper: &'a str,
}

impl<'a> HostCompile<'a> {
    pub fn compile(self, source: &HostSource<'_>) -> Result<HostObject> {
        // Without a link, nvcc makes a definition of each `extern` variable, which clashes with the source's own.
        let with_remedy = |error: Error| {
            let input = source.unit.input;
            let is_clash =
                input.kind == InputKind::Cuda && !input.flags.rdc && error.to_string().contains("redefinition");
            if is_clash { error.with_remedy(LINK_SHARED_VARIABLES) } else { error }
        };
        let compiled = self.compile_with(source, &hooks::redirections(&BTreeSet::new())).map_err(with_remedy)?;
        // A source that loads the driver by itself defines `cuLaunchKernel`, or uses a variable of that name. Both keep it.
        let not_called = &undefined_symbols(&compiled.object)? - &called_symbols(&compiled.object)?;
        let own = hooks::renamed_among(&(&defined_symbols(&compiled.object)? | &not_called));
        if own.is_empty() { Ok(compiled) } else { self.compile_with(source, &hooks::redirections(&own)) }
    }

    fn compile_with(self, source: &HostSource<'_>, redirections: &str) -> Result<HostObject> {
        let debug_info = if self.tools.toolkit.host.msvc { "/Z7" } else { "-g" };
        let step = self
            .step("compile the host code of", source.unit.subject())
            .args(self.options.has_debug_info.then(|| for_host_compiler(debug_info)));
        let step = self.on_source(step, source, redirections, "")?;
        let Tools { runner, toolkit, .. } = self.tools;
        let reads_nothing = |outputs: &Outputs| Reads::of(outputs, source.unit) == Reads::NOTHING;

        let (mut outputs, reads) = if toolkit.host.msvc {
            (runner.run(&step)?, Reads::NOTHING)
        } else if toolkit.is_host_clang() {
            // Its own assembler cannot be asked, so GNU's gets the same code.
            let args = ["-fno-integrated-as", "-fno-addrsig", "-O0", "-g0", "-w"].map(for_host_compiler);
            let mut asking = step.clone().args(args);
            asking.action = "assemble the host code of";
            let reads = match runner.run_and_keep_if(&assembler::asking(asking), reads_nothing) {
                Err(error) if error.cause() == Cause::Rejected => Reads::Unknown,
                outputs => Reads::of(&outputs?, source.unit),
            };
            let step = if reads == Reads::NOTHING { self.shared_if_whole(step, source)? } else { step };
            (runner.run_and_keep_if(&step, |_| reads == Reads::NOTHING)?, reads)
        } else {
            let step = assembler::asking(step);
            let mut outputs = runner.run_and_keep_if(&self.shared_if_whole(step.clone(), source)?, reads_nothing)?;
            if self.tools.has_launcher() && !reads_nothing(&outputs) {
                // The launcher's key does not cover those files.
                outputs = runner.run_uncached(&step)?;
            }
            let reads = Reads::of(&outputs, source.unit);
            (outputs, reads)
        };
        Ok(HostObject { object: outputs.take(OBJECT_FILE)?, log: outputs.log, reads })
    }

    /// The step for the compiler cache, unless there is a sign that it needs a file which another machine would lack.
    fn shared_if_whole<'s>(self, step: Step<'s>, source: &HostSource<'_>) -> Result<Step<'s>>
    where
        'a: 's,
    {
        let names_a_file = |code: &[u8]| {
            [".incbin", ".include"].iter().any(|word| memchr::memmem::find(code, word.as_bytes()).is_some())
        };
        let is_whole =
            self.tools.has_launcher() && self.options.named_files.is_empty() && !names_a_file(&source.code.read()?);
        Ok(if is_whole { self.tools.shared(step) } else { step })
    }

    /// The step that compiles the source with `questions` after it, whose answers are in the object. It is not for MSVC.
    pub(super) fn asking_step<'s>(
        self,
        action: &'static str,
        source: &'s HostSource<'_>,
        questions: &str,
    ) -> Result<Step<'s>>
    where
        'a: 's,
    {
        let step = self.on_source(self.step(action, source.unit.subject()), source, "", questions)?;
        let args = ["-O1", "-g0", "-w", "-fno-access-control", "-fno-sanitize=all"];
        self.shared_if_whole(step.args(["-O1"]).args(args.map(for_host_compiler)), source)
    }

    /// The step that writes an object to read the source's types from. It is not for MSVC.
    pub fn describing_step<'s>(self, source: &'s HostSource<'_>) -> Result<Step<'s>>
    where
        'a: 's,
    {
        let all_classes: &[&str] = if self.tools.toolkit.is_host_clang() {
            // Only from this version on does clang describe the alignment of a typedef.
            &["-fstandalone-debug", "-gdwarf-5"]
        } else {
            &["-femit-class-debug-always", "-fno-var-tracking"]
        };
        let step = self.on_source(self.step("describe the functions of", source.unit.subject()), source, "", "")?;
        self.shared_if_whole(
            step.args(READABLE_DEBUG_INFO.iter().chain(all_classes).map(|arg| for_host_compiler(arg))),
            source,
        )
    }

    /// The same step without optimisation, which is several times quicker. Some code compiles only if it is optimised.
    pub fn quick_describing_step<'s>(self, source: &'s HostSource<'_>) -> Result<Step<'s>>
    where
        'a: 's,
    {
        Ok(self.describing_step(source)?.args(["-O0".to_owned(), for_host_compiler("-O0")]))
    }

    /// A step to [`OBJECT_FILE`], with no source yet.
    pub(super) fn step(self, action: &'static str, subject: Subject) -> Step<'a> {
        let toolkit = &self.tools.toolkit;
        self.tools
            .step(Tool::Nvcc, action, subject)
            .args(["-c", "-o", OBJECT_FILE, toolkit.host.object_flag(self.options.has_static_crt)])
            .outputs([OBJECT_FILE])
            .depending_on([blake3::hash(toolkit.host_commands.as_bytes())])
            .depending_on(self.options.named_files.iter().copied())
    }

    /// The arguments that end every compile.
    pub(super) fn last_args(self) -> Vec<String> {
        if self.tools.toolkit.host.msvc { Vec::new() } else { LINKABLE.map(for_host_compiler).into() }
    }

    fn on_source<'s>(
        self,
        step: Step<'s>,
        source: &'s HostSource<'_>,
        redirections: &str,
        appendix: &str,
    ) -> Result<Step<'s>> {
        let toolkit = &self.tools.toolkit;
        let unit = source.unit;
        let (file, language) = match unit.input.kind {
            InputKind::C => ("unit.c", "cpp-output"),
            _ => ("unit.cpp", "c++-cpp-output"),
        };
        // The assembler looks in the include folders too.
        let step = step.args([file]).args(&unit.include_args).inputs(unit.link_files());
        let step = step.args(&unit.host_args).args(&unit.input.flags.nvcc).args(self.last_args());
        let code = source.code.read()?;
        if toolkit.host.msvc {
            return Ok(step.input(file, Content::bytes(code)));
        }
        let mut args = vec!["-x", language];
        if toolkit.is_host_clang() {
            args.extend(["-Qunused-arguments", "-fdebug-compilation-dir=."]);
        }
        let mut code = self.with_our_lines(source, &code, redirections);
        code.extend(appendix.bytes());
        Ok(step
            .args(args.into_iter().map(for_host_compiler))
            .args([assembler::search_root_arg()])
            .input(file, Content::bytes(code)))
    }

    /// The code between the lines that tie it to the rest of the library.
    fn with_our_lines(self, source: &HostSource<'_>, code: &[u8], redirections: &str) -> Vec<u8> {
        let HostSource { unit, mark, .. } = source;
        let first_line_len = memchr::memchr(b'\n', code).map_or(0, |end| end + 1);
        let (file_marker, rest) = code.split_at(first_line_len);
        // gcc takes the second marker for the working folder, which must not be the scratch folder's path.
        let mut before = "# 1 \".//\"\n".to_owned();
        // Two copies of a package have the same anchor.
        before += &format!("#pragma weak {}\n", unit.anchor());
        before += redirections;
        let after = format!("\nextern char {mark}; char {mark} = 0; __asm__(\".globl {}\");\n", self.keeper);
        [file_marker, before.as_bytes(), rest, after.as_bytes()].concat()
    }
}
