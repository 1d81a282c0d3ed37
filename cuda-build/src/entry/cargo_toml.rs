//! Bundles declared in `[package.metadata.cuda.<name>]`.

use crate::base::error::{Error, Result, bail};
use crate::base::{cargo, env, watch};
use crate::entry::exit::exit_on_error;
use crate::plan::{self, Compression, FastCompile, InputKind, Settings, Source, SourceOptions};
use crate::product::{bundle, library};
use cuda_image::__private::did_you_mean;
use std::path::{Path, PathBuf};
use toml::{Table, Value};

const COMMON_KEYS: [&str; 5] = ["include", "define", "flags", "instantiate", "archs"];
const SOURCE_KEYS: [&str; 2] = ["file", "kind"];
const BUNDLE_KEYS: [&str; 14] = [
    "file",
    "files",
    "sources",
    "each",
    "static",
    "out-dir",
    "compression",
    "fast-compile",
    "split-compile",
    "register-budget",
    "deny-spills",
    "lto",
    "relocatable",
    "embed",
];

/// Builds the bundles declared in the crate's `Cargo.toml`, in one pool of jobs.
///
/// ```toml
/// [package.metadata.cuda.math]
/// files = ["kernels/*.cu"]
/// archs = "80;90a"
/// define = { TILE = 32 }
/// ```
///
/// The keys are the options of [`Build`](crate::Build). On failure it shows the error as Cargo shows errors, and ends the process.
pub fn compile_manifest() {
    exit_on_error(try_compile_manifest());
}

/// Like [`compile_manifest`], returning the error.
pub fn try_compile_manifest() -> Result<(), Error> {
    let path = env::crate_root().join("Cargo.toml");
    watch::path(&path)?;
    let text = std::fs::read_to_string(&path).map_err(Error::io("read", &path))?;
    let manifest: Table =
        text.parse().map_err(|error| Error::new(format!("cannot read {}: {error}", path.display())))?;
    let declared = manifest.get("package").and_then(|package| package.get("metadata")?.get("cuda")?.as_table());
    let Some(declared) = declared.filter(|declared| !declared.is_empty()) else {
        bail!("{} declares no bundle; add `[package.metadata.cuda.<name>]` with `files = [...]`", path.display());
    };

    let (mut bundles, mut libraries) = (Vec::new(), Vec::new());
    for (name, table) in declared {
        let (build, mode) = read_bundle(&Setting { key: format!("package.metadata.cuda.{name}"), value: table })?;
        match mode {
            Mode::One => bundles.push(plan::one(&build, name)?),
            Mode::Each => bundles.extend(plan::each(&build)?),
            Mode::Static => libraries.push(plan::library(&build, name)?),
        }
    }
    bundle::build_all(&bundles)?;
    libraries.iter().try_for_each(library::build)
}

#[derive(PartialEq)]
enum Mode {
    One,
    Each,
    Static,
}

fn read_bundle(table: &Setting<'_>) -> Result<(Settings, Mode)> {
    let (mut build, mut mode, mut sources) = (Settings::default(), Mode::One, Vec::new());
    for (key, setting) in table.keys(&BUNDLE_KEYS)? {
        let options = &mut build.options;
        match key {
            "file" | "files" => build.sources.extend(setting.files()?.into_iter().map(Source::new)),
            "sources" => sources = setting.list().iter().map(read_sources).collect::<Result<Vec<_>>>()?.concat(),
            "each" | "static" if !setting.boolean()? => {}
            "each" | "static" if mode != Mode::One => return Err(table.error("`each` or `static`, not both")),
            "each" => mode = Mode::Each,
            "static" => mode = Mode::Static,
            "archs" => build.archs = Some(setting.texts()?.join(";")),
            "out-dir" => build.out_dir = Some(setting.text()?.into()),
            "compression" => {
                use Compression::*;
                options.compression = setting.choice(&[Balance, None, Speed, Size])?;
            }
            "fast-compile" => {
                use FastCompile::*;
                options.fast_compile = setting.choice(&[Off, Min, Mid, Max])?;
            }
            "split-compile" => options.split_compile = setting.boolean()?,
            "register-budget" => {
                options.register_budget = Some(setting.text()?.parse().map_err(|_| setting.error("a number"))?);
            }
            "deny-spills" => options.deny_spills = setting.boolean()?,
            "lto" => options.lto = setting.boolean()?,
            "relocatable" => options.relocatable = setting.boolean()?,
            "embed" => build.external = !setting.boolean()?,
            _ => read_common(key, &setting, &mut build.common)?,
        }
    }
    // Last, so that they replace what a pattern in `files` matched.
    build.sources.extend(sources);
    Ok((build, mode))
}

fn read_sources(table: &Setting<'_>) -> Result<Vec<Source>> {
    let (mut source, mut files) = (Source::new(""), None);
    for (key, setting) in table.keys(&SOURCE_KEYS)? {
        use InputKind::*;
        match key {
            "file" => files = Some(setting.files()?),
            "kind" => source.kind = Some(setting.choice(&[Cuda, Ptx, Cubin, Fatbin, Object, Library, NvvmIr])?),
            "archs" => source.archs = Some(setting.texts()?.join(";")),
            _ => read_common(key, &setting, &mut source.options)?,
        }
    }
    let files = files.ok_or_else(|| table.error("a table with the key `file`"))?;
    Ok(files.into_iter().map(|path| Source { path, ..source.clone() }).collect())
}

fn read_common(key: &str, setting: &Setting<'_>, options: &mut SourceOptions) -> Result<()> {
    match key {
        "include" => options.includes.extend(setting.texts()?.iter().map(|path| path.replace('\\', "/").into())),
        "flags" => options.flags.extend(setting.texts()?),
        "define" => {
            for (name, define) in setting.entries()? {
                match define.value {
                    Value::Boolean(false) => {}
                    Value::Boolean(true) => options.define(name, None),
                    _ => options.define(name, Some(&define.text()?)),
                }
            }
        }
        _ => {
            for (rust_name, instance) in setting.entries()? {
                options.instantiate(&instance.text()?, rust_name);
            }
        }
    }
    Ok(())
}

/// A value, with its dotted key for errors.
struct Setting<'a> {
    key: String,
    value: &'a Value,
}

/// Letter case, `-` and `_` do not matter in keys and choices.
fn same_word(a: &str, b: &str) -> bool {
    a.replace(['-', '_'], "").eq_ignore_ascii_case(&b.replace(['-', '_'], ""))
}

impl<'a> Setting<'a> {
    fn error(&self, expected: &str) -> Error {
        Error::new(format!("`{}` in Cargo.toml must be {expected}", self.key))
    }

    fn entries(&self) -> Result<Vec<(&'a str, Self)>> {
        let table = self.value.as_table().ok_or_else(|| self.error("a table"))?;
        Ok(table
            .iter()
            .map(|(key, value)| (key.as_str(), Self { key: format!("{}.{key}", self.key), value }))
            .collect())
    }

    /// The entries, each under the known key that it spells.
    fn keys(&self, own: &[&'static str]) -> Result<Vec<(&'static str, Self)>> {
        let known = || own.iter().chain(&COMMON_KEYS).copied();
        let recognise = |(key, setting): (&str, Self)| match known().find(|known| same_word(known, key)) {
            Some(known) => Ok((known, setting)),
            None => bail!("unknown key `{}` in Cargo.toml{}", setting.key, did_you_mean(key, known())),
        };
        self.entries()?.into_iter().map(recognise).collect()
    }

    /// The items of an array, or else the value itself.
    fn list(&self) -> Vec<Self> {
        let values = self.value.as_array().map_or(std::slice::from_ref(self.value), Vec::as_slice);
        values.iter().map(|value| Self { key: self.key.clone(), value }).collect()
    }

    fn boolean(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.error("`true` or `false`"))
    }

    fn text(&self) -> Result<String> {
        match self.value {
            Value::String(text) => Ok(text.clone()),
            Value::Integer(number) => Ok(number.to_string()),
            Value::Float(number) => Ok(format!("{number:?}")),
            _ => Err(self.error("a string or a number")),
        }
    }

    fn texts(&self) -> Result<Vec<String>> {
        self.list().iter().map(Self::text).collect()
    }

    fn choice<T: Copy + std::fmt::Debug>(&self, choices: &[T]) -> Result<T> {
        let text = self.text().unwrap_or_default();
        let names = || choices.iter().map(|choice| format!("{choice:?}").to_lowercase());
        let index = names().position(|name| same_word(&name, &text));
        index.map(|index| choices[index]).ok_or_else(|| self.error(&format!("one of {:?}", Vec::from_iter(names()))))
    }

    /// The paths, with patterns expanded.
    fn files(&self) -> Result<Vec<PathBuf>> {
        let root = env::crate_root();
        let mut files = Vec::new();
        for pattern in self.texts()?.iter().map(|pattern| pattern.replace('\\', "/")) {
            let wildcard = pattern.find(['*', '?', '[']).filter(|_| !root.join(&pattern).exists());
            let Some(wildcard) = wildcard else {
                files.push(pattern.into());
                continue;
            };
            let (folder, rest) = pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
            let base = root.join(folder);
            watch::path(&base)?;
            let full = Path::new(&glob::Pattern::escape(cargo::text(&base)?)).join(rest);
            let matches =
                glob::glob(cargo::text(&full)?).map_err(|error| self.error(&format!("a pattern: {error}")))?;
            let before = files.len();
            for path in matches.flatten() {
                files.push(path.strip_prefix(&base).map_or(path.clone(), |name| Path::new(folder).join(name)));
            }
            if files.len() == before {
                bail!("`{pattern}` in `{}` in Cargo.toml matches no file under {}", self.key, root.display());
            }
        }
        Ok(files)
    }
}
