//! One checked input.

use super::defines::Define;
use super::environment::EnvironmentFlags;
use super::flags::{Flags, Include};
use super::folder::Folder;
use super::range::ArchRanges;
use super::source::{InputKind, Instance, Source, SourceOptions};
use crate::base::error::{Error, Result, bail};
use crate::base::watch;
use crate::base::words::is_identifier;
use cuda_image::{Arch, FileKind};
use std::{fs, path::PathBuf};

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
    ranges: Option<(String, ArchRanges)>,
}

impl Input {
    pub(super) fn new(source: &Source, common: &SourceOptions, environment: &EnvironmentFlags) -> Result<Self> {
        let (folder, file) = Folder::of_file(&source.path)?;
        let path = folder.path.join(&file);
        let label = folder.display(&file);
        let bytes = fs::read(&path).map_err(|e| {
            Error::new(format!("cannot read {}: {e}; relative paths start at the crate root", path.display()))
        })?;
        watch::path(&path)?;
        let kind = kind(&bytes, source.kind, &label)?;

        let options = [common.clone(), source.options.clone()];
        let flags = Flags::new(environment, &options)?;
        flags.named.files.iter().try_for_each(|file| watch::path(file))?;

        let shared = if kind == InputKind::Cuda { &common.instances[..] } else { &[] };
        let instances = [shared, &source.options.instances].concat();
        for Instance { cpp: instance, rust_name } in &instances {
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
        Ok(Self { ranges: ranges.transpose()?, path, folder, file, label, kind, bytes, flags, options, instances })
    }

    /// What it is called in every checkout.
    pub fn name(&self) -> String {
        self.folder.name_of(&self.file)
    }

    /// A guess at how long it takes to compile. Heavier inputs go first, so that the longest does not start last.
    pub fn weight(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub fn is_built_for(&self, arch: Arch) -> bool {
        self.ranges.as_ref().is_none_or(|(_, ranges)| ranges.contains(arch))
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
            words.push(format!("{}{}", if *system { "-isystem " } else { "-I" }, folder.name));
        }
        words.extend(pre_includes.iter().map(|header| format!("-include {}", header.folder.name_of(&header.file))));
        words.extend(defines.iter().map(Define::as_flag));
        words.extend(rdc.then(|| "-rdc=true".to_owned()));
        words.extend(linker.iter().map(|option| format!("-Xnvlink={option}")));
        words.extend(nvcc.iter().cloned());
        words.extend(self.describe_beyond_flags());
        words
    }

    /// The end of [`describe`](Self::describe), which is the same in every format.
    pub fn describe_beyond_flags(&self) -> impl Iterator<Item = String> {
        let instances =
            self.instances.iter().map(|Instance { cpp, rust_name }| format!("instantiate {cpp} as {rust_name}"));
        instances.chain(self.ranges.iter().map(|(text, _)| format!("archs {text}")))
    }
}

/// Whether text is NVVM IR. C++ can have a line about the target in a comment or a string, but cannot start as IR does.
fn is_ir(text: &str) -> bool {
    const STARTS: [&str; 10] =
        [";", "source_filename", "target ", "define ", "declare ", "attributes ", "@", "%", "!", "$"];
    let text = text.trim_start_matches('\u{feff}').trim_start();
    STARTS.iter().any(|start| text.starts_with(start)) && text.lines().any(|line| line.starts_with("target triple"))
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
        None => match stated {
            Some(stated @ (InputKind::Cuda | InputKind::NvvmIr)) => stated,
            _ if is_ir(&String::from_utf8_lossy(bytes)) => InputKind::NvvmIr,
            _ => InputKind::Cuda,
        },
    };
    match stated {
        Some(stated) if stated != found => {
            bail!("{label} is stated to be {stated:?}, but holds {found:?}; correct `kind`")
        }
        _ => Ok(found),
    }
}
