//! Describes a plan as format 1 of the prepared bundles does.
//!
//! This is frozen: a bundle in that format matches if the first release would have used it, however the same options
//! are read today.

use crate::base::env;
use crate::base::error::Result;
use crate::plan::{Define, FileInFolder, Folder, Input, Plan};
use std::collections::BTreeMap;
use std::path::Path;

const FORWARDING: [&str; 8] =
    ["-Xcompiler", "--compiler-options", "-Xptxas", "--ptxas-options", "-Xcudafe", "-Xcicc", "-Xfatbin", "-Xlinker"];

struct Include {
    /// The option that names the folder, as a description writes it.
    option: &'static str,
    folder: Folder,
}

/// An input's options, as the first release read them.
#[derive(Default)]
pub struct Options {
    includes: Vec<Include>,
    /// The headers that are read before the source.
    pre_includes: Vec<FileInFolder>,
    pub defines: Vec<Define>,
    rdc: bool,
    linker: Vec<String>,
    pub nvcc: Vec<String>,
}

impl Options {
    pub fn of(plan: &Plan, input: &Input) -> Result<Self> {
        let mut read = Self::default();
        read.extend(&plan.environment.before)?;
        for options in &input.options {
            for include in &options.includes {
                read.includes.push(Include { option: "-I", folder: Folder::new(include)? });
            }
            read.defines.extend(options.defines.iter().cloned());
            read.extend(&options.flags)?;
        }
        read.extend(&plan.environment.after)?;
        Ok(read)
    }

    fn define(&mut self, name: &str, value: Option<&str>) {
        self.defines.push(Define { name: name.to_owned(), value: value.map(str::to_owned) });
    }

    fn extend(&mut self, args: &[String]) -> Result<()> {
        let mut args = args.iter().map(|arg| arg.trim()).filter(|arg| !arg.is_empty());
        while let Some(arg) = args.next() {
            let (option, attached) = match arg.split_at_checked(2) {
                Some((option @ ("-I" | "-D" | "-U"), value)) if !value.is_empty() => {
                    (option, Some(value.trim_start_matches(['=', ' '])))
                }
                _ => arg.split_once(['=', ' ']).map_or((arg, None), |(option, value)| (option, Some(value))),
            };
            let mut value = || attached.or_else(|| args.next()).unwrap_or_default();
            match option {
                "-I" | "--include-path" | "-isystem" | "--system-include" => {
                    let value = value();
                    let is_list = !env::crate_root().join(value).exists();
                    let written = if option.contains("system") { "-isystem " } else { "-I" };
                    for path in value.split(|c| c == ',' && is_list) {
                        self.includes.push(Include { option: written, folder: Folder::new(Path::new(path))? });
                    }
                }
                "-include" | "--pre-include" => self.pre_includes.push(FileInFolder::new(Path::new(value()))?),
                "-D" | "--define-macro" => {
                    let definition = value().replace("\\,", ",");
                    let (name, value) = definition.split_once('=').unwrap_or((&definition, "1"));
                    self.define(name, Some(value));
                }
                "-U" | "--undefine-macro" => self.define(value(), None),
                "-rdc" | "--relocatable-device-code" => self.rdc = value().eq_ignore_ascii_case("true"),
                "-dc" | "--device-c" => self.rdc = true,
                "-Xnvlink" | "--nvlink-options" => self.linker.extend(value().split(',').map(str::to_owned)),
                "-ccbin" | "--compiler-bindir" | "-t" | "--threads" => _ = value(),
                "-dlto" | "--dlink-time-opt" | "-lto" | "--lto" => {}
                _ if option.strip_prefix("-t").is_some_and(|count| count.parse::<u32>().is_ok()) => {}
                _ if FORWARDING.contains(&option) => self.nvcc.push(format!("{option}={}", value())),
                _ if arg[option.len()..].starts_with(' ') => self.nvcc.extend(arg.split_whitespace().map(Into::into)),
                _ => self.nvcc.push(arg.to_owned()),
            }
        }
        Ok(())
    }

    fn describe(self) -> Vec<String> {
        let mut words = Vec::new();
        for Include { option, folder } in &self.includes {
            words.push(format!("{option}{}", folder.name));
        }
        for FileInFolder { folder, file } in &self.pre_includes {
            words.push(format!("-include {}", folder.name_of(file)));
        }
        words.extend(self.defines.iter().map(Define::as_flag));
        if self.rdc {
            words.push("-rdc=true".to_owned());
        }
        words.extend(self.linker.iter().map(|option| format!("-Xnvlink={option}")));
        words.extend(self.nvcc);
        words
    }
}

/// The input's own folder. Format 1 does not tell apart folders outside the crate that have the same name.
fn own_folder(input: &Input) -> Result<Folder> {
    Folder::new(&input.folder.path)
}

/// The input's own folder, then every other that format 1 knows headers to come from.
pub fn folders(plan: &Plan, input: &Input) -> Result<Vec<Folder>> {
    let Options { includes, pre_includes, .. } = Options::of(plan, input)?;
    let mut folders = vec![own_folder(input)?];
    folders.extend(includes.into_iter().map(|include| include.folder));
    folders.extend(pre_includes.into_iter().map(|header| header.folder));
    Ok(folders)
}

pub fn describe(plan: &Plan) -> Result<BTreeMap<String, Vec<String>>> {
    let mut description = BTreeMap::new();
    for input in &plan.inputs {
        let mut words = Options::of(plan, input)?.describe();
        words.extend(input.describe_beyond_flags());
        description.insert(own_folder(input)?.name_of(&input.file), words);
    }
    plan.add_bundle_options(&mut description);
    Ok(description)
}
