//! Reads the inputs that are already compiled: cubins, PTX, fatbins, objects and libraries.
//!
//! Each input is taken apart here, because nvlink silently ignores what it cannot use.

use crate::base::error::{Error, Result, bail};
use crate::plan::Input;
use crate::plan::InputKind;
use cuda_image::__private::{container, entry_bytes, list};
use cuda_image::{
    Arch, Cubin, Device, Entry, EntryKind, FallbackStrategy, Image, Ptx, Suffix, Version, find_fatbins, select,
};
use std::borrow::Cow;

/// The device code of one object, in all the forms that it comes in.
pub struct DeviceObject<'a> {
    /// The file and archive member, for messages.
    pub label: String,
    pub images: Vec<StoredImage<'a>>,
}

pub struct StoredImage<'a> {
    pub image: Image,
    /// Whether it can be linked.
    pub relocatable: bool,
    pub storage: Storage<'a>,
}

pub enum Storage<'a> {
    Bare(Cow<'a, [u8]>),
    Entry(Entry<'a>),
}

impl StoredImage<'_> {
    /// A cubin or PTX as it is, and LTO-IR in a fatbin of its own.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        Ok(match &self.storage {
            Storage::Bare(bytes) => bytes.to_vec(),
            Storage::Entry(entry) if entry.kind() == EntryKind::LtoIr => container(entry_bytes(entry).as_slice()),
            Storage::Entry(entry) => entry.data()?.into_owned(),
        })
    }
}

/// The objects in a compiled input. There is at least one, and each has code.
pub fn read_objects(input: &Input) -> Result<Vec<DeviceObject<'_>>> {
    let objects = device_objects(input)?;
    if objects.is_empty() {
        let remedy = match input.kind {
            InputKind::Library => "archive objects from `nvcc -dc`, and pass cubins or fatbins as they are",
            _ => "compile it with `nvcc -dc`, or leave it out",
        };
        bail!("{} has no device code; {remedy}", input.label);
    }
    Ok(objects)
}

/// The objects in a compiled input that have device code, which may be none.
pub fn device_objects(input: &Input) -> Result<Vec<DeviceObject<'_>>> {
    read(input).map_err(|error| Error::new(format!("cannot read {}: {error}", input.label)))
}

fn read(input: &Input) -> Result<Vec<DeviceObject<'_>>, cuda_image::Error> {
    let bare = |stored| vec![DeviceObject { label: input.label.clone(), images: vec![stored] }];
    if input.kind == InputKind::Cubin {
        let cubin = Cubin::parse(&input.bytes)?;
        let image = Image::new(EntryKind::Sass, cubin.arch(), Version::new(0, 0));
        let storage = Storage::Bare(Cow::Borrowed(&input.bytes));
        return Ok(bare(StoredImage { image, relocatable: cubin.is_relocatable(), storage }));
    }
    if input.kind == InputKind::Ptx {
        let ptx = Ptx::parse(&input.bytes)?;
        let image = Image::new(EntryKind::Ptx, ptx.arch(), ptx.version());
        let storage = Storage::Bare(ptx.to_ascii().into());
        return Ok(bare(StoredImage { image, relocatable: true, storage }));
    }
    let mut objects = Vec::new();
    for found in find_fatbins(&input.bytes)? {
        let label = match found.member {
            Some(member) => format!("{}({member})", input.label),
            None => input.label.clone(),
        };
        // A relocatable bundle of several sources has an entry of each for the same architecture.
        let mut in_fatbin: Vec<DeviceObject<'_>> = Vec::new();
        for entry in found.fatbin.entries() {
            let mut image = entry.image();
            let relocatable = entry.is_relocatable()?;
            if relocatable && matches!(image.kind, EntryKind::Other(_)) {
                image.kind = EntryKind::Ptx;
            }
            let stored = StoredImage { image, relocatable, storage: Storage::Entry(*entry) };
            match in_fatbin.iter_mut().find(|object| !object.has_image_like(image)) {
                Some(object) => object.images.push(stored),
                None => in_fatbin.push(DeviceObject { label: label.clone(), images: vec![stored] }),
            }
        }
        objects.extend(in_fatbin);
    }
    Ok(objects)
}

impl<'a> DeviceObject<'a> {
    /// Whether it has an image of the same kind and architecture.
    fn has_image_like(&self, image: Image) -> bool {
        self.images.iter().any(|stored| stored.image.kind == image.kind && stored.image.arch == image.arch)
    }

    /// Whether it has an image that cannot be linked any more.
    pub fn is_finished(&self) -> bool {
        self.images.iter().any(|form| !form.relocatable)
    }

    /// The best form of one of these kinds for linking into `arch`. LTO-IR comes first.
    pub fn best(&self, kinds: &[EntryKind], arch: Arch, toolkit: Version) -> Option<&StoredImage<'a>> {
        // An image must not use features that `arch` does not promise, though nvlink takes an `f` cubin for any.
        let fits = |image: Image| {
            let is_family_cubin = image.kind == EntryKind::Sass && image.arch.suffix() == Suffix::Family;
            kinds.contains(&image.kind) && (image.arch.suffix() <= arch.suffix() || is_family_cubin)
        };
        let forms: Vec<_> = self.images.iter().filter(|form| fits(form.image)).collect();
        let is_usable_lto =
            |image: Image| image.kind == EntryKind::LtoIr && image.arch.ptx_compiles_for(arch.capability());
        let newest_lto = forms.iter().filter(|form| is_usable_lto(form.image)).max_by_key(|form| form.image.arch);
        if let Some(&form) = newest_lto {
            return Some(form);
        }
        let images: Vec<_> = forms.iter().map(|form| form.image).collect();
        let device = Device::new(arch.capability(), toolkit);
        let ranked = select(&images, device, FallbackStrategy::PreferPtx).ranked;
        ranked.first().map(|&index| forms[index])
    }

    /// The error for having nothing that [`best`](Self::best) accepts.
    pub fn no_code_for(&self, arch: Arch, toolkit: Version) -> Error {
        let has = |form: &StoredImage<'_>| match form.image.kind {
            EntryKind::Ptx => format!("{} (ISA {})", form.image, form.image.version),
            _ => form.image.to_string(),
        };
        let has_lto = self.images.iter().any(|form| form.image.kind == EntryKind::LtoIr);
        let lto = if has_lto { "turn on `lto`, " } else { "" };
        Error::new(format!(
            "{} has no code that CUDA {toolkit} can use for {arch}, only {}; {lto}rebuild it for {arch}, or change `archs`",
            self.label,
            list(self.images.iter().map(has))
        ))
    }
}
