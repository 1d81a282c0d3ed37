//! The keys of a table in `Cargo.toml`. Each calls the method of [`Build`] or [`Source`] that has its name.

use super::values::{Choice, DefineValue, Keys, List, Map, Number, Text, expand, with_slashes};
use crate::base::error::{Result, bail};
use crate::entry::builder::Build;
use crate::plan::{Compression, Cudart, FastCompile, InputKind, Source};
use serde::Deserialize;

type Defines = Map<DefineValue>;

/// Declares a struct of its own keys and of those that a product and a source share, and `apply_common` for the latter.
macro_rules! keys {
    ($name:ident for $target:ty { $($own:tt)* }) => {
        #[derive(Deserialize, Default)]
        #[serde(default, rename_all = "kebab-case")]
        pub struct $name {
            include: List<Text>,
            define: Defines,
            define_for: Map<Defines>,
            flags: List<Text>,
            export: List<Text>,
instantiate: Map<Text>,
            instantiate_each: Map<List<List<Text>>>,
            archs: Option<List<Text>>,
            $($own)*
        }

        impl $name {
            fn apply_common(&self, target: &mut $target) {
                for folder in self.include.iter() {
                    target.include(with_slashes(folder));
                }
                for flag in self.flags.iter() {
                    target.flag(flag);
                }
                for (name, value) in defined(&self.define) {
                    target.define(name, value);
                }
                for (archs, defines) in &self.define_for.0 {
                    for (name, value) in defined(defines) {
                        target.define_for(archs, name, value);
                    }
                }
                for name in self.export.iter() {
                    target.export(name);
                }
for (rust_name, instance) in &self.instantiate.0 {
                    target.instantiate(instance, rust_name);
                }
                for (template, choices) in &self.instantiate_each.0 {
                    let choices = Vec::from_iter(choices.iter().map(List::texts));
                    target.instantiate_each(template, &Vec::from_iter(choices.iter().map(Vec::as_slice)));
                }
                if let Some(archs) = &self.archs {
                    target.archs(archs.texts().join(";"));
                }
            }
        }
    };
}

keys!(ProductKeys for Build {
    pub each: bool,
    #[serde(rename = "static")]
    pub is_static: bool,
    file: List<Text>,
    files: List<Text>,
    glob: List<Text>,
    exclude: List<Text>,
    sources: List<Keys<SourceKeys>>,
    git_include: List<Keys<GitKeys>>,
    cutlass: Option<Text>,
    default_archs: Option<List<Text>>,
    jobs: Option<Number<usize>>,
    out_dir: Option<Text>,
    compression: Choice<Compression>,
    fast_compile: Choice<FastCompile>,
    split_compile: bool,
    incremental: bool,
    register_budget: Option<Number<u32>>,
    deny_spills: bool,
    lto: bool,
    relocatable: bool,
    embed: Option<bool>,
    link: List<Text>,
    cudart: Choice<Cudart>,
    whole_archive: bool,
    rust_type: Map<Text>,
    rust_type_unchecked: Map<Text>,
    status: Map<Text>,
    plain_result: List<Text>,
});

keys!(SourceKeys for Source {
    file: Option<List<Text>>,
    kind: Option<Choice<InputKind>>,
});

#[derive(Deserialize)]
struct GitKeys {
    url: Text,
    commit: Text,
    folder: Text,
}

impl ProductKeys {
    pub fn to_build(&self) -> Result<Build> {
        let mut build = Build::new();
        self.add_inputs(&mut build)?;
        self.apply_common(&mut build);
        self.add_library_options(&mut build);
        if let Some(commit) = &self.cutlass {
            build.cutlass(commit);
        }
        for Keys(GitKeys { url, commit, folder }) in self.git_include.iter() {
            build.git_include(url, commit, folder);
        }
        if let Some(archs) = &self.default_archs {
            build.default_archs(archs.texts().join(";"));
        }
        if let Some(Number(jobs)) = self.jobs {
            build.jobs(jobs);
        }
        if let Some(folder) = &self.out_dir {
            build.out_dir(&**folder);
        }
        if let Some(Number(registers)) = self.register_budget {
            build.register_budget(registers);
        }
        for (cpp, rust) in &self.rust_type.0 {
            build.rust_type(cpp, rust);
        }
        for (cpp, rust) in &self.rust_type_unchecked.0 {
            build.rust_type_unchecked(cpp, rust);
        }
        build
            .embed(self.embed.unwrap_or(true))
            .compression(self.compression.0)
            .fast_compile(self.fast_compile.0)
            .split_compile(self.split_compile)
            .incremental(self.incremental)
            .deny_spills(self.deny_spills)
            .lto(self.lto)
            .relocatable(self.relocatable);
        Ok(build)
    }

    fn add_library_options(&self, build: &mut Build) {
        build.cudart(self.cudart.0).whole_archive(self.whole_archive);
        for library in self.link.iter() {
            build.link(library);
        }
        for (cpp, check) in &self.status.0 {
            build.status(cpp, check);
        }
        for function in self.plain_result.iter() {
            build.plain_result(function);
        }
    }

    fn add_inputs(&self, build: &mut Build) -> Result<()> {
        build.files(expand(&self.file)?).files(expand(&self.files)?);
        for pattern in self.glob.iter() {
            build.glob(pattern);
        }
        for pattern in self.exclude.iter() {
            build.exclude(pattern);
        }
        // They come last, so that they replace what a pattern in `files` has matched.
        for Keys(keys) in self.sources.iter() {
            for source in keys.to_sources()? {
                build.source(&source);
            }
        }
        Ok(())
    }
}

impl SourceKeys {
    /// Its `file` may be a pattern or a list, and so give several.
    fn to_sources(&self) -> Result<Vec<Source>> {
        let Some(files) = &self.file else { bail!("each table of `sources` needs the key `file`") };
        let source = |path| {
            let mut source = Source::new(path);
            self.apply_common(&mut source);
            if let Some(Choice(kind)) = self.kind {
                source.kind(kind);
            }
            source
        };
        Ok(expand(files)?.into_iter().map(source).collect())
    }
}

/// The macros that are not `false`, with their values.
fn defined(defines: &Defines) -> impl Iterator<Item = (&str, Option<&str>)> {
    defines.0.iter().filter_map(|(name, value)| match value {
        DefineValue::Switch(is_on) => is_on.then_some((name.as_str(), None)),
        DefineValue::Text(text) => Some((name.as_str(), Some(&**text))),
    })
}
