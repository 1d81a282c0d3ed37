//! Reads what the environment says of a library's host code, from the variables that the cc crate reads.

use super::forwarded::Named;
use super::{Input, InputKind};
use crate::base::error::Result;
use crate::base::files::digest_of;
use crate::base::{env, watch};

/// The starts of flags that tune or harden code for one machine, and leave its meaning alone. Distributions set them for all builds.
const TUNING: &str = "-O -g -W -w -pipe -pedantic -pthread -specs= -march= -mtune= -mcpu= -m64 -msse -mavx -mfma -mbmi
    -mtls-dialect -mbranch-protection -mno-omit-leaf-frame-pointer -fPI -fpi -flto -ffat-lto -fno-plt
    -fexceptions -fstack- -fcf-protection -fno-omit-frame-pointer -fomit-frame-pointer
    -fasynchronous-unwind-tables -ffunction-sections -fdata-sections -ftree-vectorize
    -fvisibility-inlines-hidden -fmessage-length -fdiagnostics- -fdebug-prefix-map -ffile-prefix-map
    -fmacro-prefix-map -frandom-seed -fno-merge-constants -D_FORTIFY_SOURCE -U_FORTIFY_SOURCE
    -D_GLIBCXX_ASSERTIONS -L --param=ssp";
/// The flags that say where a machine keeps its compiler and its headers. Each may have its value in the next word.
const LOCATING: [&str; 7] = ["-isystem", "-idirafter", "-I", "-B", "--sysroot", "--gcc-toolchain", "--target"];

#[derive(Clone, Debug)]
pub struct HostOptions {
    /// Cargo's `opt-level`, such as `3` or `s`.
    pub opt_level: Option<String>,
    pub has_debug_info: bool,
    pub has_static_crt: bool,
    /// The words of `CXXFLAGS` and its kin.
    pub cpp_flags: Vec<String>,
    /// The words of `CFLAGS` and its kin, if an input is C.
    pub c_flags: Vec<String>,
    /// The hash of each file that those name, such as a plug-in or a profile.
    pub named_files: Vec<blake3::Hash>,
}

impl HostOptions {
    pub fn read(inputs: &[Input]) -> Result<Self> {
        let has_c = inputs.iter().any(|input| input.kind == InputKind::C);
        let mut named = Named::default();
        let cpp_flags = read_flags("CXXFLAGS", &mut named)?;
        let c_flags = if has_c { read_flags("CFLAGS", &mut named)? } else { Vec::new() };
        named.files.iter().try_for_each(|file| watch::path(file))?;
        Ok(Self {
            opt_level: env::unwatched("OPT_LEVEL"),
            has_debug_info: env::unwatched("DEBUG").is_some_and(|value| !env::is_off(&value) && value != "none"),
            has_static_crt: env::unwatched("CARGO_CFG_TARGET_FEATURE").is_some_and(|list| list.contains("crt-static")),
            cpp_flags,
            c_flags,
            named_files: named.files.iter().filter_map(|file| digest_of(file).ok()).collect(),
        })
    }

    /// The options of code that is to run on other machines, in any profile.
    pub fn for_other_machines(mut self) -> Self {
        self.cpp_flags.retain(|flag| !is_tuning(flag));
        self.c_flags.retain(|flag| !is_tuning(flag));
        Self { opt_level: Some("3".to_owned()), has_debug_info: false, ..self }
    }

    /// The flags that can change what the code does, or what it can be linked with.
    pub fn describe(&self, inputs: &[Input]) -> Vec<String> {
        let kinds = [InputKind::Cuda, InputKind::Cpp, InputKind::C];
        let present = kinds.into_iter().filter(|&kind| inputs.iter().any(|input| input.kind == kind));
        let mut words = present.flat_map(|kind| self.flags_for(kind));
        let mut described = Vec::new();
        while let Some(word) = words.next() {
            if LOCATING.contains(&word) {
                words.next();
            } else if !is_tuning(word) && !LOCATING.iter().any(|start| word.starts_with(start)) {
                described.push(word.to_owned());
            }
        }
        described
    }

    /// The environment's flags for a source of this kind.
    pub fn flags_for(&self, kind: InputKind) -> Vec<&str> {
        let flags = if kind == InputKind::C { &self.c_flags } else { &self.cpp_flags };
        // nvcc chooses the dialect of a CUDA source, and the C++ that it generates is not pedantic.
        let is_for_nvcc_to_choose = |flag: &str| {
            ["-std=", "--std=", "/std:", "-pedantic", "-Wpedantic"].iter().any(|start| flag.starts_with(start))
        };
        flags
            .iter()
            .map(String::as_str)
            .filter(|flag| kind != InputKind::Cuda || !is_for_nvcc_to_choose(flag))
            .collect()
    }
}

fn is_tuning(flag: &str) -> bool {
    match flag.strip_prefix("-Wp,").or(flag.strip_prefix("-Wa,")) {
        Some(passed_on) => passed_on.split(',').all(is_tuning),
        None => flag != "-Ofast" && TUNING.split_whitespace().any(|start| flag.starts_with(start)),
    }
}

/// The variables that stand for `name`, from the most general to the most specific.
fn variants(name: &str) -> [String; 4] {
    let target = env::target();
    let side = if target == env::host() { "HOST" } else { "TARGET" };
    [
        name.to_owned(),
        format!("{side}_{name}"),
        format!("{name}_{}", target.replace(['-', '.'], "_")),
        format!("{name}_{target}"),
    ]
}

/// The words of all the variants of `name`. A warning that a machine's flags make an error stays a warning.
fn read_flags(name: &str, named: &mut Named) -> Result<Vec<String>> {
    let is_escaped = env::var("CC_SHELL_ESCAPED_FLAGS").is_some_and(|value| !env::is_off(&value));
    let split = |value: String| {
        if is_escaped {
            shlex::Shlex::new(&value).collect::<Vec<_>>()
        } else {
            value.split_whitespace().map(str::to_owned).collect()
        }
    };
    let mut flags = Vec::new();
    for word in variants(name).iter().filter_map(|variable| env::var(variable)).flat_map(split) {
        match word.strip_prefix('@') {
            Some(file) => flags.extend(named.read_options(file, 0)?),
            None => flags.push(word),
        }
    }
    flags.retain(|flag| !flag.starts_with("-Werror") && flag != "-pedantic-errors" && flag != "/WX");
    Ok(named.with_absolute_paths(flags))
}

/// The C++ library that a program needs for the host code.
pub struct StandardLibrary {
    /// Such as `stdc++`.
    pub name: String,
    pub is_static: bool,
}

impl StandardLibrary {
    /// `None` if the user links it, which an empty `CXXSTDLIB` says.
    pub fn read(inputs: &[Input], host: &HostOptions) -> Option<Self> {
        let most_specific = |name: &str| variants(name).iter().rev().find_map(|variable| env::var_or_blank(variable));
        let name = match most_specific("CXXSTDLIB") {
            Some(name) => name,
            None if Self::is_libcxx(inputs, host) => "c++".to_owned(),
            None => "stdc++".to_owned(),
        };
        let is_static =
            most_specific("CXXSTDLIB_STATIC").is_some_and(|value| !value.is_empty() && !env::is_off(&value));
        (!name.is_empty()).then_some(Self { name, is_static })
    }

    /// Whether a flag asks for LLVM's library.
    pub fn is_libcxx(inputs: &[Input], host: &HostOptions) -> bool {
        let mut flags = inputs.iter().flat_map(|input| &input.flags.nvcc).chain(&host.cpp_flags);
        flags.any(|flag| flag.contains("-stdlib=libc++"))
    }
}
