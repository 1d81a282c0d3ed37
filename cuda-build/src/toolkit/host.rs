//! The host compiler, which nvcc needs even for device code.

use super::command_in;
use crate::env;
use crate::plan::Flags;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Everything that decides which compiler is used.
#[derive(Debug)]
pub struct Request {
    /// The user's choice, and where it was made.
    pub explicit: Option<(String, &'static str)>,
    pub allow_unsupported: bool,
    target: String,
    /// What `cc` reads.
    cc_variables: [Option<String>; 6],
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HostCompiler {
    pub path: PathBuf,
    /// What led to it.
    pub origin: String,
    pub msvc: bool,
    /// Whether it builds for this machine although the crate is for another. That serves only for device code.
    pub stands_in: bool,
    /// The name that was looked up.
    name: PathBuf,
    /// Arguments that make a stand-in agree with the target.
    args: Vec<String>,
    env: Vec<(String, String)>,
}

impl Request {
    pub fn new(flags: &Flags) -> Self {
        let from_flag = flags.host_compiler.clone().map(|name| (name, "-ccbin"));
        let [nvcc, cmake] = ["NVCC_CCBIN", "CUDAHOSTCXX"].map(|name| Some((env::var(name)?, name)));
        let target = env::target();
        let specific = [format!("CXX_{target}"), format!("CXX_{}", target.replace(['-', '.'], "_"))];
        let names = [&specific[0], &specific[1], "TARGET_CXX", "HOST_CXX", "CXX", "CROSS_COMPILE"];
        Self {
            explicit: from_flag.or(nvcc).or(cmake),
            allow_unsupported: flags.has("-allow-unsupported-compiler --allow-unsupported-compiler"),
            cc_variables: names.map(env::var),
            target,
        }
    }

    /// The compilers to try, best first. A user's choice is the only one.
    pub fn candidates(&self) -> Vec<HostCompiler> {
        if let Some((name, origin)) = &self.explicit {
            let (name, msvc) = (Path::new(name.trim_matches('"')), self.target.ends_with("msvc"));
            let name = if name.is_dir() { name.join(if msvc { "cl" } else { "g++" }) } else { name.to_owned() };
            return HostCompiler::named(&name, origin, msvc).into_iter().collect();
        }
        let host = env::host();
        let mut candidates: Vec<_> = HostCompiler::from_cc(&self.target).into_iter().collect();
        if self.cc_variables.iter().any(Option::is_some) && !candidates.is_empty() && self.target == host {
            candidates[0].origin = "CXX".to_owned();
        }
        let mut native: Vec<_> =
            (self.target != host).then(|| HostCompiler::from_cc(&host)).flatten().into_iter().collect();
        let versioned =
            |major| HostCompiler::named(Path::new(&format!("g++-{major}")), "the newest g++ that nvcc accepts", false);
        native.extend((6..=20).rev().filter_map(versioned));
        for mut compiler in native {
            compiler.stands_in = self.target.split('-').next() != host.split('-').next();
            if compiler.stands_in && self.target.starts_with("aarch64") && self.target.contains("linux") {
                compiler.args = ["-Xcompiler=-funsigned-char", "-Xcudafe=--unsigned_chars"].map(String::from).into();
            }
            candidates.push(compiler);
        }
        candidates
    }
}

impl HostCompiler {
    fn named(name: &Path, origin: &str, msvc: bool) -> Option<Self> {
        let (path, name, origin) = (which::which(name).ok()?, name.to_owned(), origin.to_owned());
        Some(Self { path, origin, msvc, stands_in: false, name, args: Vec::new(), env: Vec::new() })
    }

    fn from_cc(target: &str) -> Option<Self> {
        let mut build = cc::Build::new();
        build.cpp(true).target(target).host(&env::host()).opt_level(0).debug(false);
        let tool = build.cargo_metadata(false).cargo_warnings(false).try_get_compiler().ok()?;
        let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
        let env = tool.get_envs().map(|(name, value)| (text(name), text(value))).collect();
        Some(Self { env, ..Self::named(tool.path(), "the cc crate", tool.is_like_msvc())? })
    }

    /// Whether its name still leads to the same file.
    pub fn is_current(&self) -> bool {
        which::which(&self.name).is_ok_and(|path| path == self.path)
    }

    /// Everything about it that reaches a command, for cache keys.
    pub fn identity(&self) -> String {
        format!("{:?}", (&self.path, &self.args, &self.env))
    }

    /// nvcc with this compiler, to run in `folder`.
    pub fn nvcc(&self, nvcc: &Path, folder: &Path, launcher: Option<&Path>) -> Command {
        let mut command = command_in(launcher.unwrap_or(nvcc), folder);
        if launcher.is_some() {
            // A launcher may start a server that outlives the folder.
            for name in ["TMPDIR", "TMP", "TEMP"] {
                command.env_remove(name);
            }
            command.arg(nvcc);
        }
        command.arg("-ccbin").arg(&self.path).args(&self.args).envs(self.env.iter().cloned());
        if self.msvc {
            // CUDA 13's C++ library refuses the traditional preprocessor. Sources are UTF-8 whatever the code page.
            command.args(["-Xcompiler=/Zc:preprocessor", "-Xcompiler=/utf-8"]);
        }
        // These are in our arguments already.
        for name in ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"] {
            command.env_remove(name);
        }
        command
    }

    /// The nvcc argument that reads a header before `cuda_runtime.h`, which nvcc's own `-include` does not.
    pub fn read_first(&self, header: &str) -> String {
        if self.msvc { format!("-Xcompiler=/FI{header}") } else { format!("-Xcompiler=-include,{header}") }
    }

    /// The nvcc argument that makes `__FILE__` start with `to` where it would start with `from`.
    pub fn map_file_names(&self, from: &str, to: &str) -> Option<String> {
        (!self.msvc).then(|| format!("-Xcompiler=-fmacro-prefix-map={from}={to}"))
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
    let msvc = HostCompiler {
        path: cl.into(),
        origin: String::new(),
        msvc: true,
        stands_in: false,
        name: cl.into(),
        args: vec![],
        env,
    };
    let command = msvc.nvcc(Path::new("nvcc.exe"), Path::new(r"C:\a b\é"), None);
    assert!(command.get_args().eq(["-ccbin", cl, "-Xcompiler=/Zc:preprocessor", "-Xcompiler=/utf-8"]));
    for (name, value) in [("INCLUDE", r"C:\kits"), ("TEMP", "."), ("TMP", ".")] {
        assert!(command.get_envs().any(|pair| pair == (name.as_ref(), Some(value.as_ref()))), "{name}");
    }
    assert_eq!(msvc.read_first("defines.h"), "-Xcompiler=/FIdefines.h");
    assert_eq!(msvc.map_file_names("a", "b"), None);
    assert_eq!([false, true].map(|crt| msvc.object_flag(crt)), ["-Xcompiler=/MD", "-Xcompiler=/MT"]);
}
