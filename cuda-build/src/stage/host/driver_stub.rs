//! Makes a stand-in for the driver's library, for a machine that has neither it nor the toolkit's stub, as with pip.
//!
//! It has the driver's name inside, so a program that was linked with it loads the real one.

use super::hooks;
use crate::base::error::Result;
use crate::runner::{Content, Subject};
use crate::toolkit::{Tool, Tools};
use std::collections::BTreeSet;

pub fn link_driver_stub(tools: &Tools, subject: Subject, undefined: &BTreeSet<String>) -> Result<Vec<u8>> {
    let is_of_driver = |symbol: &&str| {
        symbol.strip_prefix("cu").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
    };
    let symbols: BTreeSet<_> = undefined.iter().map(|symbol| hooks::original(symbol)).filter(is_of_driver).collect();
    let source: String = symbols.iter().map(|symbol| format!("void {symbol}(void) {{}}\n")).collect();
    let step = tools
        .step(Tool::Nvcc, "make a stub of the driver for", subject)
        .args(["-shared", "stub.c", "-o", "stub.so", "-Xcompiler=-fPIC", "-Xlinker=-soname=libcuda.so.1"])
        .args(["--no-device-link", "--cudart=none", "--cudadevrt=none"])
        .input("stub.c", Content::bytes(source.into_bytes()))
        .outputs(["stub.so"]);
    tools.runner.run(&step)?.take("stub.so")
}
