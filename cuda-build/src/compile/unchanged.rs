//! Skips code generation when an edit did not change what a file compiles to.
//!
//! The text is compared with the one compiled last, in two of the front end's own forms. The lowered C is cheap, but
//! leaves things out: it spells `__int128` as `long long`, for one. So the unoptimised IR must be the same too, and any
//! failure on the way means that the file is compiled.

use super::{FrontEnd, Mode};
use crate::cache::{Digest, Key, unique_name};
use crate::error::{Cause, Result};
use crate::session::{Outputs, Step};
use memchr::memmem;

pub struct History<'a> {
    front_end: &'a FrontEnd<'a>,
    /// Where the last text is kept, unless moving a line changes the output anyway.
    slot: Option<Digest>,
}

impl<'a> History<'a> {
    pub fn new(front_end: &'a FrontEnd<'a>, step: &Step<'_>) -> Self {
        let applies =
            front_end.mode != Mode::Lto && step.launch.is_none() && !front_end.text.unit.input.flags.records_lines();
        let slot = Key::of_this_revision("last text").digest(front_end.session.key(step, &[])).finish();
        Self { front_end, slot: applies.then_some(slot) }
    }

    /// Notes that the current text's outputs are stored under `key`.
    pub fn record(&self, key: Digest) -> Result<()> {
        let FrontEnd { session, text, .. } = self.front_end;
        if let Some(slot) = self.slot {
            session.cache.put(slot, &[key.as_bytes().as_slice(), text.bytes(session)?]);
        }
        Ok(())
    }

    /// The last code with the current declarations and warnings, if the code would be the same.
    pub fn reuse(&self) -> Result<Option<Outputs>> {
        let FrontEnd { session, text, .. } = self.front_end;
        let last = self.slot.and_then(|slot| session.cache.get_array(slot));
        let last = last.and_then(|[key, text]| Some((session.stored(Digest::from_slice(&key).ok()?)?, text)));
        let Some((mut outputs, last_text)) = last else { return Ok(None) };
        // Whatever asked for it, code that records positions changes when a line moves.
        let records_lines = ["\t.loc\t", "\t.file\t"]
            .iter()
            .any(|directive| memmem::find(&outputs.files[0], directive.as_bytes()).is_some());
        if records_lines || !raw_strings(&last_text).eq(raw_strings(text.bytes(session)?)) {
            return Ok(None);
        }

        let now = match self.front_end.check() {
            Err(error) if error.cause() == Cause::Rejected => return Ok(None),
            other => other?,
        };
        if !without_positions(now.lowered()).eq(without_positions(&outputs.files[1])) {
            return Ok(None);
        }
        let texts = [&last_text[..], text.bytes(session)?].map(on_one_line);
        let in_form = |form: Vec<String>| {
            let mut step = self.front_end.step("compare", &["unit.out"]).args(form).args(["-Xcicc=-O0"]);
            // The IR records the working folder.
            step.folder = Some(unique_name());
            Some((self.front_end.run_on(&step, &texts[0]).ok()?, self.front_end.run_on(&step, &texts[1]).ok()?))
        };
        // OptiX-IR leaves out unused functions, but refuses some of the C++ library from sm_100 on.
        let optix = in_form(vec!["-optix-ir".to_owned(), self.front_end.arch_arg()]);
        let lto = || in_form(vec!["-fatbin".to_owned(), "-rdc=true".to_owned(), self.front_end.lto_arg()]);
        let Some((before, after)) = optix.or_else(lto) else { return Ok(None) };
        outputs.files.splice(1.., [now.lowered().to_vec(), now.stubs().to_vec()]);
        outputs.log = now.log().to_owned();
        Ok((before.files == after.files).then_some(outputs))
    }
}

/// Everything that may be a raw string. The forms that are compared work by lines, and so could hide an edit in one.
fn raw_strings(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    const MAX_DELIMITER: usize = 16;
    memmem::find_iter(text, b"R\"").filter_map(|at| {
        let rest = &text[at + 2..];
        let delimiter = &rest[..rest.iter().take(MAX_DELIMITER + 1).position(|&byte| byte == b'(')?];
        Some(&rest[..memmem::find(rest, &[b")", delimiter, b"\""].concat())?])
    })
}

fn code_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    lines.filter(|line| !line.starts_with(b"# ") && !line.starts_with(b"#line") && !line.is_empty())
}

/// The text with every line numbered 1, since the IR records positions. Code that uses them shows in the lowered C.
fn on_one_line(text: &[u8]) -> Vec<u8> {
    Vec::from_iter(code_lines(text)).join(&b"\n# 1 \"unit\"\n"[..])
}

/// The lines without line markers, and without the positions and counters in generated names. Strings stay as they are.
fn without_positions(lowered: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    code_lines(lowered).map(|line| {
        let mut out = Vec::with_capacity(line.len());
        let mut rest = line;
        while let Some(start) = memchr::memchr2(b'"', b'\'', rest) {
            let end = start + literal_len(&rest[start..]);
            out.extend(without_numbers(&rest[..start]));
            out.extend(&rest[start..end]);
            rest = &rest[end..];
        }
        out.extend(without_numbers(rest));
        out
    })
}

/// The length of the string or character literal that `code` starts with.
fn literal_len(code: &[u8]) -> usize {
    let mut at = 1;
    while at < code.len() && code[at] != code[0] {
        at += if code[at] == b'\\' { 2 } else { 1 };
    }
    code.len().min(at + 1)
}

fn without_numbers(code: &[u8]) -> Vec<u8> {
    let words = code.split_inclusive(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    let bytes = words.flat_map(|word| word.iter().filter(|byte| !(word.starts_with(b"__") && byte.is_ascii_digit())));
    bytes.copied().collect()
}

#[test]
fn numbers_are_dropped_from_names_but_not_from_strings() {
    let lowered = b"# 3 \"k.cu\"\n asm(\"__a1 \\\" __b2\" : \"=h\"(__v_12), \"h\"(__T3 + '\"' + __T4), \"r\"(5));";
    let expected = b"asm(\"__a1 \\\" __b2\" : \"=h\"(__v_), \"h\"(__T + '\"' + __T), \"r\"(5));";
    assert_eq!(Vec::from_iter(without_positions(lowered)), [expected]);
}
