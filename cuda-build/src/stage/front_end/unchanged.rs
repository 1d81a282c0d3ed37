//! Skips code generation when an edit did not change what a file compiles to.
//!
//! A preprocessed text comes in. If its code would be the same as last time, the last compile's outputs go out, with
//! the current declarations and warnings.
//!
//! The text is compared with the one compiled last, in two of the front end's own forms. The lowered C is cheap, but
//! leaves things out: it spells `__int128` as `long long`, for one. So the unoptimised IR must be the same too, and any
//! failure on the way means that the file is compiled.

use super::passes::{CODE_FILE, FrontEnd, LOWERED_FILE, Mode, STUBS_FILE, TEXT_FILE};
use crate::base::error::{Cause, Result};
use crate::runner::cache::{Digest, Key};
use crate::runner::{Content, Outputs, Step};
use crate::syntax::c::{Kind, Spans, raw_strings};
use memchr::memmem;

/// The text that the same command compiled last.
pub struct History<'a> {
    front_end: &'a FrontEnd<'a>,
    /// Where the cache keeps that text.
    key: Digest,
}

struct LastCompile {
    text: Vec<u8>,
    outputs: Outputs,
}

impl<'a> History<'a> {
    /// The history of `step`, unless moving a line changes its output anyway.
    pub fn of(front_end: &'a FrontEnd<'a>, step: &Step<'_>) -> Option<Self> {
        if front_end.mode == Mode::Lto || front_end.text.unit.input.flags.records_lines() {
            return None;
        }
        Some(Self { front_end, key: Key::of_this_revision("last text").digest(step.command_key()).finish() })
    }

    /// Notes that the current text's outputs are stored under `step_key`.
    pub fn record(&self, step_key: Digest) -> Result<()> {
        let FrontEnd { tools, text, .. } = self.front_end;
        tools.runner.cache.put(self.key, &[("step", step_key.as_bytes()), ("text", &text.bytes()?)]);
        Ok(())
    }

    fn last_compile(&self) -> Option<LastCompile> {
        let runner = &self.front_end.tools.runner;
        let mut entry = runner.cache.get(self.key)?;
        let step_key = Digest::from_slice(&entry.take("step")?).ok()?;
        Some(LastCompile { text: entry.take("text")?, outputs: runner.stored(step_key)? })
    }

    /// The last code with the current declarations and warnings, if the code would be the same.
    pub fn reuse(&self) -> Result<Option<Outputs>> {
        let Some(mut last) = self.last_compile() else { return Ok(None) };
        let text = &self.front_end.text.bytes()?;
        let code = last.outputs.take(CODE_FILE)?;
        // The forms that are compared work by lines, and so could hide an edit in a raw string.
        if records_positions(&code) || raw_strings(&last.text).ne(raw_strings(text)) {
            return Ok(None);
        }
        let now = match self.front_end.check() {
            Err(error) if error.cause() == Cause::Rejected => return Ok(None),
            other => other?,
        };
        let lowered_before = last.outputs.take(LOWERED_FILE)?;
        if lowered_digest(&now.lowered) != lowered_digest(&lowered_before) {
            return Ok(None);
        }
        if !self.has_same_ir(&last.text, text) {
            return Ok(None);
        }
        let files = [(CODE_FILE, code), (LOWERED_FILE, now.lowered), (STUBS_FILE, now.stubs)];
        Ok(Some(Outputs { files: files.map(|(name, bytes)| (name.to_owned(), bytes)).into(), log: now.log }))
    }

    /// Whether two texts give the same unoptimised IR.
    fn has_same_ir(&self, before: &[u8], after: &[u8]) -> bool {
        let before = on_one_line(before);
        let after = on_one_line(after);
        let compare_as = |form: &[&str]| {
            let runner = &self.front_end.tools.runner;
            // The IR records the working folder.
            let parent = runner.scratch.folder().ok()?;
            let mut step = self.front_end.step("compare").args(form.iter().copied()).args(["-Xcicc=-O0"]);
            step.parent_folder = Some(&parent);
            let ir_before = runner.run_uncached(&step.clone().input(TEXT_FILE, Content::bytes(&before))).ok()?;
            let ir_after = runner.run_uncached(&step.input(TEXT_FILE, Content::bytes(&after))).ok()?;
            Some(ir_before.files == ir_after.files)
        };
        // OptiX-IR leaves out unused functions, but refuses some of the C++ library from sm_100 on.
        compare_as(&["-optix-ir", &self.front_end.ptx_arg()])
            .or_else(|| compare_as(&["-fatbin", "-rdc=true", &self.front_end.lto_arg()]))
            .unwrap_or(false)
    }
}

/// Whether PTX says which lines it came from. Whatever asked for that, the PTX then changes when a line moves.
fn records_positions(ptx: &[u8]) -> bool {
    memmem::find(ptx, b"\t.loc\t").is_some() || memmem::find(ptx, b"\t.file\t").is_some()
}

/// The trimmed lines that are neither empty nor line markers.
fn code_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    lines.filter(|line| !line.starts_with(b"# ") && !line.starts_with(b"#line") && !line.is_empty())
}

/// The text with every line numbered 1, since the IR records positions. Code that uses them shows in the lowered C.
fn on_one_line(text: &[u8]) -> Vec<u8> {
    Vec::from_iter(code_lines(text)).join(&b"\n# 1 \"unit\"\n"[..])
}

/// A hash of lowered C that does not depend on where its code is written.
pub fn lowered_digest(lowered: &[u8]) -> Digest {
    without_positions(lowered).fold(Key::new("lowered"), Key::part).finish()
}

/// The lines without line markers, and without the positions and counters in generated names. Strings stay as they are.
fn without_positions(lowered: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    code_lines(lowered).map(|line| {
        let mut out = Vec::with_capacity(line.len());
        let mut copied = 0;
        for (_, span) in Spans::new(line).filter(|(kind, _)| *kind == Kind::Word) {
            // What follows `__` in a name is the compiler's own.
            let Some(at) = line[span.clone()].windows(2).position(|pair| pair == b"__") else { continue };
            out.extend(&line[copied..span.start + at]);
            out.extend(line[span.start + at..span.end].iter().filter(|byte| !byte.is_ascii_digit()));
            copied = span.end;
        }
        out.extend(&line[copied..]);
        out
    })
}

#[test]
fn numbers_are_dropped_from_names_but_not_from_strings() {
    let lowered =
        b"# 3 \"k.cu\"\n asm(\"__a1 \\\" __b2\" : \"=h\"(__v_12), \"h\"(__T3 + '\"' + __T4), \"r\"(5 + _Z1C__16_));";
    let expected = b"asm(\"__a1 \\\" __b2\" : \"=h\"(__v_), \"h\"(__T + '\"' + __T), \"r\"(5 + _Z1C___));";
    assert_eq!(Vec::from_iter(without_positions(lowered)), [expected]);
}
