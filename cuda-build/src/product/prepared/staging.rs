//! Cuts a product that was just compiled into pieces, and hands it to `cargo fatbin prepare` with a record of what it was made from.

use super::configuration::{Configuration, DevicePiece, HostCode, Product, ShippedCode, StoredBundle, StoredLibrary};
use super::packing::pack;
use super::preparation::Preparation;
use super::{matching, needs, options, origin};
use crate::base::env;
use crate::base::error::{Error, Result, bail};
use crate::base::files::{update, write_atomically};
use crate::base::spliced::Spliced;
use crate::plan::{Cudart, Plan};
use crate::product::artifacts::Artifacts;
use crate::product::library::archive::PlainName;
use crate::product::library::linking::{Libraries, STATIC_RUNTIME};
use crate::product::library::objects::Objects;
use crate::product::output::archive::{self, Member};
use crate::product::output::{DeviceCode, fatbin_of};
use crate::product::pipeline::Resources;
use crate::runner::Subject;
use crate::runner::cache::Key;
use crate::runner::fetch::Pin;
use crate::stage::host::{self, PrivateNames, Reads};
use crate::stage::link::DEVICE_RUNTIME;
use crate::stage::preprocess::Text;
use crate::toolkit::archs::Request;
use crate::toolkit::libraries::DRIVER;
use cuda_image::__private::manifest::{FORMAT, HostSymbol, Library, Manifest, ModuleImage, Origin, Presence};
use cuda_image::Fatbin;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

pub struct Staging<'a> {
    resources: &'a Resources,
    plan: &'a Plan,
    request: &'a Request,
    preparation: Preparation,
}

impl<'a> Staging<'a> {
    /// `None` unless the command is running.
    pub fn start(resources: &'a Resources, plan: &'a Plan, request: &'a Request) -> Result<Option<Self>> {
        let Some(preparation) = Preparation::current() else { return Ok(None) };
        let title = plan.title();
        if request.text.to_lowercase().contains("native") {
            bail!("{title} cannot be prepared for `native`, which differs between machines; list the archs");
        }
        let is_for_this_processor =
            |flag: &&String| ["-march=native", "-mcpu=native"].iter().any(|word| flag.contains(word));
        if let Some(flag) = plan.inputs.iter().flat_map(|input| &input.flags.nvcc).find(is_for_this_processor)
            && plan.product == crate::plan::ProductKind::Library
        {
            bail!("{title} cannot be prepared with `{flag}`, which differs between machines; name a processor");
        }
        std::fs::create_dir_all(&preparation.results).map_err(Error::io("create", &preparation.results))?;
        Ok(Some(Self { resources, plan, request, preparation }))
    }

    pub fn bundle(&self, artifacts: &Artifacts, texts: &[Arc<Text<'_>>]) -> Result<()> {
        let images = Fatbin::parse(&artifacts.fatbin)?.entries().iter().filter_map(ModuleImage::of).collect();
        let manifest = Manifest::parse(&artifacts.description.manifest)?;
        let product = Product::Bundle(StoredBundle { images, manifest, whole: None });
        self.finish(product, self.device_pieces(&[&artifacts.fatbin])?, texts, &[])
    }

    pub fn library(
        &self,
        objects: &Objects,
        libraries: &Libraries,
        plain_name: PlainName,
        texts: &[Arc<Text<'_>>],
    ) -> Result<()> {
        let mut manifest = Library::parse(objects.manifest.as_bytes())?;
        let mut device = Vec::new();
        let host = match self.reason_to_withhold(objects, libraries) {
            Some(reason) => HostCode::Withheld(reason),
            None => {
                device = self.device_pieces(&Vec::from_iter(objects.fatbins.iter().map(|fatbin| &fatbin.bytes[..])))?;
                HostCode::Shipped(Box::new(self.host_pieces(objects, libraries, plain_name, &mut manifest)?))
            }
        };
        let assembled = objects
            .other_inputs
            .iter()
            .flat_map(|reads| if let Reads::Files(files) = reads { &files[..] } else { &[] });
        let product = Product::Library(StoredLibrary { target: env::target(), host, manifest });
        self.finish(product, device, texts, &Vec::from_iter(assembled))
    }

    fn reason_to_withhold(&self, objects: &Objects, libraries: &Libraries) -> Option<String> {
        if !env::target().contains("linux") {
            return Some("host code is prepared only for Linux".to_owned());
        }
        if self.plan.link.cudart != Cudart::Static {
            return Some("its `cudart` is not `static`, so it could meet the runtime of another release".to_owned());
        }
        if let Some(archive) = libraries.archives.first() {
            return Some(format!("it links the static {}, which calls a runtime of its own", archive.file));
        }
        objects
            .other_inputs
            .contains(&Reads::Unknown)
            .then(|| "the assembler cannot tell which files it has read".to_owned())
    }

    fn device_pieces(&self, fatbins: &[&[u8]]) -> Result<Vec<DevicePiece>> {
        let codes = fatbins.iter().map(|fatbin| DeviceCode::of(fatbin)).collect::<Result<Vec<_>>>()?;
        let mut pieces = Vec::new();
        for &arch in BTreeSet::from_iter(codes.iter().flat_map(|code| code.by_arch.keys())) {
            let mut content = Spliced::default();
            let mut fatbin_sizes = Vec::new();
            for code in &codes {
                let fatbin = code.by_arch.get(&arch).cloned().unwrap_or_else(|| fatbin_of(Spliced::default()));
                fatbin_sizes.push(fatbin.size());
                content.append(fatbin);
            }
            pieces.push(DevicePiece { arch, pin: self.piece(&self.bytes_of(&content)?)?, fatbin_sizes });
        }
        Ok(pieces)
    }

    /// It also gives the manifest the symbols that the objects now have.
    fn host_pieces(
        &self,
        objects: &Objects,
        libraries: &Libraries,
        plain_name: PlainName,
        manifest: &mut Library,
    ) -> Result<ShippedCode> {
        let (plan, tools) = (self.plan, &self.resources.tools);
        let (runtime, others): (Vec<_>, Vec<_>) =
            libraries.found.iter().partition(|found| found.name == STATIC_RUNTIME);
        let device_runtime = objects.needs.device_runtime.then(|| tools.toolkit.library(DEVICE_RUNTIME)).transpose()?;
        let paths = runtime.first().map(|found| found.path.clone()).into_iter().chain(device_runtime);
        let archives =
            paths.map(|path| std::fs::read(&path).map_err(Error::io("read", &path))).collect::<Result<Vec<_>>>()?;
        let mut of_runtime = Vec::new();
        for archive in &archives {
            of_runtime.extend(host::objects_in(STATIC_RUNTIME, archive)?.into_iter().map(|object| object.bytes));
        }
        let suffix = format!(".cuda_{}", &Key::lasting("runtime").part(&archives[0]).finish().to_hex()[..8]);
        let mut private = PrivateNames::of_runtime(&suffix, of_runtime.iter().copied())?;

        let mut required = BTreeSet::new();
        let mut defined = BTreeSet::new();
        for object in objects.host.iter().map(|member| &member.object[..]).chain(of_runtime) {
            private.add_merged(object)?;
            required.extend(host::required_symbols(object)?);
            defined.extend(host::global_symbols(object)?);
        }
        let members = objects.host.iter().map(|member| Member::of_object(&member.name, private.apply(&member.object)?));
        rename_in(manifest, &private);

        let calls_driver = plan.link.libraries.iter().any(|library| library == DRIVER);
        let stub = || self.piece(&host::link_driver_stub(tools, Subject::new(&plan.name), &objects.needs.undefined)?);
        let shared = Vec::from_iter(others.into_iter().filter(|found| !found.name.starts_with(DRIVER)));
        Ok(ShippedCode {
            objects: self.piece(&pack(&self.bytes_of(&archive::build(members.collect::<Result<_>>()?))?))?,
            fatbins: objects.fatbins.iter().map(|fatbin| fatbin.member.clone()).collect(),
            runtimes: archives.iter().map(|archive| self.piece(&pack(archive))).collect::<Result<_>>()?,
            suffix,
            driver_stub: calls_driver.then(stub).transpose()?,
            needs: needs::of_symbols(tools, plan, &shared, &required - &defined)?,
            has_name_of_the_system: plain_name == PlainName::OfTheSystem,
        })
    }

    fn bytes_of(&self, content: &Spliced<'_>) -> Result<Vec<u8>> {
        content.to_vec().map_err(Error::io("write", &self.preparation.results))
    }

    fn piece(&self, bytes: &[u8]) -> Result<Pin> {
        let pin = Pin::of(bytes);
        let path = self.preparation.results.join(pin.file_name());
        write_atomically(&path, bytes).map(|()| pin).map_err(Error::io("write", &path))
    }

    fn finish(
        &self,
        product: Product,
        device: Vec<DevicePiece>,
        texts: &[Arc<Text<'_>>],
        other_files: &[&PathBuf],
    ) -> Result<()> {
        let Self { resources, plan, request, preparation } = self;
        let toolkit = &resources.tools.toolkit;
        let origin = Origin {
            options: options::describe(plan)?,
            archs: request.text.clone(),
            resolved_archs: request.targets_without_native(toolkit)?.archs(),
            ..origin::record(resources, plan, texts, other_files)
        };
        texts.iter().try_for_each(|text| text.check_steady())?;
        let configuration =
            Configuration { format: FORMAT, toolkit: Some(toolkit.version), url: None, device, origin, product };
        let file = configuration.file_name();
        update(&preparation.results.join(&file), configuration.to_json().as_bytes())?;
        preparation.answer(plan, vec![file], matching::replaced_by(plan)?)
    }
}

fn rename_in(manifest: &mut Library, private: &PrivateNames) {
    let rename = |symbol: &mut String| {
        if let Some(renamed) = private.renamed(symbol) {
            *symbol = renamed;
        }
    };
    for function in &mut manifest.functions {
        let (HostSymbol::Function(symbol) | HostSymbol::Pointer(symbol)) = &mut function.symbol;
        rename(symbol);
        if let Presence::Built { guard: Some(guard), .. } = &mut function.presence {
            rename(guard);
        }
    }
}
