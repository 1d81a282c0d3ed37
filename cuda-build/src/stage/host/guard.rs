//! Writes and compiles the guards: the C++ through which a typed binding calls its function.
//!
//! A guard takes the function's address and a pointer to each argument, so that no Rust frame lies between a `throw` and
//! its `catch`. Functions that are called alike share one.

use super::hooks;
use super::object::{HostCompile, OBJECT_FILE};
use crate::base::error::Result;
use crate::plan::{Input, InputKind};
use crate::runner::cache::Key;
use crate::runner::{Content, Subject};
use crate::stage::exports::{Convention, Leaf, Passing};
use crate::toolkit::for_host_compiler;
use cuda_image::Scalar;
use std::collections::{BTreeMap, BTreeSet};

const COMMON: &str = include_str!("guard.cpp");

/// What a library's support object is to define.
pub struct Guards {
    pub subject: Subject,
    pub conventions: Vec<Convention>,
    /// The symbols that the library's objects refer to.
    pub undefined: BTreeSet<String>,
    /// Whether the sources are compiled against LLVM's C++ library.
    pub is_libcxx: bool,
    pub stubs: Vec<LeftOutStub>,
}

/// What a raw declaration links to in the place of a function whose file is left out. It has no way to return an error.
pub struct LeftOutStub {
    message: String,
}

impl LeftOutStub {
    pub fn new(function: &str, input: &Input) -> Self {
        let message = format!(
            "`{function}` is not in this build, because {} is only for the architectures `{}`; rebuild with one of them in \
             CUDA_BUILD_ARCHS\n",
            input.name(),
            input.arch_limit().unwrap_or_default()
        );
        Self { message }
    }

    pub fn symbol(&self) -> String {
        format!("__cuda_build_left_out_{}", &Key::lasting("left out").part(&self.message).finish().to_hex()[..16])
    }

    fn definition(&self) -> String {
        let symbol = self.symbol();
        let escaped: String = self.message.bytes().map(|byte| format!("\\{byte:03o}")).collect();
        format!(
            "extern \"C\" {{ __attribute__((weak)) void {symbol}() {{ fputs(\"{escaped}\", stderr); __builtin_abort(); }}
             __attribute__((weak)) void (*{symbol}_address)() = {symbol}; }}\n"
        )
    }
}

/// The guard's symbol. It follows from the guard's code, so the libraries of a program can share it.
pub fn guard_symbol(convention: &Convention) -> String {
    let key = Key::lasting("guard").part(COMMON).part(body(convention));
    format!("__cuda_build_guard_{}", &key.finish().to_hex()[..16])
}

impl Guards {
    pub fn compile(&self, compiler: HostCompile<'_>) -> Result<Vec<u8>> {
        let environment = compiler.options.flags_for(InputKind::Cpp);
        let own = ["-O2", "-g0", "-w", "-fexceptions"].into_iter().chain(self.is_libcxx.then_some("-stdlib=libc++"));
        let step = compiler
            .step("compile the guards of", self.subject.clone())
            .args(["guards.cpp"])
            .args(environment.into_iter().chain(own).map(for_host_compiler))
            .args(compiler.last_args())
            .input("guards.cpp", Content::bytes(self.source().into_bytes()));
        compiler.tools.runner.run(&step)?.take(OBJECT_FILE)
    }

    fn source(&self) -> String {
        let mut code = format!("{COMMON}{}", hooks::definitions(&self.undefined));
        code.extend(BTreeSet::from_iter(self.stubs.iter().map(LeftOutStub::definition)));
        let guards: BTreeMap<_, _> = self.conventions.iter().map(|one| (guard_symbol(one), body(one))).collect();
        for (symbol, body) in guards {
            code += &format!(
                "extern \"C\" __attribute__((weak)) void {symbol}(void *function, void **args, void *result, \
                 Outcome *outcome) {{\n{body}}}\n"
            );
        }
        code
    }
}

fn body(Convention { params, returns, returns_status }: &Convention) -> String {
    let mut code = typedef("R", returns);
    for (index, param) in params.iter().enumerate() {
        code += &typedef(&format!("P{index}"), param);
    }
    let types = Vec::from_iter((0..params.len()).map(|index| format!("P{index}"))).join(", ");
    let arguments = Vec::from_iter((0..params.len()).map(|index| format!("*(P{index} *)args[{index}]"))).join(", ");
    let store = if *returns == Passing::Nothing { "" } else { "*(R *)result = " };
    let status = if *returns_status { "(const int *)result" } else { "0" };
    code + &format!(
        "Outcome *outer = begin(outcome);
try {{ {store}((R (*)({types}))function)({arguments}); }} catch (...) {{ note_exception(outcome); }}
end(outcome, outer, {status});
"
    )
}

/// Declares `name` as a type that is passed in the same way as the user's.
pub(super) fn typedef(name: &str, passing: &Passing) -> String {
    let (size, align, members) = match passing {
        Passing::Nothing => return format!("typedef void {name};\n"),
        Passing::Number(number) => return format!("typedef {} {name};\n", c_type(number.scalar())),
        Passing::Bytes { size, align } => (size, align, format!("char bytes[{size}];")),
        Passing::Fields { size, align, leaves } => (size, align, members(leaves, *align)),
    };
    format!(
        "struct __attribute__((aligned({align}))) {name} {{ {members} }}; \
         typedef char {name}_has_the_size[sizeof({name}) == {size} ? 1 : -1];\n"
    )
}

/// A member for each leaf, at its offset.
fn members(leaves: &[Leaf], struct_align: u64) -> String {
    let mut code = String::new();
    let mut end: u64 = 0;
    for Leaf { offset, number } in leaves {
        let size = number.scalar().size();
        code += &format!("{} at_{offset}", c_type(number.scalar()));
        if end.next_multiple_of(size) != *offset {
            // It starts a nested struct that is aligned to more than its first member is.
            code += &format!(" __attribute__((aligned({})))", struct_align.min(1 << offset.trailing_zeros()));
        }
        code += "; ";
        end = offset + size;
    }
    code
}

fn c_type(scalar: Scalar) -> &'static str {
    match scalar.fixed_width() {
        Scalar::Bool => "bool",
        Scalar::I8 => "signed char",
        Scalar::I16 => "short",
        Scalar::I32 => "int",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
        // From 32 bits up, the sign makes no difference to a call.
        other => match other.size() {
            1 => "unsigned char",
            2 => "unsigned short",
            4 => "unsigned",
            8 => "unsigned long long",
            _ => "unsigned __int128",
        },
    }
}
