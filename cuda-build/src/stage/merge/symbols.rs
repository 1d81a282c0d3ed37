//! A file's kernels and variables, as a linker sees them. The PTX of a whole program does not tell which are private.

use crate::base::error::{Cause, Result};
use crate::runner::Step;
use crate::runner::cache::Key;
use crate::stage::edit::writable_local_statics;
use crate::stage::front_end::{FrontEnd, Generated};
use crate::stage::interface::{is_users_local_static, is_users_variable};
use crate::syntax::ptx::{Definition, Kind, Linkage, Module};
use cuda_image::__private::{demangle, without_static_prefix};
use memchr::memmem;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};

/// The starts of the names of what the driver supplies to every module.
const OF_DRIVER: [&str; 3] = ["__assertfail", "__cuda_syscall", "__profile"];
/// The whole names of the rest.
const OF_C_LIBRARY: [&str; 3] = ["vprintf", "malloc", "free"];

/// The words of PTX that could not be told from a variable's name.
const KEYWORDS: [&str; 7] = ["bra", "brkpt", "call", "exit", "generic", "ret", "trap"];
/// In a whole program, nvcc would only warn that it takes an `extern` variable for a definition.
const REFUSE_EXTERN: &str = "-Xcicc=--diag_error=20044";

#[derive(Clone, Serialize, Deserialize)]
pub struct Symbols {
    exports: HashMap<String, Export>,
    /// The symbol that each `static` has in a link, by the one that it has in a whole program.
    statics: HashMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Export {
    /// No other file may define it.
    Unique,
    /// Any file may have a copy, and one is kept.
    Weak,
    /// It is a writable `static` in an inline function. The compiler of a whole program takes its own uses for all.
    LocalStatic,
}

/// Whether files with these symbols can do without a link.
pub fn are_independent<'a>(files: impl Iterator<Item = &'a Symbols>) -> bool {
    let mut known = HashMap::new();
    files.flat_map(|file| &file.exports).all(|(name, &export)| {
        known.insert(name, export).is_none_or(|earlier| earlier == Export::Weak && export == Export::Weak)
    })
}

impl Symbols {
    /// Those of a text, from its front ends in both modes. It gives `None` if the text is no whole program.
    pub fn of_text(whole: &FrontEnd<'_>, relocatable: &FrontEnd<'_>) -> Result<Option<Self>> {
        if whole.text.mentions("__CUDACC_RDC__") {
            return Ok(None);
        }
        let cache = &whole.tools.runner.cache;
        let step = whole.survey_step(whole.text.whole()).args([REFUSE_EXTERN]);
        let key = Key::of_this_revision("symbols").digest(step.key()).finish();
        if let Some(known) = cache.get_record(key) {
            return Ok(known);
        }
        let symbols = match Self::ask(whole, &step, relocatable) {
            Err(error) if error.cause() == Cause::Rejected => None,
            other => other?,
        };
        cache.put_record(key, &symbols);
        Ok(symbols)
    }

    fn ask(whole: &FrontEnd<'_>, step: &Step<'_>, relocatable: &FrontEnd<'_>) -> Result<Option<Self>> {
        let ptx = whole.unoptimised(step)?.ptx;
        let Ok(mut module) = Module::parse(&ptx) else { return Ok(None) };
        let may_be_private = |one: &Definition<'_>| match one.kind {
            Kind::Kernel => one.linkage == Linkage::Private,
            Kind::Variable => is_users_variable(one.name) || is_users_local_static(one.name),
            Kind::Function | Kind::SharedVariable => false,
        };
        if module.definitions.iter().any(may_be_private) {
            let Generated { ptx, declarations } =
                relocatable.unoptimised(&relocatable.survey_step(whole.text.whole()))?;
            let lowered = String::from_utf8_lossy(&declarations.lowered);
            return Ok(Module::parse(&ptx)
                .ok()
                .and_then(|module| Self::read(&module, &writable_local_statics(&lowered))));
        }
        let is_instance =
            |one: &&mut Definition<'_>| one.linkage == Linkage::Visible && demangle(one.name).name.ends_with('>');
        module.definitions.iter_mut().filter(is_instance).for_each(|instance| instance.linkage = Linkage::Weak);
        Ok(Self::read(&module, &BTreeSet::new()))
    }

    /// Whether any differs from the symbol in a whole program.
    pub fn has_statics(&self) -> bool {
        !self.statics.is_empty()
    }

    /// Those of PTX that the user gives, unless it needs other code or is not understood.
    pub fn of_ptx(ptx: &[u8]) -> Option<Self> {
        Self::read(&Module::parse(ptx).ok()?, &BTreeSet::new())
    }

    fn read(module: &Module<'_>, local_statics: &BTreeSet<&str>) -> Option<Self> {
        let mut symbols = Self { exports: HashMap::new(), statics: HashMap::new() };
        for definition in &module.definitions {
            let name = definition.name;
            let export = match (definition.linkage, definition.kind) {
                (_, Kind::SharedVariable) => continue,
                (Linkage::External, _) if is_of_driver(name) => continue,
                (Linkage::External, _) => return None,
                (_, Kind::Function) => continue,
                (Linkage::Private, _) if KEYWORDS.contains(&without_static_prefix(name)) => return None,
                (Linkage::Private, _) => {
                    let plain = Some(without_static_prefix(name)).filter(|plain| *plain != name);
                    symbols.statics.extend(plain.map(|plain| (plain.to_owned(), name.to_owned())));
                    continue;
                }
                (Linkage::Visible, _) => Export::Unique,
                (Linkage::Weak, _) if local_statics.contains(name) => Export::LocalStatic,
                (Linkage::Weak, _) => Export::Weak,
            };
            symbols.exports.insert(name.to_owned(), export);
        }
        Some(symbols)
    }

    /// The PTX of the same text as a whole program, with these symbols.
    pub fn apply_to(&self, ptx: &[u8]) -> Vec<u8> {
        let mut edits = Vec::new();
        for (plain, symbol) in &self.statics {
            let is_in_name = |at: Option<usize>| at.and_then(|at| ptx.get(at)).is_some_and(|&byte| is_name_byte(byte));
            let is_whole = |&at: &usize| !is_in_name(at.checked_sub(1)) && !is_in_name(Some(at + plain.len()));
            edits.extend(
                memmem::find_iter(ptx, plain).filter(is_whole).map(|at| (at..at + plain.len(), symbol.as_str())),
            );
        }
        // The front end starts each definition on a new line, with no indent.
        for at in memmem::find_iter(ptx, b"\n.").map(|line_end| line_end + 1) {
            let head = ptx[at..].split(|byte| b"=[;\n".contains(byte)).next().unwrap_or_default();
            let head = String::from_utf8_lossy(head);
            let name = head.trim_end_matches([' ', '(', ')']).rsplit(' ').next().unwrap_or_default();
            let linkage = match self.exports.get(name) {
                Some(Export::Unique) => ".visible ",
                Some(Export::Weak | Export::LocalStatic) => ".weak ",
                None => continue,
            };
            let old_len = [".visible ", ".weak "].iter().find(|old| head.starts_with(**old)).map_or(0, |old| old.len());
            edits.push((at..at + old_len, linkage));
        }

        edits.sort_by_key(|(range, _)| range.start);
        let mut out = Vec::with_capacity(ptx.len());
        let mut copied = 0;
        for (range, text) in edits {
            let Some(before) = ptx.get(copied..range.start) else { continue };
            out.extend_from_slice(before);
            out.extend_from_slice(text.as_bytes());
            copied = range.end;
        }
        out.extend_from_slice(&ptx[copied..]);
        out
    }
}

fn is_of_driver(name: &str) -> bool {
    OF_C_LIBRARY.contains(&name) || OF_DRIVER.iter().any(|start| name.starts_with(start))
}

/// A dot or a slash makes a word part of an instruction, or of a path in the line tables.
fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$%./".contains(&byte)
}
