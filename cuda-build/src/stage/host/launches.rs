//! Notices a failed launch, whatever the user's C++ does about it.
//!
//! The runtime keeps a launch's error only until someone fetches it. So a library's calls of the functions that launch go
//! to functions of ours, which pass them on and note the first failure. This module writes the C++ for both ends.

use std::collections::BTreeSet;

/// What goes before the name of a function that launches, to make that of ours.
const PREFIX: &str = "__cuda_build_noting_";
/// The thread's first failure. All the libraries of a program share it, because the linker merges their templates.
pub const FAILURE_VARIABLE: &str = "__cuda_build_launch_failure";

/// Functions that launch, and that take the same parameters.
struct Launchers {
    names: &'static [&'static str],
    params: &'static [&'static str],
}

const LAUNCHERS: [Launchers; 6] = [
    Launchers {
        names: &["__cudaLaunchKernel", "cudaLaunchKernel", "cudaLaunchCooperativeKernel"],
        params: &["void *", "Dim3", "Dim3", "void *", "size_t", "void *"],
    },
    Launchers { names: &["cudaLaunchKernelExC"], params: &["void *"; 3] },
    Launchers { names: &["cudaGraphLaunch", "cuGraphLaunch"], params: &["void *"; 2] },
    Launchers {
        names: &["cuLaunchKernel"],
        params: &["void *", "int", "int", "int", "int", "int", "int", "int", "void *", "void *", "void *"],
    },
    Launchers {
        names: &["cuLaunchCooperativeKernel"],
        params: &["void *", "int", "int", "int", "int", "int", "int", "int", "void *", "void *"],
    },
    Launchers { names: &["cuLaunchKernelEx"], params: &["void *"; 4] },
];

impl Launchers {
    /// Each name, and its form for the per-thread default stream.
    fn symbols(&self) -> impl Iterator<Item = String> {
        self.names.iter().flat_map(|name| [name.to_string(), format!("{name}_ptsz")])
    }
}

/// The pragmas that send a source's launches to our functions, but for its calls of the functions that are its `own`.
pub fn redirections(own: &BTreeSet<String>) -> String {
    let symbols = LAUNCHERS.iter().flat_map(Launchers::symbols).filter(|symbol| !own.contains(symbol));
    symbols.map(|symbol| format!("#pragma redefine_extname {symbol} {PREFIX}{symbol}\n")).collect()
}

/// The original names of those of the `symbols` that the pragmas have renamed.
pub fn renamed_among(symbols: &BTreeSet<String>) -> BTreeSet<String> {
    symbols.iter().filter_map(|symbol| symbol.strip_prefix(PREFIX)).map(str::to_owned).collect()
}

/// The symbol that `undefined` was redirected from, or else itself.
pub fn original(undefined: &str) -> &str {
    undefined.strip_prefix(PREFIX).unwrap_or(undefined)
}

/// The definitions of those of our functions that are among the `undefined` symbols. Not every runtime has them all.
pub fn definitions(undefined: &BTreeSet<String>) -> String {
    let mut code =
        format!("struct Dim3 {{ unsigned x, y, z; }};\n__attribute__((weak)) __thread int {FAILURE_VARIABLE};\n");
    for launchers in &LAUNCHERS {
        let numbered = launchers.params.iter().enumerate();
        let params = Vec::from_iter(numbered.clone().map(|(index, ty)| format!("{ty} p{index}"))).join(", ");
        let arguments = Vec::from_iter(numbered.map(|(index, _)| format!("p{index}"))).join(", ");
        for symbol in launchers.symbols().filter(|symbol| undefined.contains(&format!("{PREFIX}{symbol}"))) {
            code += &format!(
                "extern \"C\" int {symbol}({params});
extern \"C\" __attribute__((weak)) int {PREFIX}{symbol}({params}) {{
    int code = {symbol}({arguments});
    if (code != 0 && {FAILURE_VARIABLE} == 0) {FAILURE_VARIABLE} = code;
    return code;
}}
"
            );
        }
    }
    code
}
