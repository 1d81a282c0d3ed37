//! Has the host's compiler confirm how functions are called, where their debug information could mislead.
//!
//! That lacks unnamed bit-fields, for one, which decide the registers of a struct. So the source is compiled again with two
//! functions for each struct. One takes the real type and the other a guard's stand-in for it, and both then take an integer
//! and a float. Each writes the registers of those two into the object, and they must be the same.

use super::guard::typedef;
use super::initial::add_initial_values;
use super::object::{HostCompile, OBJECT_FILE};
use super::source::HostSource;
use crate::base::env;
use crate::base::error::{Cause, Result};
use crate::plan::InputKind;
use crate::stage::exports::{Claim, Exports, Unbound};
use memchr::memmem;

/// Starts each answer in the object.
const ANSWER: &str = "cuda-build-answer";

/// The exports, with each function unbound that the compiler would call in another way than they say, and with the
/// structs' initial values.
pub fn confirm(compiler: HostCompile<'_>, source: &HostSource<'_>, mut exports: Exports) -> Result<Exports> {
    // clang's debug information tells a function's convention, and this is the only other one that gcc has.
    let has_other_convention =
        !compiler.tools.toolkit.is_host_clang() && memmem::find(&source.code.read()?, b"ms_abi").is_some();
    let mut claims: Vec<&Claim> = Vec::new();
    for claim in exports.functions.iter().flat_map(|function| &function.claims) {
        if (has_other_convention || matches!(claim, Claim::Passed { .. })) && !claims.contains(&claim) {
            claims.push(claim);
        }
    }
    let refuted = Vec::from_iter(refuted(compiler, source, &claims)?.into_iter().cloned());

    for function in std::mem::take(&mut exports.functions) {
        let reason = match function.claims.iter().find(|claim| refuted.contains(claim)) {
            Some(Claim::Passed { name, .. }) => {
                format!(
                    "the host compiler passes `{name}` in other registers than its fields suggest; take a pointer to it"
                )
            }
            Some(Claim::Convention { .. } | Claim::CallbackConvention) => "it may use `ms_abi`".to_owned(),
            None => {
                exports.functions.push(function);
                continue;
            }
        };
        exports.unbound.push(Unbound { name: function.name, reason });
    }
    add_initial_values(compiler, source, &mut exports)?;
    Ok(exports)
}

/// Those of the claims that the compiler does not bear out, or cannot be asked about.
fn refuted<'c>(compiler: HostCompile<'_>, source: &HostSource<'_>, claims: &[&'c Claim]) -> Result<Vec<&'c Claim>> {
    if claims.is_empty() {
        return Ok(Vec::new());
    }
    let scope = if source.unit.input.kind == InputKind::C { "" } else { "::" };
    let questions: String = claims.iter().enumerate().map(|(number, claim)| question(number, claim, scope)).collect();
    match compiler.tools.runner.run(&compiler.asking_step("confirm the calls of", source, &questions)?) {
        Ok(mut outputs) => {
            let object = outputs.take(OBJECT_FILE)?;
            let holds = |number| {
                answer(&object, number, "real").is_some_and(|real| Some(real) == answer(&object, number, "expected"))
            };
            Ok((0..claims.len()).filter(|&number| !holds(number)).map(|number| claims[number]).collect())
        }
        Err(error) if error.cause() != Cause::Rejected => Err(error),
        Err(_) if claims.len() == 1 => Ok(claims.to_vec()),
        Err(_) => {
            let (first, second) = claims.split_at(claims.len() / 2);
            Ok([refuted(compiler, source, first)?, refuted(compiler, source, second)?].concat())
        }
    }
}

fn question(number: usize, claim: &Claim, scope: &str) -> String {
    let function = |side: &str, returns: &str, params: &str, template: &str, operands: &str| {
        format!(
            "__attribute__((used, no_instrument_function)) static {returns} __cuda_build_{side}_{number}({params}) {{
                __asm__ volatile(\".pushsection .rodata\\n.ascii \\\"{ANSWER} {number} {side} {template};\\\"\\n.popsection\" : : {operands});
                __builtin_trap();
            }}\n"
        )
    };
    match claim {
        Claim::Passed { keyword, name, passing } => {
            let float_register = match env::target().split('-').next() {
                Some("x86_64") => "x",
                Some("aarch64") => "w",
                _ => "d",
            };
            let stand_in = format!("__cuda_build_type_{number}");
            let operands = format!("\"r\"(integer), \"{float_register}\"(real)");
            let taking = |side, ty: &str| {
                function(side, ty, &format!("{ty} value, long integer, double real"), "%0 %1", &operands)
            };
            let prelude = if scope.is_empty() {
                typedef(&stand_in, passing).replace("bool", "_Bool")
            } else {
                typedef(&stand_in, passing)
            };
            prelude + &taking("real", &format!("{keyword} {scope}{name}")) + &taking("expected", &stand_in)
        }
        Claim::Convention { function: name } => {
            let printing = |side, value: &str| function(side, "void", "void", "%0", &format!("\"i\"({value})"));
            printing("real", &format!("+__builtin_has_attribute(*{scope}{name}, ms_abi)")) + &printing("expected", "0")
        }
        // Nothing can be asked of a parameter's type.
        Claim::CallbackConvention => String::new(),
    }
}

fn answer<'a>(object: &'a [u8], number: usize, side: &str) -> Option<&'a [u8]> {
    let start = format!("{ANSWER} {number} {side} ");
    let rest = &object[memmem::find(object, start.as_bytes())? + start.len()..];
    Some(&rest[..memchr::memchr(b';', rest)?])
}
