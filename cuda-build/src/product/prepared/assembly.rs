//! Puts a bundle or a library together from its pieces, and writes it as a compiled one is written. No device code is read into
//! memory.

use super::choice::{Chosen, Signatures};
use super::configuration::{DevicePiece, HostCode, Product, ShippedCode, StoredBundle, StoredLibrary};
use super::needs::Met;
use super::packing;
use super::pieces::Pieces;
use crate::base::error::{Error, Result};
use crate::base::files::update_spliced;
use crate::base::spliced::Spliced;
use crate::base::{cargo, env};
use crate::plan::Plan;
use crate::product::artifacts::Description;
use crate::product::library::archive::{self as library_files, PlainName};
use crate::product::library::linking::SYSTEM_LIBRARIES;
use crate::product::output::archive::{self, Member};
use crate::product::output::{self, DeviceCode, fatbin_of};
use crate::runner::cache::Key;
use crate::runner::fetch::Pin;
use crate::stage::host::{PrivateNames, objects_in};
use crate::toolkit::shared_library::{found_by, rusts_linker};
use cuda_image::__private::manifest::{Library, LibraryState, Storage};
use cuda_image::__private::{container_header, content_hasher, narrow_archs};
use cuda_image::Arch;
use std::collections::BTreeSet;
use std::fs::File;
use std::hash::Hasher;
use std::path::Path;

struct Assembly<'a> {
    plan: &'a Plan,
    archs: BTreeSet<Arch>,
    /// Those of `archs`.
    device: Vec<DevicePiece>,
    pieces: &'a Pieces,
}

pub fn write(plan: &Plan, Chosen { configuration, archs, libraries, .. }: Chosen, pieces: &Pieces) -> Result<()> {
    let device = configuration.device.into_iter().filter(|piece| archs.contains(&piece.arch)).collect();
    let assembly = Assembly { plan, archs, device, pieces };
    match configuration.product {
        Product::Bundle(bundle) => assembly.bundle(bundle),
        Product::Library(StoredLibrary { host: HostCode::Shipped(code), manifest, .. }) => {
            assembly.library(&code, manifest, &libraries)
        }
        Product::Library(_) => unreachable!("a library without code is never chosen"),
    }
}

/// Tells the macros of a product that has no code.
pub fn write_signatures(plan: &Plan, Signatures { product, is_exact }: Signatures) -> Result<()> {
    match *product {
        Product::Bundle(bundle) => {
            let storage = if is_exact { Storage::NotFetched } else { Storage::Absent };
            output::announce(plan, &Description::new(0, bundle.manifest), storage)
        }
        Product::Library(StoredLibrary { manifest, .. }) => {
            let state = if is_exact { manifest.state } else { LibraryState::Absent };
            library_files::announce(plan, &Library { state, ..manifest }.to_json())
        }
    }
}

impl<'a> Assembly<'a> {
    fn bundle(&self, StoredBundle { mut manifest, whole, .. }: StoredBundle) -> Result<()> {
        let code = match &whole {
            Some(fatbin) => DeviceCode::of(fatbin)?,
            None => DeviceCode {
                whole: self.fatbin(0),
                by_arch: self.device.iter().map(|piece| (piece.arch, self.piece(&piece.pin))).collect(),
            },
        };
        manifest.archs.retain(|arch| self.archs.contains(arch));
        for kernel in &mut manifest.kernels {
            narrow_archs(&mut kernel.info, &self.archs);
            kernel.resources.retain(|resources| self.archs.contains(&resources.arch));
        }
        let mut hasher = content_hasher();
        let hash = &mut |bytes: &[u8]| {
            hasher.write(bytes);
            Ok(())
        };
        code.whole.scan(hash).map_err(self.unreadable())?;
        output::write(self.plan, code, &Description::new(hasher.finish(), manifest))
    }

    fn library(&self, code: &ShippedCode, mut manifest: Library, libraries: &[Met]) -> Result<()> {
        let plan = self.plan;
        let objects = self.archive(&code.objects).map_err(self.unreadable())?;
        let mut members = archive::read(&objects)?;
        for (index, member) in code.fatbins.iter().enumerate() {
            members.push(member.with(self.fatbin(index))?);
        }
        let pins = self.device.iter().map(|piece| &piece.pin).chain([&code.objects]);
        let content = pins.fold(Key::lasting("prepared archive"), |key, pin| key.digest(pin.blake3.0)).finish();
        let is_of_system = code.has_name_of_the_system
            || ["so", "a"]
                .iter()
                .any(|extension| found_by(rusts_linker(), &format!("lib{}.{extension}", plan.name)).is_some());
        let plain_name = if is_of_system { PlainName::OfTheSystem } else { PlainName::Free };
        let folder = library_files::link(plan, members, content, plain_name)?;

        self.link_runtimes(code, &folder)?;
        if let Some(stub) = &code.driver_stub {
            // Under the driver's own name, `cargo run` would have the program load it.
            let name = format!("cuda_stub_{}", short(stub));
            update_spliced(&folder.join(format!("lib{name}.so")), &self.piece(stub))?;
            cargo::link_library(&name);
        }
        libraries.iter().try_for_each(|library| library.link(plan, &folder))?;
        SYSTEM_LIBRARIES.into_iter().for_each(cargo::link_library);

        manifest.modules.iter_mut().for_each(|module| module.images.retain(|image| self.archs.contains(&image.arch)));
        library_files::announce(plan, &manifest.to_json())
    }

    /// Each has an archive of its own, which the libraries of a program share.
    fn link_runtimes(&self, code: &ShippedCode, folder: &Path) -> Result<()> {
        let whole = |file: File| Spliced::of_file(&file, 0..file.metadata()?.len()).to_vec();
        let read = |pin| self.archive(pin).and_then(whole).map_err(self.unreadable());
        let archives = code.runtimes.iter().map(read).collect::<Result<Vec<_>>>()?;
        let objects =
            archives.iter().map(|archive| objects_in("the prepared runtime", archive)).collect::<Result<Vec<_>>>()?;
        let private = PrivateNames::of_runtime(&code.suffix, objects.iter().flatten().map(|object| object.bytes))?;
        // The device runtime calls the other.
        for (pin, objects) in code.runtimes.iter().zip(&objects).rev() {
            let members = objects.iter().map(|object| Member::of_object(&object.name, private.apply(object.bytes)?));
            let name = format!("cuda_runtime_{}", short(pin));
            let path = folder.join(archive::file_name(&env::target(), &name));
            update_spliced(&path, &archive::build(members.collect::<Result<_>>()?))?;
            cargo::link_library(&name);
        }
        Ok(())
    }

    /// The product's fatbin with this index, with the entries of each architecture that is taken.
    fn fatbin(&self, index: usize) -> Spliced<'a> {
        let mut entries = Spliced::default();
        for DevicePiece { pin, fatbin_sizes, .. } in &self.device {
            let start: u64 = fatbin_sizes[..index].iter().sum();
            let after_header = start + container_header(0).len() as u64;
            entries.append(Spliced::of_file(self.pieces.file(pin), after_header..start + fatbin_sizes[index]));
        }
        fatbin_of(entries)
    }

    fn piece(&self, pin: &Pin) -> Spliced<'a> {
        Spliced::of_file(self.pieces.file(pin), 0..pin.size)
    }

    fn archive(&self, pin: &Pin) -> std::io::Result<File> {
        std::fs::create_dir_all(&self.plan.out_dir)?;
        packing::unpack(self.pieces.file(pin), &self.plan.out_dir)
    }

    fn unreadable(&self) -> impl FnOnce(std::io::Error) -> Error {
        |error| Error::new(format!("cannot read the prepared code of {}: {error}", self.plan.title()))
    }
}

/// Enough of a hash to tell the files of one program apart.
fn short(pin: &Pin) -> String {
    pin.blake3.to_string()[..16].to_owned()
}
