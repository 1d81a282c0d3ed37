//! Finds the device code in a file of any kind, for `inspect` and `extract`.

use crate::base::error::{Error, Result, bail};
use cuda_image::__private::{container, entry_bytes};
use cuda_image::{Cubin, Entry, EntryKind, FileKind, Found, Image, Ptx, find_fatbins};
use std::borrow::Cow;
use std::path::Path;

/// One fatbin, or a cubin or PTX file by itself.
pub struct Group<'a> {
    pub bytes: &'a [u8],
    /// The archive member that holds it.
    pub member: Option<String>,
    pub items: Vec<Item<'a>>,
}

impl<'a> Group<'a> {
    fn of_whole_file(bytes: &'a [u8], image: Image) -> Self {
        let item = Item { image, source: ItemSource::WholeFile(bytes) };
        Self { bytes, member: None, items: vec![item] }
    }

    fn of_fatbin(found: Found<'a>) -> Self {
        let entries = found.fatbin.entries().iter();
        let items = entries.map(|entry| Item { image: entry.image(), source: ItemSource::Entry(*entry) }).collect();
        Self { bytes: found.fatbin.as_bytes(), member: found.member.map(Cow::into_owned), items }
    }
}

/// One image, and where its bytes are.
pub struct Item<'a> {
    pub image: Image,
    pub source: ItemSource<'a>,
}

#[derive(Clone, Copy)]
pub enum ItemSource<'a> {
    /// An entry of a fatbin.
    Entry(Entry<'a>),
    /// A cubin or PTX file by itself.
    WholeFile(&'a [u8]),
}

impl<'a> Item<'a> {
    /// Its fatbin entry, if it is in a fatbin.
    pub fn entry(&self) -> Option<Entry<'a>> {
        match self.source {
            ItemSource::Entry(entry) => Some(entry),
            ItemSource::WholeFile(_) => None,
        }
    }

    /// Decompressed and without padding, or as stored if only NVIDIA's tools can decode it.
    pub fn data(&self) -> Result<Cow<'a, [u8]>, cuda_image::Error> {
        match self.source {
            ItemSource::Entry(entry) if entry.flags().is_opaque() => {
                Ok(container(entry_bytes(&entry).as_slice()).into())
            }
            ItemSource::Entry(entry) => entry.data(),
            ItemSource::WholeFile(bytes) if self.image.kind == EntryKind::Ptx => {
                let before_nul = bytes.split(|&byte| byte == 0).next().unwrap_or(bytes);
                Ok(before_nul.into())
            }
            ItemSource::WholeFile(bytes) => Ok(bytes.into()),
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
    let groups = parse_groups(bytes).map_err(unreadable(path))?;
    if groups.is_empty() {
        bail!("{} has no CUDA device code", path.display());
    }
    Ok(groups)
}

fn parse_groups(bytes: &[u8]) -> Result<Vec<Group<'_>>, cuda_image::Error> {
    match FileKind::detect(bytes) {
        Some(FileKind::Cubin) => {
            let image = Cubin::parse(bytes)?.image();
            Ok(vec![Group::of_whole_file(bytes, image)])
        }
        Some(FileKind::Ptx) => {
            let ptx = Ptx::parse(bytes)?;
            let image = Image::new(EntryKind::Ptx, ptx.arch(), ptx.version());
            Ok(vec![Group::of_whole_file(bytes, image)])
        }
        _ => Ok(find_fatbins(bytes)?.into_iter().map(Group::of_fatbin).collect()),
    }
}
