//! Builds the bundles that a crate declares in `Cargo.toml`.
//!
//! Each `[package.metadata.cuda.<name>]` table comes in, and is read into [`Settings`] as the builder would set them.
//! Their plans go to the product layer.

use crate::base::error::{Error, Result, bail};
use crate::base::{env, watch};
use crate::entry::exit::exit_on_error;
use crate::entry::toml_value::Setting;
use crate::plan::repository::GitInclude;
use crate::plan::{self, Compression, Cudart, FastCompile, InputKind, Named, Settings, Source, SourceOptions};
use crate::product::batch::{self, Order};
use cuda_image::__private::manifest::RustType;
use toml::{Table, Value};

const COMMON_KEYS: [&str; 7] = ["include", "define", "define-for", "flags", "instantiate", "instantiate-each", "archs"];
const SOURCE_KEYS: [&str; 2] = ["file", "kind"];
const BUNDLE_KEYS: [&str; 28] = [
    "file",
    "files",
    "glob",
    "exclude",
    "git-include",
    "cutlass",
    "default-archs",
    "jobs",
    "sources",
    "each",
    "static",
    "out-dir",
    "compression",
    "fast-compile",
    "split-compile",
    "incremental",
    "register-budget",
    "deny-spills",
    "lto",
    "relocatable",
    "embed",
    "link",
    "cudart",
    "whole-archive",
    "rust-type",
    "rust-type-unchecked",
    "status",
    "plain-result",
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

    let mut bundles = Vec::new();
    let mut libraries = Vec::new();
    for (name, table) in declared {
        let table = Setting { key: format!("package.metadata.cuda.{name}"), value: table };
        let BundleTable { settings, mode } = read_bundle(&table)?;
        match mode {
            Mode::One => bundles.push(plan::one(&settings, name)?),
            Mode::Each => bundles.extend(plan::each(&settings)?),
            Mode::Static => libraries.push(Order::Library(Box::new(plan::library(&settings, name)?))),
        }
    }
    batch::build(&Vec::from_iter([Order::Bundles(bundles)].into_iter().chain(libraries)))
}

/// What one table of `Cargo.toml` asks for.
struct BundleTable {
    settings: Settings,
    mode: Mode,
}

/// What is made of one table's inputs.
#[derive(PartialEq)]
enum Mode {
    /// One bundle of them all.
    One,
    /// A bundle of each.
    Each,
    /// A static library.
    Static,
}

fn with_common_keys(own: &[&'static str]) -> Vec<&'static str> {
    [own, &COMMON_KEYS].concat()
}

fn read_bundle(table: &Setting<'_>) -> Result<BundleTable> {
    let mut settings = Settings::default();
    let mut mode = Mode::One;
    let mut sources = Vec::new();
    for (key, setting) in table.known_entries(&with_common_keys(&BUNDLE_KEYS))? {
        let options = &mut settings.options;
        match key {
            "file" | "files" => settings.selection.named.extend(setting.files()?.into_iter().map(Named::File)),
            "glob" => settings.selection.patterns.extend(setting.texts()?),
            "exclude" => settings.selection.exclusions.extend(setting.texts()?),
            "git-include" => settings.common.git_includes.extend(read_git_includes(&setting)?),
            "cutlass" => settings.common.git_includes.extend(GitInclude::of_cutlass(&setting.text()?)),
            "sources" => sources = read_source_list(&setting)?,
            "each" | "static" if !setting.boolean()? => {}
            "each" | "static" if mode != Mode::One => return Err(table.error("`each` or `static`, not both")),
            "each" => mode = Mode::Each,
            "static" => mode = Mode::Static,
            "archs" => settings.archs.own = Some(setting.texts()?.join(";")),
            "default-archs" => settings.archs.default = Some(setting.texts()?.join(";")),
            "incremental" => settings.incremental = setting.boolean()?,
            "jobs" => settings.jobs = Some(setting.number()?),
            "out-dir" => settings.out_dir = Some(setting.text()?.into()),
            "compression" => {
                use Compression::*;
                options.compression = setting.choice(&[Balance, None, Speed, Size])?;
            }
            "fast-compile" => {
                use FastCompile::*;
                options.fast_compile = setting.choice(&[Off, Min, Mid, Max])?;
            }
            "split-compile" => options.split_compile = setting.boolean()?,
            "register-budget" => options.register_budget = Some(setting.number()?),
            "deny-spills" => options.deny_spills = setting.boolean()?,
            "lto" => options.lto = setting.boolean()?,
            "relocatable" => options.relocatable = setting.boolean()?,
            "embed" => settings.external = !setting.boolean()?,
            "link" => settings.link.libraries.extend(setting.texts()?),
            "cudart" => settings.link.cudart = setting.choice(&[Cudart::Static, Cudart::Shared, Cudart::None])?,
            "whole-archive" => settings.link.whole_archive = setting.boolean()?,
            "rust-type" | "rust-type-unchecked" => {
                for (cpp, rust) in setting.entries()? {
                    let rust = RustType { text: rust.text()?, is_unchecked: key == "rust-type-unchecked" };
                    settings.mapping.types.insert(cpp.to_owned(), rust);
                }
            }
            "status" => {
                for (cpp, check) in setting.entries()? {
                    settings.mapping.statuses.insert(cpp.to_owned(), check.text()?);
                }
            }
            "plain-result" => settings.mapping.plain_results.extend(setting.texts()?),
            _ => read_common(key, &setting, &mut settings.common)?,
        }
    }
    // Last, so that they replace what a pattern in `files` matched.
    settings.selection.named.extend(sources.into_iter().map(Named::Source));
    Ok(BundleTable { settings, mode })
}

fn read_source_list(list: &Setting<'_>) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for table in list.list() {
        sources.extend(read_sources(&table)?);
    }
    Ok(sources)
}

/// One table of `sources`. Its `file` may be a pattern or a list, and so give several.
fn read_sources(table: &Setting<'_>) -> Result<Vec<Source>> {
    let mut source = Source::new("");
    let mut files = None;
    for (key, setting) in table.known_entries(&with_common_keys(&SOURCE_KEYS))? {
        use InputKind::*;
        match key {
            "file" => files = Some(setting.files()?),
            "kind" => source.kind = Some(setting.choice(&[Cuda, Ptx, Cubin, Fatbin, Object, Library, NvvmIr, Cpp, C])?),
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
        "define" => read_defines(setting, |name, value| options.define(name, value))?,
        "define-for" => {
            for (archs, defines) in setting.entries()? {
                read_defines(&defines, |name, value| options.define_for(archs, name, value))?;
            }
        }
        "instantiate-each" => {
            for (template, choices) in setting.entries()? {
                let choices = choices.list().iter().map(Setting::texts).collect::<Result<_>>()?;
                options.instantiate_each(template, choices);
            }
        }
        // Only `instantiate` is left.
        _ => {
            for (rust_name, instance) in setting.entries()? {
                options.instantiate(&instance.text()?, rust_name);
            }
        }
    }
    Ok(())
}

fn read_defines(table: &Setting<'_>, mut define: impl FnMut(&str, Option<&str>)) -> Result<()> {
    for (name, setting) in table.entries()? {
        match setting.value {
            Value::Boolean(false) => {}
            Value::Boolean(true) => define(name, None),
            _ => define(name, Some(&setting.text()?)),
        }
    }
    Ok(())
}

fn read_git_includes(list: &Setting<'_>) -> Result<Vec<GitInclude>> {
    let mut includes = Vec::new();
    for table in list.list() {
        let entries = table.known_entries(&["url", "commit", "folder"])?;
        let text = |wanted: &str| match entries.iter().find(|(key, _)| *key == wanted) {
            Some((_, setting)) => setting.text(),
            None => Err(table.error("a table with the keys `url`, `commit` and `folder`")),
        };
        includes.push(GitInclude { url: text("url")?, commit: text("commit")?, folder: text("folder")? });
    }
    Ok(includes)
}
