//! What a crate stores of one product, as it was prepared with one set of options, one toolkit and one target.
//!
//! Each configuration is a file of its own, whose name follows from those. So what several machines prepare merges in git. The
//! code is in *pieces*, which are named by their hashes, and are in the crate or behind a URL.

use super::options;
use crate::base::error::{Error, Result, bail};
use crate::plan::ProductKind;
use crate::product::library::objects::FatbinMember;
use crate::runner::cache::Key;
use crate::runner::fetch::{Pin, Url};
use cuda_image::__private::container_header;
use cuda_image::__private::manifest::{Library, Manifest, ModuleImage, Origin, parse_stored};
use cuda_image::{Arch, Image, Version};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// Where a crate keeps its configurations.
pub const FOLDER: &str = "cuda-prepared";
/// The folder in that for the pieces.
pub const PIECES: &str = "pieces";

#[derive(Serialize, Deserialize)]
pub struct Configuration {
    pub format: u32,
    /// The release that prepared it.
    pub toolkit: Option<Version>,
    /// The folder on a server that has the pieces, unless they are in the crate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// In rising order.
    pub device: Vec<DevicePiece>,
    pub origin: Origin,
    pub product: Product,
}

/// One architecture's code. For each fatbin of the product, it has a fatbin with that architecture's entries.
#[derive(Serialize, Deserialize)]
pub struct DevicePiece {
    pub arch: Arch,
    pub pin: Pin,
    pub fatbin_sizes: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Product {
    Bundle(StoredBundle),
    Library(StoredLibrary),
}

#[derive(Serialize, Deserialize)]
pub struct StoredBundle {
    pub images: Vec<ModuleImage>,
    pub manifest: Manifest,
    /// The fatbin of a bundle that was stored whole, as in formats 1 and 2.
    #[serde(skip)]
    pub whole: Option<Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredLibrary {
    pub target: String,
    pub host: HostCode,
    pub manifest: Library,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostCode {
    Shipped(Box<ShippedCode>),
    /// Only the signatures could be prepared, for this reason.
    Withheld(String),
}

#[derive(Serialize, Deserialize)]
pub struct ShippedCode {
    /// An archive of the host's objects.
    pub objects: Pin,
    /// The objects that are made from the device pieces.
    pub fatbins: Vec<FatbinMember>,
    /// NVIDIA's archives of the runtime and, where it is used, of the device runtime.
    pub runtimes: Vec<Pin>,
    /// What the objects expect at the end of those archives' symbols.
    pub suffix: String,
    /// A stand-in for the driver's library, if the objects call that.
    pub driver_stub: Option<Pin>,
    pub needs: Vec<Need>,
    /// Whether the author's system has a library of the same name.
    pub has_name_of_the_system: bool,
}

/// What the objects need of a shared library that the user's machine must have.
#[derive(Serialize, Deserialize)]
pub struct Need {
    pub library: NeededLibrary,
    /// The first version that has all the symbols, such as `GLIBC_2.17`, where that is known.
    pub version: Option<String>,
    pub symbols: BTreeSet<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NeededLibrary {
    C,
    /// By a name like `stdc++`.
    Cpp(String),
    /// By a name like `libcublas.so.13`.
    Toolkit(String),
}

impl Configuration {
    pub fn parse(json: &[u8]) -> Result<Self> {
        let configuration: Self = parse_stored(json, |configuration: &Self| configuration.format)?;
        configuration.check().map_err(|error| Error::new(format!("the manifest is damaged: {error}")))?;
        Ok(configuration)
    }

    /// Refuses what would lead outside a piece, or into a path or a line for Cargo.
    fn check(&self) -> Result<()> {
        let header = container_header(0).len() as u64;
        let fatbins = self.shipped().map_or(1, |code| code.fatbins.len());
        for DevicePiece { arch, pin, fatbin_sizes } in &self.device {
            let total =
                fatbin_sizes.iter().try_fold(0u64, |total, &size| total.checked_add(size).filter(|_| size >= header));
            if fatbin_sizes.len() != fatbins || total != Some(pin.size) {
                bail!("the sizes of the code for {arch} do not add up");
            }
        }
        if self.url.is_some() && self.url().is_none() {
            bail!("its `url` is not one for HTTP");
        }
        let names = self.shipped().into_iter().flat_map(|code| {
            let libraries = code.needs.iter().filter_map(|need| match &need.library {
                NeededLibrary::C => None,
                NeededLibrary::Cpp(name) | NeededLibrary::Toolkit(name) => Some(name),
            });
            libraries.chain([&code.suffix]).chain(code.fatbins.iter().flat_map(|member| [&member.name, &member.symbol]))
        });
        let is_plain = |name: &&String| name.chars().all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c));
        names.into_iter().find(|name| !is_plain(name)).map_or(Ok(()), |name| bail!("{name:?} is not a plain name"))
    }

    /// The JSON text, with a line for each piece, kernel, function and type so that diffs stay readable.
    pub fn to_json(&self) -> String {
        let json = serde_json::to_string(self).expect("a configuration has only strings and numbers");
        // The patterns cannot occur inside a string, where their quotes would be escaped.
        let starts = ["{\"arch\":", "{\"path\":", "\"origin\":", "\"product\":", "\"manifest\":", "{\"library\":"];
        starts
            .iter()
            .fold(json, |json, start| json.replace(start, &format!("\n{start}")))
            .replace("}},{\"name\":", "}},\n{\"name\":")
            + "\n"
    }

    /// The same for all that one may replace: the same options, architectures, toolkit and target.
    pub fn file_name(&self) -> String {
        let mut key = Key::lasting("configuration").part(self.kind().to_string()).part(&self.origin.archs);
        for (name, words) in &self.origin.options {
            key = options::that_matter(words).fold(key.part(name), |key, word| key.part(word)).part("");
        }
        let target = self.target().map(|target| format!(".{target}")).unwrap_or_default();
        let toolkit = self.toolkit.map(|toolkit| format!(".cuda-{toolkit}")).unwrap_or_default();
        format!("{}{target}{toolkit}.{}.json", self.name(), &key.finish().to_hex()[..8])
    }

    pub fn name(&self) -> &str {
        match &self.product {
            Product::Bundle(bundle) => &bundle.manifest.name,
            Product::Library(library) => &library.manifest.name,
        }
    }

    pub fn kind(&self) -> ProductKind {
        match self.product {
            Product::Bundle(_) => ProductKind::Bundle,
            Product::Library(_) => ProductKind::Library,
        }
    }

    /// A bundle is for every target.
    pub fn target(&self) -> Option<&str> {
        if let Product::Library(library) = &self.product { Some(&library.target) } else { None }
    }

    pub fn url(&self) -> Option<Url> {
        Url::parse(self.url.as_deref()?)
    }

    pub fn shipped(&self) -> Option<&ShippedCode> {
        match &self.product {
            Product::Library(StoredLibrary { host: HostCode::Shipped(code), .. }) => Some(code),
            _ => None,
        }
    }

    /// The images of each part of the device code that is loaded as one.
    pub fn modules(&self) -> Vec<Vec<Image>> {
        match &self.product {
            Product::Bundle(StoredBundle { images, manifest, .. }) => {
                let image =
                    |image: &ModuleImage| image.image().built_by(manifest.toolkit).relocatable(manifest.relocatable);
                vec![images.iter().map(image).collect()]
            }
            Product::Library(StoredLibrary { manifest, .. }) => {
                let image = |image: &ModuleImage| image.image().built_by(manifest.toolkit);
                manifest.modules.iter().map(|module| module.images.iter().map(image).collect()).collect()
            }
        }
    }

    /// The architectures that have an image.
    pub fn archs(&self) -> BTreeSet<Arch> {
        let of_images = self.modules().into_iter().flatten().map(|image| image.arch);
        of_images.chain(self.device.iter().map(|piece| piece.arch)).collect()
    }

    /// The pieces that a build for these architectures needs.
    pub fn pins(&self, archs: &BTreeSet<Arch>) -> Vec<Pin> {
        let device = self.device.iter().filter(|piece| archs.contains(&piece.arch)).map(|piece| &piece.pin);
        let host = self
            .shipped()
            .into_iter()
            .flat_map(|code| [&code.objects].into_iter().chain(&code.runtimes).chain(&code.driver_stub));
        device.chain(host).copied().collect()
    }

    #[cfg(feature = "cli")]
    pub fn pins_mut(&mut self) -> Vec<&mut Pin> {
        let mut pins = Vec::from_iter(self.device.iter_mut().map(|piece| &mut piece.pin));
        if let Product::Library(StoredLibrary { host: HostCode::Shipped(code), .. }) = &mut self.product {
            let ShippedCode { objects, runtimes, driver_stub, .. } = &mut **code;
            pins.extend([objects].into_iter().chain(runtimes).chain(driver_stub));
        }
        pins
    }
}
