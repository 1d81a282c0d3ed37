//! Reads one input file and checks its options.

use super::defines::{ArchDefine, Define};
use super::environment::EnvironmentFlags;
use super::exports::Export;
use super::flags::{Flags, Include};
use super::folder::{FileInFolder, Folder};
use super::instances::Instance;
use super::kind;
use super::range::ArchLimit;
use super::source::{InputKind, Source, SourceOptions};
use crate::base::error::{Error, Result, bail};
use crate::base::watch;
use crate::base::words::is_identifier;
use cuda_image::Arch;
use std::{
    fs,
    path::{Path, PathBuf},
};

pub struct Input {
    pub path: PathBuf,
    pub folder: Folder,
    pub file: String,
    /// For messages.
    pub label: String,
    pub kind: InputKind,
    /// The content when the build was planned.
    pub bytes: Vec<u8>,
    /// The crate's flags, between those of the `NVCC_*` variables.
    pub flags: Flags,
    /// The build's options and then the source's own, as they were given.
    pub options: [SourceOptions; 2],
    pub instances: Vec<Instance>,
    pub exports: Vec<Export>,
    /// Whether the plan has the same file again, for other architectures.
    pub is_variant: bool,
    arch_limit: Option<ArchLimit>,
}

impl Input {
    pub(super) fn new(source: &Source, common: &SourceOptions, environment: &EnvironmentFlags) -> Result<Self> {
        let FileInFolder { folder, file } = FileInFolder::new(&source.path)?;
        let path = folder.path.join(&file);
        let label = folder.display(&file);
        let bytes = fs::read(&path).map_err(|e| {
            Error::new(format!("cannot read {}: {e}; relative paths start at the crate root", path.display()))
        })?;
        watch::path(&path)?;
        let kind = kind::detect(&bytes, source.kind, &label)?;

        let options = [common.clone(), source.options.clone()];
        let flags = Flags::new(environment, &options)?;
        for file in &flags.named.files {
            watch::path(file)?;
        }

        let instances = checked_instances(&source.options, kind, &label)?;
        let exports = checked_exports(&source.options, kind, &label)?;
        let arch_limit = source.archs.as_ref().map(|text| ArchLimit::new(text, &label)).transpose()?;
        Ok(Self {
            path,
            folder,
            file,
            label,
            kind,
            bytes,
            flags,
            options,
            instances,
            exports,
            is_variant: false,
            arch_limit,
        })
    }

    /// An archive that a library is linked with.
    pub fn of_archive(path: &Path) -> Result<Self> {
        Self::new(&Source::new(path), &SourceOptions::default(), &EnvironmentFlags::default())
    }

    /// Makes it the input that instantiates and exports what the build as a whole asks for.
    pub(super) fn add_builds_requests(&mut self, common: &SourceOptions) -> Result<()> {
        self.instances.splice(..0, checked_instances(common, self.kind, &self.label)?);
        self.exports.splice(..0, checked_exports(common, self.kind, &self.label)?);
        Ok(())
    }

    /// What it is called in every checkout.
    pub fn name(&self) -> String {
        self.folder.name_of(&self.file)
    }

    /// Its name, with what tells it from the other variants of its file.
    pub fn distinct_name(&self) -> String {
        match self.arch_limit().filter(|_| self.is_variant) {
            Some(archs) => format!("{} for {archs}", self.name()),
            None => self.name(),
        }
    }

    /// Whether both are the same input, or variants of one file.
    pub fn is_same_file(&self, other: &Self) -> bool {
        self.path == other.path
    }

    pub fn is_built_for(&self, arch: Arch) -> bool {
        self.arch_limit.as_ref().is_none_or(|limit| limit.ranges.contains(arch))
    }

    /// The architectures that it is limited to, as the user wrote them.
    pub fn arch_limit(&self) -> Option<&str> {
        self.arch_limit.as_ref().map(|limit| limit.text.as_str())
    }

    /// The source's own folder, then every other that headers come from.
    pub fn folders(&self) -> impl Iterator<Item = &Folder> {
        [&self.folder].into_iter().chain(self.flags.folders())
    }

    pub(super) fn folders_mut(&mut self) -> impl Iterator<Item = &mut Folder> {
        [&mut self.folder].into_iter().chain(self.flags.folders_mut())
    }

    /// The options, as text that is the same in every checkout. Prepared bundles store it.
    pub fn describe(&self) -> Vec<String> {
        let Flags { includes, pre_includes, defines, rdc, linker, nvcc, .. } = &self.flags;
        let mut words = Vec::new();
        for Include { folder, system } in includes {
            let option = if *system { "-isystem " } else { "-I" };
            words.push(format!("{option}{}", folder.name));
        }
        words.extend(pre_includes.iter().map(|header| format!("-include {}", header.folder.name_of(&header.file))));
        words.extend(defines.iter().map(Define::as_flag));
        if *rdc {
            words.push("-rdc=true".to_owned());
        }
        words.extend(linker.iter().map(|option| format!("-Xnvlink={option}")));
        words.extend(nvcc.iter().cloned());
        words.extend(self.describe_beyond_flags());
        words
    }

    /// The end of [`describe`](Self::describe), which is the same in every format.
    pub fn describe_beyond_flags(&self) -> impl Iterator<Item = String> {
        let instances = self.instances.iter().map(Instance::describe);
        let archs = self.arch_limit.iter().map(|limit| format!("archs {}", limit.text));
        let arch_defines = self.flags.arch_defines.iter();
        let arch_defines =
            arch_defines.map(|ArchDefine { archs, define }| format!("{} for {}", define.as_flag(), archs.text));
        let git_includes = self.options.iter().flat_map(|options| &options.git_includes);
        let commits = git_includes.map(|include| format!("git {}", include.commit.trim().to_ascii_lowercase()));
        instances.chain(archs).chain(arch_defines).chain(commits).chain(self.exports.iter().map(Export::describe))
    }
}

fn checked_exports(options: &SourceOptions, kind: InputKind, label: &str) -> Result<Vec<Export>> {
    if let Some(name) = options.exports.first().filter(|_| kind != InputKind::Cuda) {
        bail!("cannot export `{name}` from {label}; export it from a .cu file, which can include its header");
    }
    options.exports.iter().map(|name| Export::new(name, label)).collect()
}

/// The templates that these options ask to instantiate in an input.
fn checked_instances(options: &SourceOptions, kind: InputKind, label: &str) -> Result<Vec<Instance>> {
    let mut instances = Vec::new();
    for instantiation in &options.instantiations {
        instances.extend(instantiation.instances()?);
    }
    let is_cpp = matches!(kind, InputKind::Cuda | InputKind::Cpp);
    for Instance { cpp, rust_name } in &instances {
        let is_usable = is_cpp && !cpp.contains(['\n', '\r', ';']);
        match rust_name {
            Some(rust_name) if !is_usable || !is_identifier(rust_name) => bail!(
                "cannot instantiate {cpp:?} as {rust_name:?} in {label}; give a .cu file, a name like \
                 \"reduce<float, 256>\" and then a Rust identifier"
            ),
            None if !is_usable => {
                bail!("cannot instantiate {cpp:?} in {label}; give a .cu file, and C++ without `;` or a line end")
            }
            _ => {}
        }
    }
    Ok(instances)
}
