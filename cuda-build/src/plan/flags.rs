//! nvcc arguments. Those that hold paths or definitions are taken out, because nvcc would pass them through a shell
//! and because we must know of every header.

use super::Folder;
use crate::env;
use crate::error::{Error, Result, bail};
use std::path::Path;

/// What we choose ourselves, and what to use instead.
const REFUSED: [(&str, &str); 3] = [
    ("-arch --gpu-architecture -code --gpu-code -gencode --generate-code", "use `archs` or CUDA_BUILD_ARCHS"),
    (
        "-o --output-file -c --compile -ptx --ptx -cubin --cubin -fatbin --fatbin -E --preprocess -lib --lib -dlink \
         --device-link -x --x -M -MM -MD -MMD -MF -odir --output-directory -dryrun --dryrun",
        "cuda-build chooses the outputs, so leave it out",
    ),
    ("-optf --options-file", "pass the options themselves"),
];

/// Options whose value may be the next argument, and is no option of nvcc's.
const FORWARDING: &str = "-Xcompiler --compiler-options -Xptxas --ptxas-options -Xcudafe -Xcicc -Xfatbin -Xlinker";

#[derive(Clone, Default, Debug)]
pub struct Flags {
    /// Each folder, and whether its headers count as the system's.
    pub includes: Vec<(Folder, bool)>,
    /// Headers to read before the source: the folder and the file's name.
    pub pre_includes: Vec<(Folder, String)>,
    /// Each macro's name with its parameters, and its value. No value undefines it.
    pub defines: Vec<(String, Option<String>)>,
    pub host_compiler: Option<String>,
    pub rdc: bool,
    pub lto: bool,
    pub linker: Vec<String>,
    /// Everything else, for nvcc.
    pub nvcc: Vec<String>,
}

/// The arguments that nvcc would take from its environment: those to go before ours, and those after.
pub fn environment_flags() -> [Vec<String>; 2] {
    ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(|name| {
        let value = env::var(name).unwrap_or_default();
        let mut quoted = false;
        let words = value.split(|c: char| {
            quoted ^= c == '"';
            c.is_whitespace() && !quoted
        });
        words.filter(|word| !word.is_empty()).map(|word| word.replace('"', "")).collect()
    })
}

fn is_one_of(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|candidate| candidate == word)
}

/// Whether the option is `-lNAME` or `-LFOLDER`.
fn is_library(option: &str) -> bool {
    option.starts_with("-L") || (option.starts_with("-l") && !is_one_of("-lineinfo -lto -ldir -ltoir", option))
}

impl Flags {
    pub fn define(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        let (identifier, params) = name.split_at(name.find('(').unwrap_or(name.len()));
        let params_fit = params.chars().all(|c| c.is_alphanumeric() || "_,. ()".contains(c));
        if !super::is_identifier(identifier) || !params_fit {
            bail!("{name:?} cannot name a macro; pass the name and the value separately");
        }
        if value.is_some_and(|value| value.contains(['\n', '\r', '\0'])) {
            bail!("the value of the macro `{name}` has a line break or a NUL; write it on one line");
        }
        self.defines.push((name.to_owned(), value.map(str::to_owned)));
        Ok(())
    }

    pub fn extend(&mut self, args: &[String]) -> Result<()> {
        let mut args = args.iter().map(|arg| arg.trim()).filter(|arg| !arg.is_empty());
        while let Some(arg) = args.next() {
            let (option, attached) = match arg.split_at_checked(2) {
                Some((option @ ("-I" | "-D" | "-U"), value)) if !value.is_empty() => {
                    (option, Some(value.trim_start_matches(['=', ' '])))
                }
                _ => arg.split_once(['=', ' ']).map_or((arg, None), |(option, value)| (option, Some(value))),
            };
            if let Some((_, remedy)) = REFUSED.iter().find(|(options, _)| is_one_of(options, option)) {
                bail!("the nvcc flag `{arg}` cannot be used; {remedy}");
            }
            if matches!(option, "--library" | "--library-path") || is_library(option) {
                bail!(
                    "the nvcc flag `{arg}` cannot be used, as nvlink ignores a library that is missing; add it with `file`"
                );
            }
            let missing = || Error::new(format!("the nvcc flag `{arg}` has no value; add one after it"));
            let mut value = || attached.or_else(|| args.next()).ok_or_else(missing);
            match option {
                "-I" | "--include-path" | "-isystem" | "--system-include" => {
                    let (value, system) = (value()?, option.contains("system"));
                    let is_list = !env::crate_root().join(value).exists();
                    for path in value.split(|c| c == ',' && is_list) {
                        self.includes.push((Folder::new(Path::new(path))?, system));
                    }
                }
                "-include" | "--pre-include" => self.pre_includes.push(Folder::of_file(Path::new(value()?))?),
                "-D" | "--define-macro" => {
                    let definition = value()?.replace("\\,", ",");
                    let (name, value) = definition.split_once('=').unwrap_or((&definition, "1"));
                    self.define(name, Some(value))?;
                }
                "-U" | "--undefine-macro" => self.define(value()?, None)?,
                "-ccbin" | "--compiler-bindir" => self.host_compiler = Some(value()?.to_owned()),
                "-rdc" | "--relocatable-device-code" => self.rdc = value()?.eq_ignore_ascii_case("true"),
                "-dc" | "--device-c" => self.rdc = true,
                "-dlto" | "--dlink-time-opt" | "-lto" | "--lto" => self.lto = true,
                "-Xnvlink" | "--nvlink-options" => self.linker.extend(value()?.split(',').map(str::to_owned)),
                // We run the architectures in parallel, within Cargo's limit.
                "-t" | "--threads" => drop(value()?),
                _ if option.strip_prefix("-t").is_some_and(|count| count.parse::<u32>().is_ok()) => {}
                _ if is_one_of(FORWARDING, option) => self.nvcc.push(format!("{option}={}", value()?)),
                _ if arg[option.len()..].starts_with(' ') => self.nvcc.extend(arg.split_whitespace().map(Into::into)),
                _ => self.nvcc.push(arg.to_owned()),
            }
        }
        Ok(())
    }

    /// Whether one of these space-separated options is passed to nvcc.
    pub fn has(&self, options: &str) -> bool {
        self.nvcc.iter().any(|arg| is_one_of(options, arg))
    }

    pub fn is_debug(&self) -> bool {
        self.has("-G --device-debug")
    }

    /// Whether the output records paths and line numbers.
    pub fn records_lines(&self) -> bool {
        self.is_debug() || self.has("-lineinfo --generate-line-info")
    }
}

#[test]
fn paths_and_definitions_are_taken_out() {
    let parse = |args: &[&str]| {
        let mut flags = Flags::default();
        flags.extend(&args.iter().map(|arg| arg.to_string()).collect::<Vec<_>>()).map(|()| flags)
    };
    let args = ["-Ia", "-isystem", "b c", "-DV=a,b", "-U", "W", "-Xcompiler", "-c", "-std c++17", "-t0", "-rdc=true"];
    let flags = parse(&args).unwrap();
    let includes: Vec<_> = flags.includes.iter().map(|(folder, system)| (folder.name.as_str(), *system)).collect();
    assert_eq!(includes, [("a", false), ("b c", true)]);
    assert_eq!(flags.defines, [("V".to_owned(), Some("a,b".to_owned())), ("W".to_owned(), None)]);
    assert_eq!(flags.nvcc, ["-Xcompiler=-c", "-std", "c++17"]);
    assert!(flags.rdc);
    assert!(parse(&["-arch=sm_80"]).unwrap_err().to_string().contains("use `archs`"));
    assert!(parse(&["-I"]).unwrap_err().to_string().contains("has no value"));
}
