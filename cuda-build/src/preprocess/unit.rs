//! A `.cu` file as nvcc gets to see it.
//!
//! nvcc passes paths and definitions through a shell, which breaks on commas, quotes and `$`. So it compiles a plainly
//! named wrapper, reaches each folder through a link (`dir0` is the source's own), and reads definitions from a header.
//! That also makes the preprocessed text the same in every checkout.

use crate::cache::Key;
use crate::error::{Result, bail};
use crate::plan::{Folder, Input};
use crate::session::{Subject, Workspace};
use crate::toolkit::Toolkit;
use crate::{cargo, env};
use cuda_image::Arch;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;

pub struct Unit<'a> {
    pub input: &'a Input,
    pub folders: Vec<&'a Folder>,
    /// What each link stands for in messages.
    pub names: Vec<(String, String)>,
    /// The arguments that find and configure the source.
    pub source_args: Vec<String>,
    /// The value of `__CUDA_ARCH_LIST__`, as one nvcc call for all the architectures would set it.
    pub arch_list: String,
    wrapper: String,
    defines: String,
}

/// Text that is safe in a shell command.
fn plain(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric() && !"./_-".contains(c), "_")
}

fn include_line(link: usize, file: &str) -> Result<String> {
    Ok(match (file.contains('"'), file.contains('>')) {
        (true, true) => bail!("C++ cannot include a file named {file:?}; rename it"),
        (true, false) => format!("#include <dir{link}/{file}>\n"),
        (false, _) => format!("#include \"dir{link}/{file}\"\n"),
    })
}

/// The arguments that give `__FILE__` the user's folders instead of the links, where those are reached through `prefix`.
fn file_name_args(folders: &[&Folder], prefix: &str, toolkit: &Toolkit) -> Vec<String> {
    let map = |(link, folder): (usize, &&Folder)| {
        toolkit.host.map_file_names(&format!("{prefix}dir{link}/"), &plain(&folder.name_of("")))
    };
    folders.iter().enumerate().filter_map(map).collect()
}

/// The arguments for a wrapper that cannot find the links beside itself.
pub fn working_folder_args(folders: &[&Folder], toolkit: &Toolkit) -> Vec<String> {
    [vec!["-I.".to_owned()], file_name_args(folders, "./", toolkit)].concat()
}

impl<'a> Unit<'a> {
    pub fn new(input: &'a Input, toolkit: &Toolkit, archs: &BTreeSet<Arch>) -> Result<Self> {
        let flags = &input.flags;
        let folders: Vec<_> = input.folders().collect();
        let mut source_args = vec![toolkit.host.read_first("defines.h")];
        for (link, (_, system)) in (1..).zip(&flags.includes) {
            source_args.push(format!("{}dir{link}", if *system { "-isystem=" } else { "-I" }));
        }
        source_args.extend(file_name_args(&folders, "", toolkit));

        // Private symbols get a hash of the first external definition in their names or, without one, a random number.
        let anchor = Key::new("anchor").part(env::package()).part(&input.name).finish();
        let mut wrapper = format!("void __cuda_build_{}() {{}}\n", &anchor.to_hex()[..16]);
        for (link, (_, file)) in (1 + flags.includes.len()..).zip(&flags.pre_includes) {
            wrapper += &include_line(link, file)?;
        }
        wrapper += &include_line(0, &input.file)?;
        if wrapper.contains("#include <") {
            source_args.extend(working_folder_args(&folders, toolkit));
        }
        for (instance, name) in &input.instances {
            let function = format!("__cuda_build_{}_{name}", &anchor.to_hex()[..16]);
            let _ = writeln!(
                wrapper,
                "#line 1 \"instantiate {name}\"\nvoid *{function}() {{ return (void *)&{instance}; }}"
            );
        }

        let mut defines = String::new();
        for (name, value) in &flags.defines {
            let _ = writeln!(defines, "#undef {}", name.split('(').next().unwrap_or(name));
            if let Some(value) = value {
                // The comment keeps a final backslash or an open comment from reaching into the next line.
                let _ = writeln!(defines, "#define {name} {value} /**/");
            }
        }

        let numbers: BTreeSet<_> = archs.iter().map(|arch| arch.number() * 10).collect();
        let arch_list = Vec::from_iter(numbers.iter().map(u32::to_string)).join(",");
        let names =
            folders.iter().enumerate().map(|(link, folder)| (format!("dir{link}/"), folder.display(""))).collect();
        Ok(Self { input, folders, names, source_args, arch_list, wrapper, defines })
    }

    pub fn subject(&self, arch: Option<Arch>) -> Subject<'_> {
        Subject {
            label: &self.input.label,
            arch,
            weight: self.input.bytes.len() as u64,
            siblings: 1,
            names: &self.names,
        }
    }

    /// The argument that keeps the working folder out of private symbols' names.
    pub fn stable_name_arg(&self) -> String {
        format!("-Xcudafe=--orig_src_path_name={}", plain(&format!("{}/{}", env::package(), self.input.name)))
    }

    /// A key for everything about the unit except the content of its files and the list of architectures.
    pub fn key(&self, purpose: &str, toolkit: &Toolkit) -> Key {
        let key = Key::of_this_revision(purpose).part(&toolkit.id).part(&self.wrapper).part(&self.defines);
        let key = key.debug((&self.source_args, &self.input.flags.nvcc));
        key.debug(self.input.flags.records_lines().then_some(&self.folders))
    }

    /// Sets up `unit.cu` in `folder`. With `as_host`, the preprocessor sees it as the host compiler will.
    pub fn stage(&self, folder: &Workspace, as_host: bool) -> Result<()> {
        let list = format!("#undef __CUDA_ARCH_LIST__\n#define __CUDA_ARCH_LIST__ {}\n", self.arch_list);
        let side = if as_host { "#undef __CUDA_ARCH__\n" } else { "" };
        folder.write("defines.h", [&list, side, &self.defines].concat().as_bytes())?;
        folder.write("unit.cu", self.wrapper.as_bytes())?;
        let mut existing = self.folders.iter().enumerate().filter(|(_, linked)| linked.path.is_dir());
        existing.try_for_each(|(link, linked)| folder.link(&format!("dir{link}"), &linked.path))
    }

    /// The user's folder that a path in the preprocessor's output goes through, and the rest of the path.
    pub fn split<'n>(&self, name: &'n str) -> Option<(&'a Folder, &'n str)> {
        let (link, rest) = name.strip_prefix("dir")?.split_once('/')?;
        Some((self.folders.get(link.parse::<usize>().ok()?)?, rest))
    }

    /// Where a path in the preprocessor's output leads.
    pub fn resolve(&self, name: &str) -> PathBuf {
        self.split(name).map_or_else(|| name.into(), |(folder, rest)| folder.path.join(rest))
    }

    /// The text with real paths in its line markers, for debuggers and profilers.
    pub(super) fn with_real_paths(&self, text: Vec<u8>) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(text.len());
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            let marker =
                str::from_utf8(line).ok().filter(|line| line.starts_with('#')).and_then(|line| line.split_once('"'));
            match marker.and_then(|(head, name)| Some((head, self.split(name)?))) {
                Some((head, (folder, rest))) => {
                    let real = cargo::text(&folder.path)?.replace('\\', "\\\\").replace('"', "\\\"");
                    out.extend_from_slice(format!("{head}\"{real}/{rest}").as_bytes());
                }
                None => out.extend_from_slice(line),
            }
        }
        Ok(out)
    }
}
