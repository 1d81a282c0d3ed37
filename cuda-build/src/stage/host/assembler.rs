//! Asks the assembler which files it reads, as it does for `.incbin`. No preprocessor knows of those.

use crate::base::env;
use crate::plan::ROOT_LINK;
use crate::runner::{Outputs, Step};
use crate::stage::preprocess::Unit;
use crate::toolkit::for_host_compiler;
use std::path::PathBuf;

const LIST_FILE: &str = "unit.d";

/// The files that the assembler has read beside the compiler's output.
#[derive(Clone, PartialEq)]
pub enum Reads {
    Files(Vec<PathBuf>),
    /// It could not be asked.
    Unknown,
}

impl Reads {
    pub const NOTHING: Self = Self::Files(Vec::new());

    /// What the outputs of a step from [`asking`] say.
    pub fn of(outputs: &Outputs, unit: &Unit<'_>) -> Self {
        let Some(rule) = outputs.files.get(LIST_FILE) else { return Self::Unknown };
        let resolve = |name: &String| match name.strip_prefix(ROOT_LINK).and_then(|rest| rest.strip_prefix('/')) {
            Some(rest) => Some(env::crate_root().join(rest)),
            None => unit.resolve(name),
        };
        let names = words_of_rule(&String::from_utf8_lossy(rule));
        Self::Files(names.iter().filter_map(resolve).filter(|path| *path != unit.input.path).collect())
    }
}

/// The argument with which the assembler also looks for files from the crate root, where the cc crate would run it.
pub fn search_root_arg() -> String {
    for_host_compiler(&format!("-Wa,-I{ROOT_LINK}"))
}

/// The step, with GNU's assembler writing a rule for make.
pub fn asking(step: Step<'_>) -> Step<'_> {
    step.args([for_host_compiler(&format!("-Wa,--MD,{LIST_FILE}"))]).outputs([LIST_FILE])
}

/// The words of a rule for make, in which a backslash escapes a space, and `$` is doubled.
pub(super) fn words_of_rule(rule: &str) -> Vec<String> {
    let rule = rule.replace("\\\n", " ").replace("\\ ", "\0").replace("$$", "$");
    rule.split_whitespace().map(|word| word.replace('\0', " ")).collect()
}

#[test]
fn a_rule_may_have_spaces_in_its_names_and_span_lines() {
    assert_eq!(words_of_rule("unit.o: a\\ b.bin \\\n /c$$\n"), ["unit.o:", "a b.bin", "/c$"]);
}
