//! Lists the C++ compilers that nvcc could use as its host compiler, which it needs even for device code.

use super::command::command_in;
use crate::base::env;
use crate::base::words::{self, Invocation};
use crate::plan::{Flags, NamedPaths};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The variables that list folders of headers for gcc and clang.
pub const HEADER_VARIABLES: [&str; 2] = ["CPATH", "CPLUS_INCLUDE_PATH"];

/// Everything that decides which compiler is used.
#[derive(Debug)]
pub struct Request {
    /// The user's choice, and where it was made.
    pub explicit: Option<NamedCompiler>,
    pub allow_unsupported: bool,
    target: String,
    /// What `cc` reads.
    cc_variables: [Option<String>; 6],
}

/// A compiler that the user has named.
pub struct NamedCompiler {
    /// The program, perhaps with arguments.
    pub value: String,
    /// The flag or variable that names it.
    pub origin: &'static str,
}

impl fmt::Debug for NamedCompiler {
    /// This text is part of a cache key.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (&self.value, self.origin).fmt(f)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HostCompiler {
    pub path: PathBuf,
    /// What led to it.
    pub origin: String,
    pub msvc: bool,
    /// Whether it builds for this machine although the crate is for another. That serves only for device code.
    pub stands_in: bool,
    /// Whether it has `-fmacro-prefix-map`, which came with gcc 8 and clang 10.
    pub(super) maps_file_names: bool,
    /// The name that was looked up.
    name: PathBuf,
    /// The arguments that it came with, such as a cross compiler's `--sysroot`.
    own_args: Vec<String>,
    /// Arguments for nvcc that make a stand-in agree with the target.
    nvcc_args: Vec<String>,
    env: Vec<(String, String)>,
}

/// The nvcc argument that gives the host compiler this one.
pub fn for_host_compiler(argument: &str) -> String {
    format!("-Xcompiler={}", words::for_host(argument))
}

/// A compiler in a setting like `ccache g++ --sysroot=/sdk`.
fn invocation(value: &str) -> Invocation {
    let is_compiler = |file: &str| !["ccache", "sccache", "distcc", "icecc"].contains(&file.trim_end_matches(".exe"));
    let parsed = Invocation::parse(value, is_compiler);
    Invocation { args: NamedPaths::default().with_absolute_paths(parsed.args), ..parsed }
}

/// What decides the kind of object that a triple's compiler writes: the processor, and whether the system is Windows.
fn platform(triple: &str) -> (Option<&str>, bool) {
    (triple.split('-').next(), triple.contains("windows"))
}

impl Request {
    pub fn new(flags: &Flags) -> Self {
        let from_variable = |origin| Some(NamedCompiler { value: env::var(origin)?, origin });
        let from_flag = flags.host_compiler.clone().map(|value| NamedCompiler { value, origin: "-ccbin" });
        let for_nvcc = from_variable("NVCC_CCBIN");
        let for_cmake = from_variable("CUDAHOSTCXX");
        let target = env::target();
        let for_target = format!("CXX_{target}");
        let with_underscores = format!("CXX_{}", target.replace(['-', '.'], "_"));
        let names = [&for_target, &with_underscores, "TARGET_CXX", "HOST_CXX", "CXX", "CROSS_COMPILE"];
        Self {
            explicit: from_flag.or(for_nvcc).or(for_cmake),
            allow_unsupported: flags.has(&["-allow-unsupported-compiler", "--allow-unsupported-compiler"]),
            cc_variables: names.map(env::var),
            target,
        }
    }

    /// The compilers to try, best first. A user's choice is the only one.
    pub fn candidates(&self) -> Vec<HostCompiler> {
        if let Some(explicit) = &self.explicit {
            return Vec::from_iter(self.users_choice(explicit));
        }
        let host = env::host();
        let mut candidates = Vec::from_iter(self.cc_choice(&self.target));
        for mut compiler in self.native_compilers(&host) {
            compiler.stands_in = platform(&self.target) != platform(&host);
            if compiler.stands_in && self.target.starts_with("aarch64") && self.target.contains("linux") {
                compiler.nvcc_args =
                    ["-Xcompiler=-funsigned-char", "-Xcudafe=--unsigned_chars"].map(String::from).into();
            }
            candidates.push(compiler);
        }
        candidates
    }

    fn users_choice(&self, explicit: &NamedCompiler) -> Option<HostCompiler> {
        let Invocation { program, args, .. } = invocation(&explicit.value);
        let msvc = self.target.ends_with("msvc");
        let mut name = PathBuf::from(program);
        if name.is_dir() {
            name.push(if msvc { "cl" } else { "g++" });
        }
        let found = HostCompiler::named(&name, explicit.origin, msvc)?;
        Some(HostCompiler { own_args: args, ..found })
    }

    /// The compilers that build for this machine, whose triple is `host`, best first.
    fn native_compilers(&self, host: &str) -> Vec<HostCompiler> {
        let mut compilers = Vec::new();
        if self.target != host {
            compilers.extend(self.cc_choice(host));
        }
        for major in (6..=20).rev() {
            let name = format!("g++-{major}");
            compilers.extend(HostCompiler::named(Path::new(&name), "the newest g++ that nvcc accepts", false));
        }
        for name in ["g++", "clang++"] {
            compilers.extend(HostCompiler::named(Path::new(name), "PATH", false));
        }
        compilers
    }

    /// The compiler that the `cc` crate would use for `target`.
    fn cc_choice(&self, target: &str) -> Option<HostCompiler> {
        let mut build = cc::Build::new();
        build.cpp(true).target(target).host(&env::host()).opt_level(0).debug(false);
        let tool = build.cargo_metadata(false).cargo_warnings(false).try_get_compiler().ok()?;
        let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
        let mut compiler = HostCompiler::named(tool.path(), "the cc crate", tool.is_like_msvc())?;
        compiler.env = tool.get_envs().map(|(name, value)| (text(name), text(value))).collect();

        // `cc` mixes the setting's arguments with defaults of its own, so they are taken from the setting.
        let mut settings = self.cc_variables.iter().flatten().map(|value| invocation(value));
        if let Some(setting) = settings.find(|setting| Path::new(&setting.program) == tool.path()) {
            compiler.origin = "CXX".to_owned();
            compiler.own_args = setting.args;
        }
        let is_told_its_target = compiler.own_args.iter().any(|arg| arg.starts_with("--target") || arg == "-target");
        if target != env::host() && !is_told_its_target {
            // One clang builds for every target.
            compiler.own_args.extend(tool.args().iter().map(|arg| text(arg)).find(|arg| arg.starts_with("--target=")));
        }
        Some(compiler)
    }
}

impl HostCompiler {
    fn named(name: &Path, origin: &str, msvc: bool) -> Option<Self> {
        Some(Self::new(which::which(name).ok()?, name, origin, msvc))
    }

    fn new(path: PathBuf, name: &Path, origin: &str, msvc: bool) -> Self {
        Self {
            path,
            origin: origin.to_owned(),
            msvc,
            stands_in: false,
            maps_file_names: false,
            name: name.to_owned(),
            own_args: Vec::new(),
            nvcc_args: Vec::new(),
            env: Vec::new(),
        }
    }

    /// Whether its name still leads to the same file.
    pub fn is_current(&self) -> bool {
        which::which(&self.name).is_ok_and(|path| path == self.path)
    }

    /// Everything about it that reaches a command, for cache keys.
    pub fn identity(&self) -> String {
        format!("{:?}", (&self.path, &self.own_args, &self.nvcc_args, &self.env))
    }

    /// The files that its own arguments name, such as a plug-in.
    pub fn named_files(&self) -> Vec<PathBuf> {
        let mut named = NamedPaths::default();
        named.with_absolute_paths(self.own_args.clone());
        named.files
    }

    /// The compiler itself, to run in `folder`.
    pub fn command(&self, folder: &Path) -> Command {
        let mut command = command_in(&self.path, folder);
        command.args(&self.own_args).envs(self.env.iter().cloned());
        command
    }

    /// The folders that MSVC finds its own headers in.
    pub fn msvc_header_folders(&self) -> Vec<PathBuf> {
        let from_cc = self.env.iter().find(|(name, _)| name == "INCLUDE").map(|(_, list)| list.clone());
        from_cc.or_else(|| env::var("INCLUDE")).iter().flat_map(std::env::split_paths).collect()
    }

    /// Makes an nvcc command use this compiler.
    pub fn configure(&self, nvcc: &mut Command) {
        nvcc.arg("-ccbin").arg(&self.path).args(&self.nvcc_args).envs(self.env.iter().cloned());
        nvcc.args(self.own_args.iter().map(|arg| for_host_compiler(arg)));
        if self.msvc {
            // CUDA 13's C++ library refuses the traditional preprocessor. Sources are UTF-8 whatever the code page.
            nvcc.args(["-Xcompiler=/Zc:preprocessor", "-Xcompiler=/utf-8"]);
        }
        // It runs in another folder than the one that these start at.
        for name in HEADER_VARIABLES {
            let folders = env::folders(name);
            if !folders.is_empty()
                && let Ok(list) = std::env::join_paths(&folders)
            {
                nvcc.env(name, list);
            }
        }
    }

    /// The nvcc argument that reads a header before `cuda_runtime.h`, which nvcc's own `-include` does not.
    pub fn read_first(&self, header: &str) -> String {
        if self.msvc { format!("-Xcompiler=/FI{header}") } else { format!("-Xcompiler=-include,{header}") }
    }

    /// The nvcc argument that makes `__FILE__` start with `to` where it would start with `from`.
    pub fn map_file_names(&self, from: &str, to: &str) -> Option<String> {
        self.maps_file_names.then(|| format!("-Xcompiler=-fmacro-prefix-map={from}={to}"))
    }

    /// The nvcc argument that optimises host code as Cargo's `opt-level` says.
    pub fn optimise(&self, level: &str) -> String {
        let option = match (self.msvc, level) {
            (true, "0") => "/Od".to_owned(),
            (true, "1" | "s" | "z") => "/O1".to_owned(),
            (true, _) => "/O2".to_owned(),
            (false, "z") => "-Os".to_owned(),
            (false, _) => format!("-O{level}"),
        };
        for_host_compiler(&option)
    }

    /// The nvcc argument that makes an object fit for linking by rustc.
    pub fn object_flag(&self, static_crt: bool) -> &'static str {
        match (self.msvc, static_crt) {
            (false, _) => "-Xcompiler=-fPIC",
            (true, false) => "-Xcompiler=/MD",
            (true, true) => "-Xcompiler=/MT",
        }
    }
}

#[test]
fn msvc_command_lines() {
    let cl = r"C:\Program Files\MSVC\cl.exe";
    let env = vec![("INCLUDE".to_owned(), r"C:\kits".to_owned())];
    let msvc = HostCompiler { env, ..HostCompiler::new(cl.into(), Path::new(cl), "", true) };
    let mut command = command_in(Path::new("nvcc.exe"), Path::new(r"C:\a b\é"));
    msvc.configure(&mut command);
    assert!(command.get_args().eq(["-ccbin", cl, "-Xcompiler=/Zc:preprocessor", "-Xcompiler=/utf-8"]));
    for (name, value) in [("INCLUDE", r"C:\kits"), ("TEMP", "."), ("TMP", ".")] {
        assert!(command.get_envs().any(|pair| pair == (name.as_ref(), Some(value.as_ref()))), "{name}");
    }
    assert_eq!(msvc.read_first("defines.h"), "-Xcompiler=/FIdefines.h");
    assert_eq!(msvc.map_file_names("a", "b"), None);
    assert_eq!([false, true].map(|crt| msvc.object_flag(crt)), ["-Xcompiler=/MD", "-Xcompiler=/MT"]);
}
