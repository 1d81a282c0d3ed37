//! Has the front end compile only some kernels, through a pass that is not documented.

use crate::stage::edit::Doubt;
use crate::stage::front_end::{FrontEnd, Generated, Mode};
use std::collections::BTreeSet;

/// From this architecture on, the front end is built on a newer LLVM, whose passes are chosen differently.
const FIRST_OF_NEW_LLVM: u32 = 100;

/// The code of some kernels. It has all the variables too.
pub struct Part {
    pub kernels: BTreeSet<String>,
    pub ptx: Vec<u8>,
    pub log: String,
}

/// Fails if the text is compiled in a way that leaves nothing to join.
pub fn check_fit(front_end: &FrontEnd<'_>) -> Result<(), Doubt> {
    let has_option = |names: [&str; 2]| front_end.args.iter().any(|arg| names.iter().any(|name| arg.starts_with(name)));
    let reason = if front_end.mode == Mode::Lto {
        "it is optimised when it is linked"
    } else if front_end.text.unit.input.flags.records_lines() {
        "its code records the source's lines"
    } else if has_option(["-Ofc", "--Ofast-compile"]) || (has_new_llvm(front_end) && has_option(["-Xcicc", "--cicc"])) {
        "its options choose the optimiser's passes"
    } else {
        return Ok(());
    };
    Err(Doubt::new(reason))
}

fn has_new_llvm(front_end: &FrontEnd<'_>) -> bool {
    front_end.text.view.arch.number() >= FIRST_OF_NEW_LLVM
}

/// Asks for only these kernels. The front end may ignore that without an error.
pub fn select(front_end: &FrontEnd<'_>, kernels: BTreeSet<String>) -> Result<Part, Doubt> {
    // nvcc passes the symbols through a shell.
    if let Some(odd) = kernels.iter().find(|symbol| !symbol.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')) {
        return Err(Doubt::new(format!("`{odd}` cannot be named in an argument")));
    }
    let turn_on = if has_new_llvm(front_end) {
        r#"-Xcicc=\"-opt-passes=select-kernels\,nvopt<O3>\""#
    } else {
        "-Xcicc=--Xopt,-disable-select-kernels=0"
    };
    let mut args = vec![turn_on.to_owned()];
    args.extend(kernels.iter().map(|symbol| format!("-Xcicc=--Xopt,-select-kernel-list={symbol}")));
    let Generated { ptx, declarations } = front_end.generate_with("recompile", args)?;
    let messages = declarations.log.lines().filter(|line| !line.starts_with("Select: "));
    Ok(Part { kernels, ptx, log: messages.map(|line| format!("{line}\n")).collect() })
}
