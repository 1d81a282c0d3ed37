//! Sees what a library's C++ queues on the GPU, whatever that C++ does about it.
//!
//! The runtime keeps a launch's error only until someone fetches it, and work can go to another stream than the call's. So a
//! library's calls of the functions that queue work go to hooks of ours, which pass them on, note the first failed launch and
//! report other streams. This module writes the C++ for both ends.

use std::collections::BTreeSet;

/// What goes before the name of a function, to make that of its hook.
const PREFIX: &str = "__cuda_build_hook_";

/// Functions that queue work, and that take the same parameters.
struct Hooked {
    names: &'static [&'static str],
    params: Params,
    stream: StreamAt,
    is_launch: bool,
}

enum Params {
    Typed(&'static [&'static str]),
    /// So many integers or pointers, which all travel as a pointer does.
    Words(usize),
}

/// Where a function's stream is.
enum StreamAt {
    Parameter(usize),
    /// In the launch configuration that its first parameter points to.
    Configuration,
    /// It uses the default stream.
    Nowhere,
}

const fn launches(names: &'static [&'static str], params: Params, stream: StreamAt) -> Hooked {
    Hooked { names, params, stream, is_launch: true }
}

/// Copies or fills whose last parameter is a stream.
const fn copies_async(names: &'static [&'static str], params: usize) -> Hooked {
    Hooked { names, params: Params::Words(params), stream: StreamAt::Parameter(params - 1), is_launch: false }
}

const fn copies(names: &'static [&'static str], params: usize) -> Hooked {
    Hooked { names, params: Params::Words(params), stream: StreamAt::Nowhere, is_launch: false }
}

const HOOKED: [Hooked; 16] = [
    launches(
        &["__cudaLaunchKernel", "cudaLaunchKernel", "cudaLaunchCooperativeKernel"],
        Params::Typed(&["void *", "Dim3", "Dim3", "void *", "size_t", "void *"]),
        StreamAt::Parameter(5),
    ),
    launches(&["cudaLaunchKernelExC"], Params::Words(3), StreamAt::Configuration),
    launches(&["cudaGraphLaunch", "cuGraphLaunch"], Params::Words(2), StreamAt::Parameter(1)),
    launches(&["cuLaunchKernel"], Params::Words(11), StreamAt::Parameter(8)),
    launches(&["cuLaunchCooperativeKernel"], Params::Words(10), StreamAt::Parameter(8)),
    launches(&["cuLaunchKernelEx"], Params::Words(4), StreamAt::Configuration),
    copies(&["cudaMemset"], 3),
    copies(&["cudaMemcpy"], 4),
    copies(&["cudaMemcpyToSymbol", "cudaMemcpyFromSymbol", "cudaMemset2D"], 5),
    copies(&["cudaMemcpy2D"], 7),
    copies(&["cudaMemcpy3D"], 1),
    copies_async(&["cudaMemsetAsync", "cuMemcpyAsync"], 4),
    copies_async(&["cudaMemcpyAsync"], 5),
    copies_async(&["cudaMemcpyToSymbolAsync", "cudaMemcpyFromSymbolAsync", "cudaMemset2DAsync"], 6),
    copies_async(&["cudaMemcpy2DAsync"], 8),
    copies_async(&["cudaMemcpy3DAsync"], 2),
];

/// The starts of the names of functions that can queue work. Those that have a hook are not called by these names.
const QUEUEING: [&str; 17] = [
    "cudaLaunch",
    "__cudaLaunch",
    "cudaMemcpy",
    "cudaMemset",
    "cuLaunch",
    "cuMemcpy",
    "cuMemset",
    "cublas",
    "cudnn",
    "cufft",
    "curand",
    "cusolver",
    "cusparse",
    "cutensor",
    "nccl",
    "npp",
    "nvjpeg",
];

/// Whether an object that needs this symbol can queue work that no hook sees.
pub fn may_queue_unseen(undefined: &str) -> bool {
    QUEUEING.iter().any(|start| undefined.starts_with(start))
}

/// One name of a function that has a hook.
struct Symbol {
    name: String,
    /// The handle that the null stream stands for there.
    default_stream: &'static str,
}

impl Hooked {
    /// Each name, and its form for the per-thread default stream.
    fn symbols(&self) -> impl Iterator<Item = Symbol> {
        let suffix = if matches!(self.stream, StreamAt::Nowhere) { "ptds" } else { "ptsz" };
        self.names.iter().flat_map(move |name| {
            [
                Symbol { name: name.to_string(), default_stream: "LEGACY_STREAM" },
                Symbol { name: format!("{name}_{suffix}"), default_stream: "PER_THREAD_STREAM" },
            ]
        })
    }

    fn definition(&self, Symbol { name, default_stream }: &Symbol) -> String {
        let types = match self.params {
            Params::Typed(types) => types.to_vec(),
            Params::Words(count) => vec!["void *"; count],
        };
        let params = Vec::from_iter(types.iter().enumerate().map(|(index, ty)| format!("{ty} p{index}"))).join(", ");
        let arguments = Vec::from_iter((0..types.len()).map(|index| format!("p{index}"))).join(", ");
        let stream = match self.stream {
            StreamAt::Parameter(index) => format!("p{index}"),
            StreamAt::Configuration => "stream_of(p0)".to_owned(),
            StreamAt::Nowhere => "0".to_owned(),
        };
        let result = if self.is_launch { "noted(code)" } else { "code" };
        format!(
            "extern \"C\" int {name}({params});
extern \"C\" __attribute__((weak)) int {PREFIX}{name}({params}) {{
    void *stream = {stream};
    report(stream ? stream : {default_stream}, false);
    int code = {name}({arguments});
    report(stream ? stream : {default_stream}, true);
    return {result};
}}
"
        )
    }
}

/// The pragmas that send a source's calls to our hooks, but for those of the functions that are its `own`.
pub fn redirections(own: &BTreeSet<String>) -> String {
    let names = HOOKED.iter().flat_map(Hooked::symbols).map(|symbol| symbol.name).filter(|name| !own.contains(name));
    names.map(|name| format!("#pragma redefine_extname {name} {PREFIX}{name}\n")).collect()
}

/// The original names of those of the `symbols` that the pragmas have renamed.
pub fn renamed_among(symbols: &BTreeSet<String>) -> BTreeSet<String> {
    symbols.iter().filter_map(|symbol| symbol.strip_prefix(PREFIX)).map(str::to_owned).collect()
}

/// The symbol that `undefined` was redirected from, or else itself.
pub fn original(undefined: &str) -> &str {
    undefined.strip_prefix(PREFIX).unwrap_or(undefined)
}

/// The definitions of those hooks that are among the `undefined` symbols, to follow `guard.cpp`. Not every runtime has them all.
pub fn definitions(undefined: &BTreeSet<String>) -> String {
    let mut code = String::new();
    for hooked in &HOOKED {
        let needed = hooked.symbols().filter(|symbol| undefined.contains(&format!("{PREFIX}{}", symbol.name)));
        code.extend(needed.map(|symbol| hooked.definition(&symbol)));
    }
    code
}
