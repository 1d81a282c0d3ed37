//! Parses the nvcc arguments of one source.
//!
//! Arguments that hold paths or definitions get fields of their own, because nvcc would pass them through a shell and
//! because we must know of every header.

use super::defines::{ArchDefine, Define};
use super::environment::{EnvironmentFlags, LTO};
use super::forwarded::Named;
use super::nvcc_options::{Argument, FORWARDING};
use super::range::ArchLimit;
use super::repository::{Checkout, Located};
use super::{FileInFolder, Folder};
use crate::base::env;
use crate::base::error::{Error, Result, bail};
use crate::plan::source::{DefineFor, SourceOptions};
use cuda_image::Arch;
use std::path::{Path, PathBuf};

#[derive(Clone, Default, Debug)]
pub struct Flags {
    pub includes: Vec<Include>,
    /// Headers to read before the source.
    pub pre_includes: Vec<PreInclude>,
    pub defines: Vec<Define>,
    /// The macros of device code for some architectures, which hold over `defines`.
    pub arch_defines: Vec<ArchDefine>,
    /// What must be fetched before the `includes` are there.
    pub checkouts: Vec<Checkout>,
    pub host_compiler: Option<String>,
    pub rdc: bool,
    pub lto: bool,
    pub linker: Vec<String>,
    /// Everything else, for nvcc.
    pub nvcc: Vec<String>,
    /// What the paths in `nvcc` and `linker` lead to, and the files that options were read from.
    pub named: Named,
    /// Where the environment says that libraries are.
    pub library_folders: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Include {
    pub folder: Folder,
    /// Whether its headers count as the system's.
    pub system: bool,
}

#[derive(Clone, Debug)]
pub struct PreInclude {
    /// Where it is if it is found from the crate root, which is tried first.
    pub folder: Folder,
    pub file: String,
    /// The name to search the include folders for otherwise.
    pub given: String,
}

/// The paths in a value that nvcc would split at commas. One path that exists may have commas of its own.
fn paths(value: &str) -> impl Iterator<Item = &str> {
    let is_list = !env::crate_root().join(value).exists();
    value.split(move |c| c == ',' && is_list)
}

fn in_variable(name: &str, error: Error) -> Error {
    Error::new(format!("in {name}, {error}"))
}

/// Whether the option is `-t` with a number attached, as in `-t4`.
fn is_thread_count(option: &str) -> bool {
    option.strip_prefix("-t").is_some_and(|count| count.parse::<u32>().is_ok())
}

impl Flags {
    /// The flags of a source with these options, which stand between those of the environment.
    pub fn new(environment: &EnvironmentFlags, options: &[SourceOptions]) -> Result<Self> {
        let mut flags = Self { library_folders: environment.library_folders.clone(), ..Self::default() };
        flags.extend(&environment.before, 0).map_err(|error| in_variable("NVCC_PREPEND_FLAGS", error))?;
        for options in options {
            flags.add_options(options)?;
        }
        flags.extend(&environment.after, 0).map_err(|error| in_variable("NVCC_APPEND_FLAGS", error))?;
        Ok(flags)
    }

    /// Adds the build's options, or the source's own after those.
    fn add_options(&mut self, options: &SourceOptions) -> Result<()> {
        for include in &options.includes {
            self.includes.push(Include { folder: Folder::new(include)?, system: false });
        }
        for include in &options.git_includes {
            let Located { folder, checkout } = include.locate()?;
            self.includes.push(Include { folder, system: false });
            self.checkouts.extend(checkout);
        }
        let earlier_defines = self.defines.len();
        for Define { name, value } in &options.defines {
            self.defines.push(Define::new(name, value.as_deref())?);
        }
        self.extend(&options.flags, 0)?;

        // A source's own definition replaces the build's, for every architecture.
        let own = &self.defines[earlier_defines..];
        self.arch_defines.retain(|earlier| own.iter().all(|own| own.identifier() != earlier.define.identifier()));
        for DefineFor { archs, name, value } in &options.defines_for {
            let define = Define::new(name, Some(value))?;
            let archs = ArchLimit::new(archs, &format!("the macro `{name}`"))?;
            self.arch_defines.push(ArchDefine { archs, define });
        }
        Ok(())
    }

    /// The macros that device code has for `arch`, beside those that all code has.
    pub fn defines_for(&self, arch: Arch) -> Vec<Define> {
        let applying = self.arch_defines.iter().filter(|limited| limited.archs.ranges.contains(arch));
        applying.map(|limited| limited.define.clone()).collect()
    }

    /// Adds arguments, which come from `depth` files of options.
    fn extend(&mut self, args: &[String], depth: usize) -> Result<()> {
        let mut args = args.iter().map(|arg| arg.trim()).filter(|arg| !arg.is_empty());
        while let Some(arg) = args.next() {
            let argument = Argument::parse(arg);
            if let Some(refusal) = argument.refusal() {
                bail!("the nvcc flag `{arg}` cannot be used; {}", refusal.remedy);
            }
            let Argument { option, attached } = argument;
            let missing = || Error::new(format!("the nvcc flag `{arg}` has no value; add one after it"));
            let mut value = || attached.or_else(|| args.next()).ok_or_else(missing);
            match option {
                "-I" | "--include-path" => self.add_includes(value()?, false)?,
                "-isystem" | "--system-include" => self.add_includes(value()?, true)?,
                "-include" | "--pre-include" => self.add_pre_includes(value()?)?,
                "-optf" | "--options-file" => self.add_options_files(value()?, depth)?,
                "-D" | "--define-macro" => self.defines.extend(Define::parse_list(value()?)?),
                "-U" | "--undefine-macro" => {
                    for name in value()?.split(',') {
                        self.defines.push(Define::new(name, None)?);
                    }
                }
                "-ccbin" | "--compiler-bindir" => self.host_compiler = Some(value()?.to_owned()),
                "-rdc" | "--relocatable-device-code" => self.rdc = value()?.eq_ignore_ascii_case("true"),
                "-dc" | "--device-c" => self.rdc = true,
                _ if LTO.contains(&option) => self.lto = true,
                "-Xnvlink" | "--nvlink-options" => {
                    let options = self.named.relocate(value()?)?;
                    self.linker.extend(options.split(',').map(str::to_owned));
                }
                // We run the architectures in parallel, within Cargo's limit.
                "-t" | "--threads" => drop(value()?),
                _ if is_thread_count(option) => {}
                _ if FORWARDING.contains(&option) => {
                    let options = self.named.relocate(value()?)?;
                    self.nvcc.push(format!("{option}={options}"));
                }
                // An option and its value in one argument, as in `-std c++17`.
                _ if arg[option.len()..].starts_with(' ') => self.nvcc.extend(arg.split_whitespace().map(Into::into)),
                _ => {
                    self.named.note_unforeseen(arg);
                    self.nvcc.push(arg.to_owned());
                }
            }
        }
        Ok(())
    }

    fn add_includes(&mut self, value: &str, system: bool) -> Result<()> {
        for path in paths(value) {
            let folder = Folder::new(Path::new(path))?;
            self.includes.push(Include { folder, system });
        }
        Ok(())
    }

    fn add_pre_includes(&mut self, value: &str) -> Result<()> {
        for path in paths(value) {
            let FileInFolder { folder, file } = FileInFolder::new(Path::new(path))?;
            self.pre_includes.push(PreInclude { folder, file, given: path.to_owned() });
        }
        Ok(())
    }

    fn add_options_files(&mut self, value: &str, depth: usize) -> Result<()> {
        for path in paths(value) {
            let args = self.named.read_options(path, depth)?;
            self.extend(&args, depth + 1)?;
        }
        Ok(())
    }

    /// Every folder that headers come from.
    pub fn folders(&self) -> impl Iterator<Item = &Folder> {
        let includes = self.includes.iter().map(|include| &include.folder);
        includes.chain(self.pre_includes.iter().map(|header| &header.folder)).chain(&self.named.folders)
    }

    pub(super) fn folders_mut(&mut self) -> impl Iterator<Item = &mut Folder> {
        let includes = self.includes.iter_mut().map(|include| &mut include.folder);
        includes.chain(self.pre_includes.iter_mut().map(|header| &mut header.folder)).chain(&mut self.named.folders)
    }

    /// Whether one of these options is passed to nvcc.
    pub fn has(&self, options: &[&str]) -> bool {
        self.nvcc.iter().any(|arg| options.contains(&arg.as_str()))
    }

    /// The last value of one of these options, whether a space or `=` comes before it.
    pub fn value(&self, options: &[&str]) -> Option<&str> {
        let mut args = self.nvcc.iter().map(|arg| Argument::parse(arg)).enumerate().rev();
        let (index, argument) = args.find(|(_, argument)| options.contains(&argument.option))?;
        argument.attached.or_else(|| self.nvcc.get(index + 1).map(String::as_str))
    }

    /// Whether one of the `forwarding` options passes one of `options` on.
    fn forwards(&self, forwarding: &[&str], options: &[&str]) -> bool {
        self.nvcc
            .iter()
            .map(|arg| Argument::parse(arg))
            .filter(|argument| forwarding.contains(&argument.option))
            .filter_map(|argument| argument.attached)
            .flat_map(|value| value.split([',', ' ']))
            .any(|option| options.contains(&option))
    }

    pub fn is_debug(&self) -> bool {
        self.has(&["-G", "--device-debug"])
    }

    /// Whether the output records paths and line numbers.
    pub fn records_lines(&self) -> bool {
        self.is_debug()
            || self.has(&["-lineinfo", "--generate-line-info"])
            || self.forwards(&["-Xcicc"], &["-g", "-generate-line-info", "--generate-line-info"])
    }

    /// Whether the user asks to see what the tools do.
    pub fn is_verbose(&self) -> bool {
        self.has(&["-v", "--verbose", "-res-usage", "--resource-usage"])
            || self.forwards(&["-Xptxas", "--ptxas-options"], &["-v", "--verbose"])
            || self.linker.iter().any(|option| matches!(option.as_str(), "-v" | "--verbose"))
    }
}

#[test]
fn paths_and_definitions_are_taken_out() {
    let parse = |args: &[&str]| {
        let mut flags = Flags::default();
        flags.extend(&args.iter().map(|arg| arg.to_string()).collect::<Vec<_>>(), 0).map(|()| flags)
    };
    let args = ["-Ia", "-isystem", "b c", "-DV=1,2", "-U", "W", "-Xcompiler", "-c", "-std c++17", "-t0", "-rdc=true"];
    let flags = parse(&args).unwrap();
    let includes: Vec<_> =
        flags.includes.iter().map(|include| (include.folder.name.as_str(), include.system)).collect();
    assert_eq!(includes, [("a", false), ("b c", true)]);
    assert_eq!(flags.defines, [Define::new("V", Some("1,2")).unwrap(), Define::new("W", None).unwrap()]);
    assert_eq!(flags.nvcc, ["-Xcompiler=-c", "-std", "c++17"]);
    assert!(flags.rdc && flags.value(&["-std"]) == Some("c++17"));
    assert!(parse(&["-arch=sm_80"]).unwrap_err().to_string().contains("use `archs`"));
    assert!(parse(&["-I"]).unwrap_err().to_string().contains("has no value"));
}
