//! Takes one module of a library through the device stages, and reads what they give.

use crate::base::error::{Result, bail};
use crate::plan::Input;
use crate::product::api::{Usage, is_of_device_runtime};
use crate::product::device::{ArchCode, Stages, build_arch};
use crate::product::pipeline::Pipeline;
use crate::product::recipe::Recipe;
use crate::runner::all;
use crate::stage::front_end::Mode;
use crate::stage::host::{Disagreement, HostSource};
use crate::stage::pack::Packer;
use crate::stage::preprocess::{Text, UnitId};
use cuda_image::__private::manifest::{DeviceModule, ModuleImage, Resources};
use cuda_image::__private::{container, demangle, entry_bytes};
use cuda_image::{Arch, Cubin, Entry, Fatbin};
use std::sync::Arc;

pub struct ModuleCode<'env> {
    pub recipe: &'env Recipe<'env>,
    pub archs: Vec<ArchCode>,
}

/// One architecture's cubin of a module.
pub struct ArchCubin<'a> {
    code: &'a ArchCode,
    cubin: Cubin<'a>,
}

pub async fn build_module<'env>(
    pipeline: &Pipeline<'env>,
    recipe: &'env Recipe<'env>,
    texts: &[Arc<Text<'env>>],
) -> Result<ModuleCode<'env>> {
    let packer = Packer::for_library(pipeline.tools(), recipe.plan.options.compression)?;
    let stages = Stages::new(pipeline, recipe, texts, packer);
    let archs = all(recipe.targets.archs().into_iter().map(|arch| build_arch(&stages, arch))).await?;
    Ok(ModuleCode { recipe, archs })
}

impl ModuleCode<'_> {
    pub fn is_linked(&self) -> bool {
        self.recipe.mode() != Mode::WholeProgram
    }

    /// The fatbin that an input's host code refers to. In a linked module, that has only the PTX for the runtime to link on
    /// a GPU that no cubin fits.
    pub fn fatbin_of(&self, input: &Input) -> Result<Vec<u8>> {
        let variants = || self.recipe.units().filter(|unit| unit.input.is_same_file(input));
        self.fatbin(|ptx_of| !self.is_linked() || variants().any(|unit| ptx_of == Some(unit.id)))
    }

    /// The fatbin of what a link has given.
    pub fn linked_fatbin(&self) -> Result<Vec<u8>> {
        self.fatbin(|ptx_of| ptx_of.is_none())
    }

    fn fatbin(&self, is_wanted: impl Fn(Option<UnitId>) -> bool) -> Result<Vec<u8>> {
        let entries = self.entries(is_wanted)?;
        Ok(container(&Vec::from_iter(entries.iter().filter_map(entry_bytes))))
    }

    fn entries(&self, is_wanted: impl Fn(Option<UnitId>) -> bool) -> Result<Vec<Entry<'_>>> {
        let mut entries = Vec::new();
        for packed in self.archs.iter().flat_map(|code| &code.packed).filter(|packed| is_wanted(packed.ptx_of)) {
            entries.extend_from_slice(Fatbin::parse(&packed.fatbin)?.entries());
        }
        Ok(entries)
    }

    /// What a program needs to explain that no image fits its GPU.
    pub fn describe(&self) -> Result<DeviceModule> {
        let mut images: Vec<_> = self.entries(|_| true)?.iter().filter_map(ModuleImage::of).collect();
        images.dedup();
        let plan = self.recipe.plan;
        let label = match self.recipe.lone_file() {
            Some(lone) => format!("{} in {}", lone.name(), plan.title()),
            None => plan.title(),
        };
        Ok(DeviceModule { label, images })
    }

    pub fn cubins(&self) -> Result<Vec<ArchCubin<'_>>> {
        let mut cubins = Vec::new();
        for code in &self.archs {
            for image in &code.images {
                cubins.push(ArchCubin { code, cubin: Cubin::parse(&image.bytes)? });
            }
        }
        Ok(cubins)
    }
}

impl ArchCubin<'_> {
    pub fn has_device_runtime(&self) -> bool {
        self.cubin.kernels().iter().any(|kernel| is_of_device_runtime(kernel.symbol))
    }

    pub fn usages(&self) -> impl Iterator<Item = Usage> {
        let ArchCode { arch, findings, .. } = self.code;
        let kernels = self.cubin.kernels().iter().filter(|kernel| !is_of_device_runtime(kernel.symbol));
        kernels.map(|kernel| Usage {
            kernel: demangle(kernel.symbol).name,
            resources: Resources {
                arch: *arch,
                registers: kernel.registers.unwrap_or(0),
                spill_bytes: findings.spills.get(kernel.symbol).copied().unwrap_or(0),
                shared_bytes: kernel.shared_bytes,
            },
        })
    }

    /// The architecture, the symbol and the bytes of each kernel that spills.
    pub fn spills(&self) -> impl Iterator<Item = (Arch, &str, u64)> {
        let ArchCode { arch, findings, .. } = self.code;
        let of_kernel = |symbol| Some((*arch, symbol, *findings.spills.get(symbol).filter(|&&bytes| bytes > 0)?));
        self.cubin.kernels().iter().map(|kernel| kernel.symbol).filter_map(of_kernel)
    }

    /// Fails unless it has what `source` will look for. The source's stubs were made for `stubs_arch`.
    pub fn check_against(&self, source: &HostSource<'_>, stubs_arch: Arch) -> Result<()> {
        let arch = self.code.arch;
        let input = source.unit.input;
        if !input.is_built_for(arch) {
            return Ok(());
        }
        let Some(Disagreement { expected, found }) = source.registered.check(&self.cubin, arch == stubs_arch) else {
            return Ok(());
        };
        bail!(
            "the host code of {} and its code for {arch} disagree on the symbol of `{}`, so it could not be launched; look \
             for a name or a namespace that depends on the architecture\n  host: {expected}\n  {arch}: {}",
            input.label,
            demangle(&expected).name,
            found.as_deref().unwrap_or("none")
        )
    }
}
