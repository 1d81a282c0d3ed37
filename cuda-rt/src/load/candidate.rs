//! Lists the images that could be loaded or linked.

use super::Payload;
use crate::contexts::Gpu;
use crate::error::{Error, Result, bail};
use cuda_image::__private::{container_header, entry_bytes};
use cuda_image::{Compression, Cubin, Entry, EntryKind, FileKind, Found, Image, Ptx, Version, find_fatbins};
use std::borrow::Cow;

/// The first driver that decompresses Zstandard.
const ZSTANDARD_SINCE: Version = Version::new(12, 4);

/// An image that may be chosen, and where its bytes are.
pub struct Candidate<'a> {
    pub image: Image,
    content: Content<'a>,
}

enum Content<'a> {
    /// An entry of a fatbin, which may be compressed.
    Entry(Entry<'a>),
    /// A cubin or PTX that is in no fatbin.
    Bare(Cow<'a, [u8]>),
}

/// The entries of fatbins. Only a cubin itself says which driver it needs, so those that fit `gpu` are read.
pub fn entries<'a>(fatbins: &[Found<'a>], gpu: &Gpu) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    for found in fatbins {
        for entry in found.fatbin.entries() {
            let mut image = entry.image();
            let fits = image.kind == EntryKind::Sass && image.arch.cubin_runs_on(gpu.device.capability);
            // A damaged cubin is reported if it is chosen.
            if fits
                && let Ok(data) = entry.data()
                && let Ok(cubin) = Cubin::parse(&data)
            {
                image = image.built_by(cubin.toolkit()).relocatable(cubin.is_relocatable());
            }
            candidates.push(Candidate::entry(image, *entry));
        }
    }
    candidates
}

/// The images in a fatbin, cubin or PTX.
pub fn candidates<'a>(bytes: &'a [u8], label: &str, gpu: &Gpu) -> Result<Vec<Candidate<'a>>> {
    match FileKind::detect(bytes) {
        Some(FileKind::Cubin) => {
            let cubin = Cubin::parse(bytes).map_err(Error::unreadable(label))?;
            Ok(vec![Candidate { image: cubin.image(), content: Content::Bare(bytes.into()) }])
        }
        Some(FileKind::Ptx) => {
            let ptx = Ptx::parse(bytes).map_err(Error::unreadable(label))?;
            let image = Image::new(EntryKind::Ptx, ptx.arch(), ptx.version());
            Ok(vec![Candidate { image, content: Content::Bare(ptx.to_ascii().into()) }])
        }
        Some(FileKind::Fatbin) => {
            let fatbins = find_fatbins(bytes).map_err(Error::unreadable(label))?;
            Ok(entries(&fatbins, gpu))
        }
        Some(kind) => bail!(InvalidInput, "{label} is a {kind}; link it with `Linker`, or use `cargo fatbin extract`"),
        None => bail!(InvalidInput, "{label} is not a fatbin, a cubin or PTX; check the file"),
    }
}

impl<'a> Candidate<'a> {
    pub fn entry(image: Image, entry: Entry<'a>) -> Self {
        Self { image, content: Content::Entry(entry) }
    }

    /// Whether it is a cubin that is in no fatbin.
    pub fn is_bare_cubin(&self) -> bool {
        self.image.kind == EntryKind::Sass && matches!(self.content, Content::Bare(_))
    }

    /// The image's bytes, decompressed.
    pub fn data(&self, label: &str) -> Result<Cow<'_, [u8]>> {
        match &self.content {
            Content::Entry(entry) => entry.data().map_err(Error::unreadable(label)),
            Content::Bare(bytes) => Ok(Cow::Borrowed(bytes)),
        }
    }

    /// Whether it must be linked before it is loaded. To tell, a cubin is decompressed.
    pub fn is_relocatable(&self, label: &str) -> Result<bool> {
        match &self.content {
            Content::Entry(entry) => entry.is_relocatable().map_err(Error::unreadable(label)),
            Content::Bare(bytes) => Ok(Cubin::parse(bytes).is_ok_and(|cubin| cubin.is_relocatable())),
        }
    }

    /// The image as the driver is given it.
    ///
    /// An entry becomes a fatbin of that entry alone, which leaves the driver no choice and keeps the entry's ptxas
    /// options. If the driver could not decompress it, it becomes a bare cubin or PTX.
    pub fn payload(&self, gpu: &Gpu, label: &str) -> Result<Payload> {
        if let Content::Entry(entry) = &self.content
            && driver_can_decompress(entry, gpu)
            && let Some(stored) = entry_bytes(entry)
        {
            let header = container_header(stored.len());
            return Ok(Payload::new(FileKind::Fatbin, &[&header, stored]));
        }
        let kind = if self.image.kind == EntryKind::Sass { FileKind::Cubin } else { FileKind::Ptx };
        Ok(Payload::new(kind, &[&self.data(label)?]))
    }
}

fn driver_can_decompress(entry: &Entry<'_>, gpu: &Gpu) -> bool {
    entry.flags().compression() != Compression::Zstandard || gpu.device.driver >= ZSTANDARD_SINCE
}
