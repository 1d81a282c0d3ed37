//! `cargo fatbin sass` shows the machine code of one of the workspace's kernels.

use super::report::Report;
use super::workspace::Workspace;
use super::{contents, tool};
use crate::base::error::{Error, Result, bail};
use crate::base::files::update;
use crate::stage::interface::item_path;
use cargo_metadata::Message;
use cuda_image::__private::manifest::{
    Kernel, LIBRARY_VARIABLE, LOCATION_VARIABLE, Library, Location, Manifest, Resources,
};
use cuda_image::__private::{did_you_mean, find_kernel, list, untyped_kernel};
use cuda_image::{Arch, Cubin, EntryKind};
use serde_json::json;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(clap::Args)]
pub struct Options {
    /// The name of its handle or its C++ name, such as `fill_f32_2` or `fill<float, 2>`, with `BUNDLE::` before it if several have one
    kernel: String,
    /// The architecture whose code to show [default: the newest]
    #[arg(long)]
    arch: Option<Arch>,
    #[command(flatten)]
    workspace: Workspace,
}

/// A bundle or a library.
struct Product {
    name: String,
    /// Its fatbin or its archive.
    file: PathBuf,
    kernels: Vec<Kernel>,
}

/// A kernel's code for one architecture.
struct Code {
    cubin: Vec<u8>,
    registers: u32,
    shared_bytes: u64,
}

pub fn run(Options { kernel: name, arch, workspace }: &Options, report: &mut Report) -> Result<()> {
    let packages = "nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm";
    let (cuobjdump, nvdisasm) = (tool::find("cuobjdump", packages)?, tool::find("nvdisasm", packages)?);
    let products = build(workspace)?;
    let (product, kernel) = find(&products, name)?;
    let (symbol, signature) = (kernel.info.symbol(), kernel.info.signature());

    let mut codes = BTreeMap::new();
    for_each_cubin(&product.file, |arch, bytes, cubin| {
        if let Some(found) = cubin.kernels().iter().find(|one| one.symbol == symbol) {
            codes.insert(
                arch,
                Code {
                    cubin: bytes.to_vec(),
                    registers: found.registers.unwrap_or(0),
                    shared_bytes: found.shared_bytes,
                },
            );
        }
    })?;
    let Some((shown, code)) = codes.iter().rfind(|(built, _)| arch.is_none_or(|arch| arch == **built)) else {
        let built = if codes.is_empty() { "no architecture".to_owned() } else { list(codes.keys()) };
        bail!(
            "`{signature}` has machine code for {built}; choose one that it has, or name another in CUDA_BUILD_ARCHS"
        );
    };
    let sass = disassemble(&cuobjdump, &nvdisasm, &code.cubin, symbol)?;

    let (mut text, mut resources) = (format!("{signature}, in `{}`\n", product.name), Vec::new());
    for (arch, Code { registers, shared_bytes, .. }) in &codes {
        let spill_bytes = kernel.resources.iter().find(|one| one.arch == *arch).map_or(0, |one| one.spill_bytes);
        text += &format!(
            "  {arch}: {registers} registers, {spill_bytes} bytes spilled, {shared_bytes} bytes of shared memory\n"
        );
        resources.push(
            json!({ "arch": arch, "registers": registers, "spill_bytes": spill_bytes, "shared_bytes": shared_bytes }),
        );
    }
    let json = json!({ "symbol": symbol, "signature": signature, "resources": resources, "arch": shown, "sass": sass });
    report.either(json, format!("{text}\nThe code for {shown}:\n{sass}"))
}

/// Has the build scripts run. An error in the crate's Rust does not matter.
fn build(workspace: &Workspace) -> Result<Vec<Product>> {
    let output = workspace.check(&["--message-format=json-render-diagnostics"]).output();
    let output = output.map_err(Error::io("run", Path::new("cargo")))?;
    let mut products = Vec::new();
    for message in Message::parse_stream(&output.stdout[..]).flatten() {
        let Message::BuildScriptExecuted(script) = message else { continue };
        for (variable, value) in &script.env {
            if variable.starts_with(LOCATION_VARIABLE) {
                products.extend(Product::of_bundle(Path::new(&Location::decode(value)?.manifest))?);
            } else if variable.starts_with(LIBRARY_VARIABLE) {
                products.extend(Product::of_library(Path::new(value))?);
            }
        }
    }
    if products.is_empty() {
        bail!("`cargo check` has built no kernel; run this in a crate whose build script works");
    }
    Ok(products)
}

impl Product {
    /// `None` if its code is not here, as when it is still to be downloaded.
    fn of_bundle(manifest: &Path) -> Result<Option<Self>> {
        let Manifest { name, kernels, .. } =
            Manifest::parse(&fs::read(manifest).map_err(Error::io("read", manifest))?)?;
        let file = manifest.with_extension("").with_extension("fatbin");
        Ok(file.exists().then_some(Self { name, file, kernels }))
    }

    fn of_library(manifest: &Path) -> Result<Option<Self>> {
        let Library { name, spills, .. } = Library::parse(&fs::read(manifest).map_err(Error::io("read", manifest))?)?;
        // Beside it there may be runtimes, whose names have no dash.
        let files = fs::read_dir(manifest.with_file_name(format!("{name}.libraries"))).into_iter().flatten().flatten();
        let Some(archive) = files
            .into_iter()
            .find(|file| file.file_name().to_string_lossy().contains(&format!("{name}-")))
            .map(|file| file.path())
        else {
            return Ok(None);
        };
        let mut kernels = BTreeMap::new();
        for_each_cubin(&archive, |_, _, cubin| {
            for info in cubin.kernels().iter().map(|kernel| untyped_kernel(kernel, Vec::new())) {
                // Only the spills are taken from these.
                let spilled = spills.get(info.symbol()).into_iter().flatten();
                let resources = spilled
                    .map(|&(arch, spill_bytes)| Resources { arch, registers: 0, spill_bytes, shared_bytes: 0 })
                    .collect();
                kernels.insert(
                    info.symbol().to_owned(),
                    Kernel { path: item_path(info.name()), info, resources, source: None },
                );
            }
        })?;

        Ok(Some(Self { name, file: archive, kernels: kernels.into_values().collect() }))
    }

    fn find(&self, name: &str) -> Option<&Kernel> {
        let by_name = |name: &str| {
            let by_cpp = || find_kernel(self.kernels.iter().map(|kernel| &kernel.info), name, "").ok();
            self.kernels.iter().position(|kernel| kernel.path.join("::") == name).or_else(by_cpp)
        };
        let index = by_name(name).or_else(|| by_name(name.strip_prefix(&self.name)?.strip_prefix("::")?))?;
        Some(&self.kernels[index])
    }
}

fn find<'a>(products: &'a [Product], name: &str) -> Result<(&'a Product, &'a Kernel)> {
    let full_name = |(product, kernel): (&Product, &Kernel)| format!("{}::{}", product.name, kernel.path.join("::"));
    let all = || products.iter().flat_map(|product| product.kernels.iter().map(move |kernel| (product, kernel)));
    let mut found = Vec::from_iter(products.iter().filter_map(|product| Some((product, product.find(name)?))));
    if found.is_empty() {
        // A template's instances, or a function's overloads.
        found.extend(all().filter(|(_, kernel)| kernel.info.name().split('<').next() == Some(name)));
    }
    match found[..] {
        [only] => Ok(only),
        [] => {
            let names = Vec::from_iter(all().map(|(_, kernel)| kernel.path.join("::")));
            bail!("there is no kernel `{name}`{}", did_you_mean(name, names.iter().map(String::as_str)))
        }
        _ => bail!("`{name}` stands for several kernels; name one of {}", list(found.into_iter().map(full_name))),
    }
}

fn for_each_cubin(file: &Path, mut visit: impl FnMut(Arch, &[u8], &Cubin<'_>)) -> Result<()> {
    let bytes = contents::map(file)?;
    // A library may have only host code.
    let groups = contents::groups(file, &bytes).unwrap_or_default();
    for item in groups.iter().flat_map(|group| &group.items).filter(|item| item.image.kind == EntryKind::Sass) {
        let data = item.data().map_err(contents::unreadable(file))?;
        visit(item.image.arch, &data, &Cubin::parse(&data).map_err(contents::unreadable(file))?);
    }
    Ok(())
}

/// The instructions, without their encodings.
fn disassemble(cuobjdump: &Path, nvdisasm: &Path, cubin: &[u8], symbol: &str) -> Result<String> {
    let folder = tempfile::tempdir().map_err(Error::io("create a folder in", &std::env::temp_dir()))?;
    let file = folder.path().join("kernel.cubin");
    update(&file, cubin)?;
    let mut command = Command::new(cuobjdump);
    command.args(["-sass", "-fun", symbol]).arg(&file).env("NVDISASM_PATH", nvdisasm.parent().unwrap_or(nvdisasm));
    let output = command.output().map_err(Error::io("run", cuobjdump))?;
    if !output.status.success() {
        let reason = String::from_utf8_lossy(&output.stderr);
        bail!("{} cannot read the kernel; use one that is as new as nvcc\n{}", cuobjdump.display(), reason.trim_end());
    }
    let listing = String::from_utf8_lossy(&output.stdout);
    let instructions =
        listing.lines().filter_map(|line| line.split_once("/* 0x")).map(|(instruction, _)| instruction.trim());
    Ok(Vec::from_iter(instructions.filter(|instruction| !instruction.is_empty())).join("\n"))
}
