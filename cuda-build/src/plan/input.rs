//! One checked input.

use super::range::ArchRanges;
use super::{Flags, Folder, environment_flags};
use crate::error::{Error, Result, bail};
use crate::source::SourceOptions;
use crate::{InputKind, Source, cargo};
use cuda_image::{Arch, FileKind};
use std::{fs, path::PathBuf};

pub struct Input {
    pub path: PathBuf,
    pub folder: Folder,
    pub file: String,
    /// The same in every checkout.
    pub name: String,
    /// For messages.
    pub label: String,
    pub kind: InputKind,
    /// The content when the build was planned.
    pub bytes: Vec<u8>,
    /// The crate's flags, between those of the `NVCC_*` variables.
    pub flags: Flags,
    pub instances: Vec<(String, String)>,
    ranges: Option<(String, ArchRanges)>,
}

pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_') && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

impl Input {
    pub(super) fn new(source: &Source, common: &SourceOptions) -> Result<Self> {
        let (folder, file) = Folder::of_file(&source.path)?;
        let (path, name, label) = (folder.path.join(&file), folder.name_of(&file), folder.display(&file));
        let bytes = fs::read(&path).map_err(|e| {
            Error::new(format!("cannot read {}: {e}; relative paths start at the crate root", path.display()))
        })?;
        cargo::watch(&path)?;
        let kind = kind(&bytes, source.kind, &label)?;

        let [before, after] = environment_flags();
        let mut flags = Flags::default();
        flags.extend(&before).map_err(|error| Error::new(format!("in NVCC_PREPEND_FLAGS, {error}")))?;
        for options in [common, &source.options] {
            for include in &options.includes {
                flags.includes.push((Folder::new(include)?, false));
            }
            for (name, value) in &options.defines {
                flags.define(name, Some(value.as_deref().unwrap_or("1")))?;
            }
            flags.extend(&options.flags)?;
        }
        flags.extend(&after).map_err(|error| Error::new(format!("in NVCC_APPEND_FLAGS, {error}")))?;

        let shared = if kind == InputKind::Cuda { &common.instances[..] } else { &[] };
        let instances = [shared, &source.options.instances].concat();
        for (instance, rust_name) in &instances {
            if !is_identifier(rust_name) || instance.contains(['\n', '\r', ';']) || kind != InputKind::Cuda {
                bail!(
                    "cannot instantiate {instance:?} as {rust_name:?} in {label}; give a .cu file, a name like \
                     \"reduce<float, 256>\" and then a Rust identifier"
                );
            }
        }
        let ranges = source.archs.as_ref().map(|text| match ArchRanges::parse(text) {
            Ok(ranges) => Ok((text.clone(), ranges)),
            Err(error) => bail!("in the archs of {label}, {error}, or a range like `80..` or `80..=89`"),
        });
        Ok(Self { ranges: ranges.transpose()?, path, folder, file, name, label, kind, bytes, flags, instances })
    }

    pub fn is_built_for(&self, arch: Arch) -> bool {
        self.ranges.as_ref().is_none_or(|(_, ranges)| ranges.contains(arch))
    }

    /// The source's own folder, then every other that headers come from.
    pub fn folders(&self) -> impl Iterator<Item = &Folder> {
        let includes = self.flags.includes.iter().map(|(folder, _)| folder);
        [&self.folder].into_iter().chain(includes).chain(self.flags.pre_includes.iter().map(|(folder, _)| folder))
    }

    /// The options, as text that is the same in every checkout. Prepared bundles store it.
    pub(super) fn describe(&self) -> Vec<String> {
        let Flags { includes, pre_includes, defines, host_compiler: _, rdc, lto: _, linker, nvcc } = &self.flags;
        let mut words = Vec::new();
        words.extend(
            includes.iter().map(|(f, system)| format!("{}{}", if *system { "-isystem " } else { "-I" }, f.name)),
        );
        words.extend(pre_includes.iter().map(|(folder, file)| format!("-include {}", folder.name_of(file))));
        words.extend(
            defines.iter().map(|(name, value)| value.as_ref().map_or(format!("-U{name}"), |v| format!("-D{name}={v}"))),
        );
        words.extend(rdc.then(|| "-rdc=true".to_owned()));
        words.extend(linker.iter().map(|option| format!("-Xnvlink={option}")));
        words.extend(nvcc.iter().cloned());
        words.extend(self.instances.iter().map(|(instance, name)| format!("instantiate {instance} as {name}")));
        words.extend(self.ranges.iter().map(|(text, _)| format!("archs {text}")));
        words
    }
}

fn kind(bytes: &[u8], stated: Option<InputKind>, label: &str) -> Result<InputKind> {
    let found = match FileKind::detect(bytes) {
        Some(FileKind::Cubin) => InputKind::Cubin,
        Some(FileKind::Ptx) => InputKind::Ptx,
        Some(FileKind::Fatbin) => InputKind::Fatbin,
        Some(FileKind::Object) => InputKind::Object,
        Some(FileKind::Library) => InputKind::Library,
        Some(other) => bail!("{label} is a {other}, whose device code cannot be linked; pass its objects or sources"),
        None if bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"\xDE\xC0\x17\x0B") => InputKind::NvvmIr,
        None if bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF") => {
            bail!("{label} is UTF-16, which nvcc cannot read; save it as UTF-8")
        }
        None if bytes.contains(&0) => {
            bail!("{label} is neither text nor a kind of device code that we know; leave it out")
        }
        None => {
            let is_triple = |line: &str| line.trim_start_matches('\u{feff}').starts_with("target triple");
            let is_ir = String::from_utf8_lossy(bytes).lines().any(is_triple);
            match stated {
                Some(stated @ (InputKind::Cuda | InputKind::NvvmIr)) => stated,
                _ if is_ir => InputKind::NvvmIr,
                _ => InputKind::Cuda,
            }
        }
    };
    match stated {
        Some(stated) if stated != found => {
            bail!("{label} is stated to be {stated:?}, but holds {found:?}; correct `kind`")
        }
        _ => Ok(found),
    }
}
