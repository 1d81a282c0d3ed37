//! Inputs that are already compiled. Each is taken apart here, because nvlink silently ignores what it cannot use.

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
    let objects = read(input).map_err(|error| Error::new(format!("cannot read {}: {error}", input.label)))?;
    if objects.is_empty() {
        let remedy = match input.kind {
            InputKind::Library => "archive objects from `nvcc -dc`, and pass cubins or fatbins as they are",
            _ => "compile it with `nvcc -dc`, or leave it out",
        };
        bail!("{} has no device code; {remedy}", input.label);
    }
    Ok(objects)
}

fn read(input: &Input) -> Result<Vec<DeviceObject<'_>>, cuda_image::Error> {
    let bare = |image, relocatable, bytes| {
        vec![DeviceObject {
            label: input.label.clone(),
            images: vec![StoredImage { image, relocatable, storage: Storage::Bare(bytes) }],
        }]
    };
    if input.kind == InputKind::Cubin {
        let cubin = Cubin::parse(&input.bytes)?;
        let image = Image::new(EntryKind::Sass, cubin.arch(), Version::new(0, 0));
        return Ok(bare(image, cubin.is_relocatable(), Cow::Borrowed(&input.bytes)));
    }
    if input.kind == InputKind::Ptx {
        let ptx = Ptx::parse(&input.bytes)?;
        return Ok(bare(Image::new(EntryKind::Ptx, ptx.arch(), ptx.version()), true, ptx.to_ascii().into()));
    }
    let mut objects = Vec::new();
    for found in find_fatbins(&input.bytes)? {
        let label = found.member.map_or(input.label.clone(), |member| format!("{}({member})", input.label));
        // A relocatable bundle of several sources has an entry of each for the same architecture.
        let mut layers: Vec<DeviceObject<'_>> = Vec::new();
        for entry in found.fatbin.entries() {
            let mut image = entry.image();
            if entry.is_relocatable()? && matches!(image.kind, EntryKind::Other(_)) {
                image.kind = EntryKind::Ptx;
            }
            let form = StoredImage { image, relocatable: entry.is_relocatable()?, storage: Storage::Entry(*entry) };
            let lacks_it = |layer: &&mut DeviceObject<'_>| {
                layer.images.iter().all(|f| (f.image.kind, f.image.arch) != (image.kind, image.arch))
            };
            match layers.iter_mut().find(lacks_it) {
                Some(layer) => layer.images.push(form),
                None => layers.push(DeviceObject { label: label.clone(), images: vec![form] }),
            }
        }
        objects.extend(layers);
    }
    Ok(objects)
}

impl<'a> DeviceObject<'a> {
    pub fn is_finished(&self) -> bool {
        self.images.iter().any(|form| !form.relocatable)
    }

    /// The best form of one of these kinds for linking into `arch`. LTO-IR comes first.
    pub fn best(&self, kinds: &[EntryKind], arch: Arch, toolkit: Version) -> Option<&StoredImage<'a>> {
        // An image must not use features that `arch` does not promise, though nvlink takes an `f` cubin for any.
        let fits = |image: Image| {
            let is_family_cubin = (image.kind, image.arch.suffix()) == (EntryKind::Sass, Suffix::Family);
            kinds.contains(&image.kind) && (image.arch.suffix() <= arch.suffix() || is_family_cubin)
        };
        let forms: Vec<_> = self.images.iter().filter(|form| fits(form.image)).collect();
        let lto = forms
            .iter()
            .filter(|f| f.image.kind == EntryKind::LtoIr && f.image.arch.ptx_compiles_for(arch.capability()));
        let images: Vec<_> = forms.iter().map(|form| form.image).collect();
        let ranked = select(&images, Device::new(arch.capability(), toolkit), FallbackStrategy::PreferPtx).ranked;
        lto.max_by_key(|form| form.image.arch).copied().or(ranked.first().map(|&index| forms[index]))
    }

    /// The error for having nothing that [`best`](Self::best) accepts.
    pub fn no_code_for(&self, arch: Arch, toolkit: Version) -> Error {
        let has = |form: &StoredImage<'_>| match form.image.kind {
            EntryKind::Ptx => format!("{} (ISA {})", form.image, form.image.version),
            _ => form.image.to_string(),
        };
        let lto =
            if self.images.iter().any(|form| form.image.kind == EntryKind::LtoIr) { "turn on `lto`, " } else { "" };
        Error::new(format!(
            "{} has no code that CUDA {toolkit} can use for {arch}, only {}; {lto}rebuild it for {arch}, or change `archs`",
            self.label,
            list(self.images.iter().map(has))
        ))
    }
}
