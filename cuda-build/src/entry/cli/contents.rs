//! The device code in a file of any kind.

use crate::base::error::{Error, Result, bail};
use cuda_image::{Cubin, Entry, EntryKind, FileKind, Image, Ptx, find_fatbins};
use std::borrow::Cow;
use std::path::Path;

/// One fatbin, or a cubin or PTX file by itself.
pub struct Group<'a> {
    pub bytes: &'a [u8],
    /// The archive member that holds it.
    pub member: Option<String>,
    pub items: Vec<Item<'a>>,
}

pub struct Item<'a> {
    pub image: Image,
    /// Its fatbin entry, or else the bytes of the whole file.
    pub source: Result<Entry<'a>, &'a [u8]>,
}

impl<'a> Item<'a> {
    /// Decompressed and without padding, or as stored if only NVIDIA's tools can decode it.
    pub fn data(&self) -> Result<Cow<'a, [u8]>, cuda_image::Error> {
        match self.source {
            Ok(entry) if entry.flags().is_opaque() => {
                Ok(cuda_image::__private::container(cuda_image::__private::entry_bytes(&entry).as_slice()).into())
            }
            Ok(entry) => entry.data(),
            Err(bytes) if self.image.kind == EntryKind::Ptx => {
                Ok(bytes.split(|&byte| byte == 0).next().unwrap_or(bytes).into())
            }
            Err(bytes) => Ok(bytes.into()),
        }
    }
}

pub fn unreadable(path: &Path) -> impl Fn(cuda_image::Error) -> Error {
    move |error| Error::new(format!("cannot read {}: {error}", path.display()))
}

/// The file's bytes. Only the pages that are used are read.
pub fn map(path: &Path) -> Result<memmap2::Mmap> {
    let file = std::fs::File::open(path).map_err(Error::io("read", path))?;
    if !path.is_file() {
        bail!(
            "{} is not a regular file; name a fatbin, cubin, PTX file, object, library or executable",
            path.display()
        );
    }
    // SAFETY: the mapping is only read. As with any such tool, the file must not be rewritten meanwhile.
    unsafe { memmap2::Mmap::map(&file) }.map_err(Error::io("read", path))
}

/// The groups in the file. There is at least one.
pub fn groups<'a>(path: &Path, bytes: &'a [u8]) -> Result<Vec<Group<'a>>> {
    let bare = |image| vec![Group { bytes, member: None, items: vec![Item { image, source: Err(bytes) }] }];
    let groups = match FileKind::detect(bytes) {
        Some(FileKind::Cubin) => Cubin::parse(bytes).map(|cubin| bare(cubin.image())),
        Some(FileKind::Ptx) => Ptx::parse(bytes).map(|ptx| bare(Image::new(EntryKind::Ptx, ptx.arch(), ptx.version()))),
        _ => find_fatbins(bytes).map(|found| {
            let group = |found: cuda_image::Found<'a>| Group {
                bytes: found.fatbin.as_bytes(),
                member: found.member.map(Cow::into_owned),
                items: found
                    .fatbin
                    .entries()
                    .iter()
                    .map(|entry| Item { image: entry.image(), source: Ok(*entry) })
                    .collect(),
            };
            found.into_iter().map(group).collect()
        }),
    };
    match groups.map_err(unreadable(path))? {
        groups if groups.is_empty() => bail!("{} has no CUDA device code", path.display()),
        groups => Ok(groups),
    }
}
